/**
 * Looks up new frames while the program runs, so that the answer comes sooner after its end. It only fills tables that
 * judging would fill anyway, and only while a CPU is idle.
 */
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { CallGraphs } from "../../binary/code/call-graph.ts";
import type { FrameId } from "../../binary/frames.ts";
import { isSystemFile } from "../../binary/locate/distribution.ts";
import type { Module } from "../../binary/module.ts";
import { FrameNames } from "../../binary/symbolize/frame-names.ts";
import type { Workspace } from "../../import/workspace.ts";
import { tailCallsBetween } from "../../judge/repair/tail-calls.ts";
import { Links } from "../../judge/verify/links.ts";
import { surveyOf } from "../../judge/write/modules.ts";
import { Link } from "../../profile/verdicts.ts";
import { FileSource, unlessFileProblem } from "../../util/files.ts";
import { kernelText, runnableThreads } from "../../util/proc.ts";

const PAIRING_MS = 200;

/** Their use counts change all the time. */
const kernelModules = (): string | undefined => kernelText("/proc/modules")?.replace(/ .* /g, " ");

export class LookAhead {
  readonly names: FrameNames;
  /** Judging makes its own, when it knows every library. These only have the code decoded. */
  private readonly links: Links;
  private readonly seen = new Set<Module>();
  private readonly cpus = availableParallelism();
  private nextFrame: FrameId = 0;
  private nextPair = 0;
  private pairedAt = 0;
  /** As they were when the kernel's symbols were read. */
  private kernelModules: string | undefined;

  constructor(private readonly workspace: Workspace) {
    const { capture, sites, symbolizer } = workspace;
    this.names = new FrameNames(capture.frames, sites, symbolizer);
    this.links = new Links(capture.stacks, sites, new CallGraphs(sites.binaries));
  }

  get isOutdated(): boolean {
    return this.kernelModules !== undefined && this.kernelModules !== kernelModules();
  }

  work(milliseconds: number): void {
    const { links } = this;
    const { frames } = this.workspace.capture;
    const isDone = (): boolean => this.nextFrame === frames.size && this.nextPair === links.pairCount;
    const isOnSpareCpus = availableParallelism() < this.cpus;
    if (!isOnSpareCpus && !(runnableThreads() <= this.cpus)) return;
    // That takes a copy of a table as long as the stacks'.
    if (performance.now() > this.pairedAt + PAIRING_MS) {
      links.pairsOfStacks();
      this.pairedAt = performance.now();
    }
    for (const end = performance.now() + milliseconds; !isDone() && performance.now() < end; ) {
      if (this.nextFrame < frames.size) this.examineFrame(this.nextFrame++);
      else this.examinePair(this.nextPair++);
    }
  }

  /** The kernel's and a runtime's code is not all described yet. */
  private isInFile(frame: FrameId): boolean {
    return this.workspace.capture.frames.module(frame).kind === "file";
  }

  private examineFrame(frame: FrameId): void {
    const { capture, sites } = this.workspace;
    const module = capture.frames.module(frame);
    if (!this.seen.has(module)) this.examineModule(module);
    if (!this.isInFile(frame)) return;
    const site = sites.of(frame);
    this.names.sourceFrames(frame);
    void [site.state, site.mayBeRoot, site.routine?.ops];
  }

  private examineModule(module: Module): void {
    const { locator, sites } = this.workspace;
    this.seen.add(module);
    const code = module.kind === "file" && sites.binaries.of(module).code;
    if (code) surveyOf(code.elf);
    if (module.kind !== "kernel") return;
    this.kernelModules ??= kernelModules();
    locator.kallsyms(module);
  }

  private examinePair(pair: number): void {
    const { links } = this;
    const { sites } = this.workspace;
    const [lower, upper] = [links.lowerOf(pair), links.upperOf(pair)];
    if (upper < 0 || !this.isInFile(lower) || !this.isInFile(upper)) return;
    const [{ routine }, caller] = [sites.of(lower), sites.of(upper)];
    if (links.between(pair) === Link.Confirmed && routine)
      tailCallsBetween(links.graphs.of(caller.image.program), routine, caller);
  }
}

/** Whether a file that was looked for too early may be at hand now, or one that was read has been written over since. */
export function mayHaveChanged({ capture, locator }: Workspace): boolean {
  return capture.modules.some((module) => {
    if (module.kind !== "file" || !locator.wasConsulted(module)) return false;
    const file = locator.binary(module).elf?.source;
    if (!(file instanceof FileSource)) return !file;
    const now = unlessFileProblem(() => statSync(file.path, { bigint: true }));
    if (now?.ino !== file.inode || Number(now.ctimeMs) === file.changedAt) return false;
    // Another `record` that keeps a system file by a hard link changes only that date.
    return !isSystemFile(file.path) || Number(now.size) !== file.size || Number(now.mtimeMs) > file.changedAt;
  });
}
