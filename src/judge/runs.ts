/** The recordings that one side of a comparison stands for. */

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../util/errors.ts";
import { unlessFileProblem } from "../util/files.ts";
import { printable } from "../util/text.ts";

/** What `record` leaves beside a recording, and what is made from one. */
const NOT_A_RUN = /^\.|\.(old|tmp|unfinished|html|svg|md|json)$/;

/** A folder holds one for each run, in the order of their names, unless it is itself a recording by `perf record --threads`. */
export function runsIn(path: string): string[] {
  if (!unlessFileProblem(() => statSync(path))?.isDirectory()) return [path];
  const names = readdirSync(path);
  if (names.includes("data")) return [path];
  const runs = names
    .filter((name) => !NOT_A_RUN.test(name))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  if (runs.length === 0) throw new InputError(printable(`the folder ${path} holds no recording`));
  return runs.map((name) => join(path, name));
}
