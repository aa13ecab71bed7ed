import type { Module } from "../../binary/module.ts";
import type { Results } from "../results.ts";
import { ArchiveContents } from "./contents.ts";

/** All that another machine needs to come to the same stacks and verdicts. */
export function gather(results: Results): ArchiveContents {
  const { capture, locator, sites } = results;
  // Following a call can lead into a library that no sample shows, and repair adds frames there.
  results.groups();
  const inFrames = new Set<Module>();
  for (let frame = 0; frame < capture.frames.size; frame++) inFrames.add(capture.frames.module(frame));
  const contents = new ArchiveContents(locator);
  for (const module of capture.modules) {
    const wasRead = locator.wasConsulted(module) && locator.binary(module).elf;
    if (!inFrames.has(module) && !wasRead) continue;
    const binary = sites.binaries.of(module);
    if (binary.status === "wrong" && binary.reason) contents.refuse(module, binary.reason);
    else contents.add(module);
  }
  return contents;
}
