import { STACKPROOF } from "../tools.ts";
import type { Recording } from "./recordings.ts";

export const CHECK = "check";
export const TOP = "top";
export const FOLDED = "stacks --format folded";
export const REPAIRED_FOLDED = "stacks --repair --format folded";

export const stackproofCommand = (job: string, { path }: Recording): string[] => [
  ...STACKPROOF,
  ...job.split(" "),
  path,
];
