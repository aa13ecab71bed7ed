/**
 * Looks up new frames while the program runs, so that the answer comes sooner after its end. It only fills tables that
 * judging would fill anyway, and only while a CPU is idle.
 */
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { CallGraphs } from "../../binary/code/call-graph.ts";
import type { FrameId } from "../../binary/frames.ts";
import { FrameNames } from "../../binary/symbolize/frame-names.ts";
import type { Workspace } from "../../import/workspace.ts";
import { FileSource, unlessFileProblem } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";

/** The kernel's count of runnable threads includes this one. */
function hasIdleCpu(): boolean {
  return Number(kernelText("/proc/loadavg")?.match(/(\d+)\/\d+/)?.[1]) <= availableParallelism();
}

export class LookAhead {
  readonly names: FrameNames;
  /** Judging makes its own, when it knows every library. These only have the code decoded. */
  private readonly graphs: CallGraphs;
  private next: FrameId = 0;

  constructor(private readonly workspace: Workspace) {
    const { capture, sites, symbolizer } = workspace;
    this.names = new FrameNames(capture.frames, sites, symbolizer);
    this.graphs = new CallGraphs(sites.binaries);
  }

  work(milliseconds: number): void {
    const { frames } = this.workspace.capture;
    if (this.next === frames.size || !hasIdleCpu()) return;
    for (
      const end = performance.now() + milliseconds;
      this.next < frames.size && performance.now() < end;
      this.next++
    ) {
      // The kernel's and a runtime's code is not all described yet.
      if (frames.module(this.next).kind === "file") this.examine(this.next);
    }
  }

  private examine(frame: FrameId): void {
    const site = this.workspace.sites.of(frame);
    this.names.sourceFrames(frame);
    void site.state;
    if (site.code && site.call) this.graphs.of(site.image.program).callees(site.code, site.call);
  }
}

/** Whether a file that was looked for too early may be at hand now, or one that was read has been written over since. */
export function mayHaveChanged({ capture, locator }: Workspace): boolean {
  return capture.modules.some((module) => {
    if (module.kind !== "file" || !locator.wasConsulted(module)) return false;
    const file = locator.binary(module).elf?.source;
    if (!(file instanceof FileSource)) return !file;
    const now = unlessFileProblem(() => statSync(file.path, { bigint: true }));
    return now?.ino === file.inode && Number(now.ctimeMs) !== file.changedAt;
  });
}
