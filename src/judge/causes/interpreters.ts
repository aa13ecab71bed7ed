/** Finds the samples in which an interpreter's frames hide the functions that it runs. */
import type { Site } from "../../binary/code/sites.ts";
import type { FrameId, Program } from "../../binary/frames.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import { remember } from "../../util/memo.ts";
import type { Notice, RecordingFacts } from "./cause.ts";

const WORTH_A_FINDING = 0.05;
/** A runtime that cannot name interpreted functions always has some, so only much time spent in them is news. */
const WORTH_A_FINDING_WITHOUT_CURE = 0.25;
const NO_FRAME = -1;

export function hiddenByInterpreters(facts: RecordingFacts): Notice | undefined {
  const { capture, sites, leaves } = facts;
  const programs = new Set([...leaves.user.keys()].map((frame) => capture.frames.image(frame).program));
  const interpreted = new Set([...programs].filter((program) => sites.jit.runtimeOf(program)?.interpreter));
  const [native, generated] = [
    interpreted.size > 0 ? samplesUnderInterpreters(facts, interpreted) : new Map<FrameId, number>(),
    new Map([...leaves.user].filter(([frame]) => sites.of(frame).jit?.name?.kind === "interpreter")),
  ];
  return (
    noticeOf(native, WORTH_A_FINDING * leaves.total) ?? noticeOf(generated, WORTH_A_FINDING_WITHOUT_CURE * leaves.total)
  );
}

function noticeOf(blames: Map<FrameId, number>, least: number): Notice | undefined {
  const samples = [...blames.values()].reduce((sum, count) => sum + count, 0);
  return samples > 0 && samples >= least ? { samples, blames } : undefined;
}

/** By the innermost frame of the interpreter. A program counts only if none of its stacks has a stand-in. */
function samplesUnderInterpreters(facts: RecordingFacts, programs: Set<Program>): Map<FrameId, number> {
  const { stacks, traces, frames } = facts.capture;
  const known = new Map<unknown, boolean>();
  const innermost = new Int32Array(stacks.size);
  for (let stack = 0; stack < stacks.size; stack++) {
    const [frame, parent] = [stacks.frame(stack), stacks.parent(stack)];
    innermost[stack] = parent === NO_STACK ? NO_FRAME : innermost[parent];
    const { program } = frames.image(frame);
    // Frames that were read from memory belong to no program, but their callers do.
    if (frames.printed.get(frame)?.read && parent !== NO_STACK)
      programs.delete(frames.image(stacks.frame(parent)).program);
    if (!programs.has(program)) continue;
    const site = facts.sites.of(frame);
    if (isStandIn(site)) programs.delete(program);
    else if (remember(known, site.routine ?? site, () => isInterpreter(facts, site))) innermost[stack] = frame;
  }
  const blames = new Map<FrameId, number>();
  for (let trace = 0; trace < traces.size; trace++) {
    const frame = innermost[traces.user(trace)] ?? NO_FRAME;
    if (frame !== NO_FRAME && facts.leaves.samplesOf(trace) > 0 && programs.has(frames.image(frame).program))
      blames.set(frame, (blames.get(frame) ?? 0) + facts.leaves.samplesOf(trace));
  }
  return blames;
}

/** A trampoline whose map is lost is a matter for `jit-unmapped`. */
function isStandIn({ jit }: Site): boolean {
  return jit !== undefined && (jit.name ? jit.name.kind === "interpreted" : jit.runtime?.template !== undefined);
}

function isInterpreter({ sites, capture }: RecordingFacts, { code, routine, frame, image }: Site): boolean {
  const names = code && routine ? code.namesAt(routine.start) : [capture.frames.printed.get(frame)?.symbol ?? ""];
  return names.some((name) => sites.jit.runtimeOf(image.program)?.interpreter?.test(name));
}
