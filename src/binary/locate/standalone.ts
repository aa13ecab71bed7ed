import { realpathSync } from "node:fs";
import type { Warn } from "../../util/errors.ts";
import { unlessFileProblem } from "../../util/files.ts";
import type { Module } from "../module.ts";
import { type LocateOptions, Locator } from "./locator.ts";

/** A binary that is named by its path, with no recording. Close the locator when done. */
export function locateStandalone(
  path: string,
  options: LocateOptions,
  warn: Warn,
): { locator: Locator; module: Module } {
  const info = { format: "none", events: [], buildIds: [], lostSamples: 0, skippedRecords: new Map() };
  // A debuglink names a file beside the binary itself, not beside a link to it.
  const module: Module = { id: 0, kind: "file", path: unlessFileProblem(() => realpathSync(path)) ?? path };
  return { locator: new Locator(info, options, warn), module };
}
