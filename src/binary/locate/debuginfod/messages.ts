import { unlessFileProblem, withFile } from "../../../util/files.ts";
import { ElfFile } from "../../formats/elf.ts";
import { sameBuildId } from "../search.ts";

export interface Request {
  servers: string[];
  buildId: string;
  kind: "debuginfo" | "executable" | `source/${string}`;
  /** Where the file goes once it has been verified. */
  target: string;
}

export type DownloadResult =
  | { status: "found" | "absent" }
  /** `refused`: this file will not do. `failed`: nor will the server, for any other. */
  | { status: "refused" | "failed"; reason: string };

/** By server. Those that were still at work when another had the file have none. */
export type Answer = (DownloadResult | null)[];

/** The id is near the start of a file and the section table at its end, so a part of the file has only the first. */
export function isWholeBuild(path: string, buildId: string): boolean {
  const judge = (elf: ElfFile): boolean => elf.sections.length > 0 && sameBuildId(elf.buildId(), buildId);
  return unlessFileProblem(() => withFile(path, (file) => judge(new ElfFile(file)))) ?? false;
}

/** A URL without its user and password, which may hold any character. */
export function withoutCredentials(url: string): string {
  return url.replace(/^(\w+:\/\/)?.*@/s, "$1");
}
