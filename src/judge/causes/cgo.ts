/** C code in a Go program. It runs on the thread's own stack, so only frame pointers lead from it back into Go. */
import { callsC } from "../../binary/code/go-runtime.ts";
import type { Site } from "../../binary/code/sites.ts";
import { neighboursKeepFramePointers } from "../../binary/code/survey.ts";
import { C_FRAME_FLAGS } from "./builds.ts";
import type { BlamedStack } from "./cause.ts";

/** Setting one of these drops Go's own `-O2 -g`, unless that is put back. */
export const CGO_FRAME_SETTINGS = ["CGO_CFLAGS", "CGO_CXXFLAGS"]
  .map((name) => `${name}="$(go env ${name}) ${C_FRAME_FLAGS}"`)
  .join(" ");

export const CGO_FRAME_FLAGS = `CGO_CFLAGS="-O2 -g ${C_FRAME_FLAGS}" (CGO_CXXFLAGS for C++)`;

/** Whether Go called the blamed code. A walk may have skipped the function that changed stacks, or not got there. */
export function isUnderCgo({ blamed, sites }: BlamedStack): boolean {
  if (sites.some(({ routine }) => callsC(routine))) return true;
  return blamed.routine?.isGo === false && sites.some(({ code }) => code?.isGo);
}

/** Whether it is in C code that `go build` compiled without frame pointers. */
export function lacksCgoFlags({ code, routine }: Site): boolean {
  return code?.isGo === true && routine !== undefined && !neighboursKeepFramePointers(routine);
}
