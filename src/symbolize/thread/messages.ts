/** What passes between the main thread and the one that names frames. */
import type { RecordingInfo } from "../../input/records.ts";
import type { LocateOptions, Locator } from "../../locate/locator.ts";
import type { Module } from "../../profile/module.ts";

export interface Setup {
  info: RecordingInfo;
  options: LocateOptions;
}

export interface Request {
  /** Those added since the last request. */
  modules: Module[];
  /** A frame, its module's id and its lookup offset, for each frame in turn. */
  frames: Float64Array;
  isLast: boolean;
}

export const NO_NAME = -1;

export interface Answer {
  names: string[];
  /**
   * For each frame in turn: its id, its symbol's name, distance and whether it is named, a count, and that many inlined
   * names. A name is an index into `names`, or `NO_NAME`.
   */
  rows: Float64Array;
  /** By module id. */
  identities: Map<number, string>;
  warnings: string[];
}

/** The second thread finds files before the whole recording is read, and the rest of it could lead to others. */
export function identityOf(locator: Locator, module: Module): string {
  const kernel = module.kind === "kernel" ? locator.kernel(module) : undefined;
  const placement = kernel && [locator.buildId(kernel), kernel.mapping?.path, kernel.mapping?.fileOffset];
  return JSON.stringify([locator.binary(module).path, locator.buildId(module), placement]);
}
