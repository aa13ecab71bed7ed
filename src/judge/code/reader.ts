/** Reads the source and the instructions of a profile's functions from the files at hand. */

import { normalize } from "node:path";
import type { FrameId } from "../../binary/frames.ts";
import { findSource } from "../../binary/locate/source-files.ts";
import { locationsOf } from "../../profile/frames.ts";
import { type FunctionCode, framesIn, type ListedRoutine, type SourceFile } from "../../profile/function-code.ts";
import type { Profile, ProfileModule } from "../../profile/profile.ts";
import { withoutCloneSuffix } from "../../util/clones.ts";
import { remember } from "../../util/memo.ts";
import type { OpenOptions, OpenRecording } from "../open.ts";
import { type Reopened, reopenBinaries } from "../reopen.ts";
import { listInstructions, routineCodeAt } from "./instructions.ts";
import { endOfBody, hasMoved } from "./source-text.ts";

export interface CodeOptions extends OpenOptions {
  /** Folders to search for source, or `OLD=NEW` to replace the start of its paths. */
  sourceDirs?: readonly string[];
}

/** The lines of one file that samples are on. */
interface SampledFile {
  lines: Set<number>;
  /** Those of the function itself, and not of one that was inlined into it. */
  own: number[];
  /** One of their frames, if its binary can be looked for. */
  frame: FrameId | undefined;
}

const CONTEXT_LINES = 3;

/** The profile needs lines. It works until `opened` is closed. */
export class CodeReader {
  private readonly binaries: Reopened;

  constructor(
    private readonly profile: Profile,
    opened: OpenRecording,
    private readonly options: CodeOptions,
  ) {
    this.binaries = reopenBinaries(profile, opened, options);
  }

  /** Instructions are read if they are asked for, or if there is no source to show. */
  async read(functionId: number, withInstructions: boolean): Promise<FunctionCode> {
    const frames = [...framesIn(this.profile, functionId)];
    const { body, sources } = this.readSources(functionId, frames);
    const machineCode = withInstructions || !body ? await this.readRoutines(functionId, frames) : { routines: [] };
    return { body, sources, ...machineCode };
  }

  private readSources(functionId: number, frames: number[]): Pick<FunctionCode, "body" | "sources"> {
    const { profile, binaries, options } = this;
    const name = profile.texts[profile.functions.name[functionId]];
    const sampled = this.sampledFiles(functionId, frames);
    const definition = this.definitionOf(functionId, frames);
    const withOwn = [...sampled.keys()].filter((file) => sampled.get(file)?.own.length);
    const home = withOwn.find((file) => normalize(file) === definition?.file) ?? withOwn[0];
    const head = home !== undefined && normalize(home) === definition?.file ? definition.line : undefined;
    let body: FunctionCode["body"];
    const sources = [...sampled].map(([file, { lines: numbers, own, frame }]): SourceFile => {
      const { frames: captured } = binaries.capture;
      const module = frame === undefined ? undefined : captured.module(frame);
      const stated =
        frame !== undefined &&
        binaries.symbolizer.sourceChecksum(captured.module(frame), captured.lookupOffset(frame), file);
      const stored = Object.hasOwn(profile.sourceChecksums ?? {}, file) ? profile.sourceChecksums?.[file] : undefined;
      const fits = (lines: readonly string[]): boolean =>
        [...numbers].every((number) => number <= lines.length) &&
        !(file === home && head && hasMoved(lines, name, head));
      const wanted = { file, module, checksum: stated || stored, fits };
      const { path, state, lines } = findSource(binaries.locator, wanted, options.sourceDirs ?? []);
      const spans = [...numbers].map((number) => [number - CONTEXT_LINES, number + CONTEXT_LINES]);
      if (file === home && lines.length > 0) {
        const first = head ?? Math.max(Math.min(...own) - CONTEXT_LINES, 1);
        const known = Math.max(first, ...own);
        body = {
          file,
          first,
          last: Math.min(head ? endOfBody(lines, head, known) : known + CONTEXT_LINES, lines.length),
        };
        spans.push([body.first, body.last]);
      }
      const kept: SourceFile["lines"] = {};
      for (const [first, last] of spans)
        for (let number = Math.max(first, 1); number <= Math.min(last, lines.length); number++)
          kept[number] = lines[number - 1];
      return { file, path, state, lines: kept };
    });
    return { body, sources };
  }

  private sampledFiles(functionId: number, frames: number[]): Map<string, SampledFile> {
    const { profile, binaries } = this;
    const { function: functionOf, file, line } = profile.locations;
    const files = new Map<string, SampledFile>();
    for (const frame of frames) {
      const chain = locationsOf(profile, frame);
      for (const at of chain.slice(0, chain.findLastIndex((each) => functionOf[each] === functionId) + 1)) {
        if (file[at] === 0 || line[at] === 0) continue;
        const sampled = remember(files, profile.texts[file[at]], () => ({
          lines: new Set<number>(),
          own: [],
          frame: binaries.frameOf(frame),
        }));
        if (functionOf[at] === functionId && !sampled.own.includes(line[at])) sampled.own.push(line[at]);
        sampled.lines.add(line[at]);
      }
    }
    return files;
  }

  private definitionOf(functionId: number, frames: number[]): { file: string; line?: number } | undefined {
    const { functions, texts } = this.profile;
    const file = texts[functions.file[functionId]];
    if (file && functions.line[functionId]) return { file: normalize(file), line: functions.line[functionId] };
    const name = texts[functions.name[functionId]];
    const frame = frames.length > 0 ? this.binaries.frameOf(frames[0]) : undefined;
    const sources = frame === undefined ? [] : this.binaries.names.sourceFrames(frame);
    return sources.findLast((source) => withoutCloneSuffix(source.name ?? "") === name)?.definedAt;
  }

  private async readRoutines(
    functionId: number,
    frames: number[],
  ): Promise<Pick<FunctionCode, "routines" | "whyNoInstructions">> {
    const { profile, binaries } = this;
    const { locations, functions, texts } = profile;
    const routines = new Map<string, ListedRoutine>();
    let whyNoInstructions: string | undefined;
    for (const frame of frames) {
      const [found, module] = [binaries.frameOf(frame), profile.frames.module[frame]];
      const code = found === undefined ? undefined : routineCodeAt(binaries, found);
      if (!code) whyNoInstructions ??= whyNoCode(profile.modules[module]);
      const key = `${module} ${code?.range.address}`;
      if (!code || routines.has(key)) continue;
      const outermost = locationsOf(profile, frame).at(-1) as number;
      const isCopy = locations.function[outermost] !== functionId;
      const instructions = await listInstructions(
        binaries,
        code,
        isCopy ? texts[functions.name[functionId]] : undefined,
      );
      const name = texts[locations.name[outermost]] || texts[functions.name[locations.function[outermost]]];
      routines.set(key, { name, module, instructions });
    }
    return { routines: [...routines.values()], whyNoInstructions };
  }
}

function whyNoCode({ kind, path }: ProfileModule): string {
  if (kind === "jit") return "a runtime made or interpreted this code, and the profile holds no copy of it";
  if (kind === "kernel") return "the kernel's code is not at hand: name its image with --vmlinux";
  if (kind === "unmapped" || kind === "special") return "the input does not say which file this code is in";
  return `the build of ${path} that ran is not at hand, or does not say where this function lies: --debug-dir names a folder to search`;
}
