import type { FrameId } from "../../binary/frames.ts";
import { builtAt, checksumOf } from "../../binary/locate/source-files.ts";
import type { Module } from "../../binary/module.ts";
import { remember } from "../../util/memo.ts";
import type { Results } from "../results.ts";

/** GCC states no checksums, and a file's date changes with each checkout. These tell later whether it is the same. */
export function sourceChecksumsOf(
  { capture, names, locator }: Results,
  frames: readonly FrameId[],
): Record<string, string> {
  const filesOf = new Map<Module | undefined, Set<string>>();
  for (const frame of frames) {
    const module = capture.frames.module(frame);
    for (const { file } of names.sourceFrames(frame))
      if (file) remember(filesOf, module.kind === "jit" ? undefined : module, () => new Set()).add(file);
  }
  const checksums = new Map<string, string>();
  for (const [module, files] of filesOf) {
    const built = builtAt(locator, module);
    for (const file of files) {
      const checksum = checksumOf(file, built);
      if (checksum !== undefined && checksums.get(file) !== "") checksums.set(file, checksum);
    }
  }
  return Object.fromEntries(checksums);
}
