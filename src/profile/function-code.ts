/** A function's source and instructions as plain data. No profile holds them: they are read from files when asked for. */
import { NONE, type Profile } from "./profile.ts";
import { rowsWhere } from "./tables.ts";

export interface FunctionCode {
  /** The lines from its head to its end, if its source is at hand. */
  body?: { file: string; first: number; last: number };
  sources: SourceFile[];
  /** Its own code, its cold parts and clones, and its inlined copies. Empty if instructions were not asked for. */
  routines: ListedRoutine[];
  /** Why some of its instructions cannot be shown. */
  whyNoInstructions?: string;
}

/**
 * - `same`: a checksum or a build id shows that it is the file that was built.
 * - `older`: it has not been written since the build.
 * - `unverified`: the user pointed to it, and nothing says whether it is the same.
 * - `newer`: it was written after the build, and there is no checksum.
 * - `changed`: it is not the file that was built.
 */
export type SourceState = "same" | "older" | "unverified" | "newer" | "changed" | "missing";

export interface SourceFile {
  /** As the debug information names it, and where it was found. */
  file: string;
  path: string | null;
  state: SourceState;
  /** By number: the body's lines, and those near a sample. None if it is newer, changed or missing. */
  lines: Record<number, string>;
}

export interface ListedRoutine {
  /** Such as `parse.cold`. For an inlined copy, the function that it is in. */
  name: string;
  /** A row among the profile's modules. */
  module: number;
  instructions: ListedInstruction[];
}

export interface ListedInstruction {
  /** As a frame's. */
  offset: number;
  size: number;
  /** In hex, as objdump shows it. */
  address: string;
  text: string;
  /** The innermost source line, and the inlined function that it belongs to. */
  file: string | null;
  line: number | null;
  inlined?: string;
  /** The address that a jump within the routine goes to. */
  jumpsTo?: string;
}

/** The frames that lie in a function's code, its inlined copies included. */
export function framesIn({ frames, locations }: Profile, functionId: number): Int32Array {
  const [{ function: functionOf, inlinedInto }, { location }] = [locations, frames];
  const isInside = new Uint8Array(locations.length);
  for (let at = 0; at < locations.length; at++)
    isInside[at] = functionOf[at] === functionId ? 1 : inlinedInto[at] === NONE ? 0 : isInside[inlinedInto[at]];
  return rowsWhere(frames.length, (frame) => isInside[location[frame]] === 1);
}
