import type { Analysis } from "../analysis/analysis.ts";
import type { FrameId } from "../profile/frames.ts";
import { NO_STACK, type StackId, type StackTable } from "../profile/stacks.ts";
import type { TraceId } from "../profile/traces.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { type Judgement, Origin } from "../verify/judgement.ts";

/** A function whose inclusive share the broken profile got wrong. Shares are percentages of one event's samples. */
export interface Shift {
  function: string;
  module: string;
  event: string;
  recorded: number;
  repaired: number;
}

/** What repair does to some samples of a group of traces, by function. */
interface Change {
  samples: number;
  added: number[];
  /** How many of the outermost frames go, if any of them is in a function. */
  cut: number;
}

/** Smaller changes, in percentage points, alter no conclusion. */
const SMALLEST_SHIFT = 0.1;
const MAX_SHIFTS = 20;
/** Exact shares are worked out for the functions that repair adds or cuts most often, as bits of a mask. */
const CANDIDATES = 31;
const NOT_A_FUNCTION = 1;
const NONE: readonly never[] = [];

/** How repair changes the number of samples that have each user function on their stack, for the commonest event. */
export class InclusiveShares {
  private readonly event: number;
  private readonly total: number;
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);
  private readonly someFrame: FrameId[] = [-1, -1];
  private readonly timesChanged = new Column(Float64Array);
  private readonly changes = new Map<number, Change[]>();

  constructor(
    private readonly analysis: Analysis,
    samplesByEvent: number[],
  ) {
    this.total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
    this.event = samplesByEvent.indexOf(this.total);
  }

  /** The function of each frame that repair would cut from a stack, unless none has one. */
  cutFrom({ frames, soundLength, length }: Judgement): readonly number[] {
    let at = soundLength;
    while (at < length && this.idOf(frames[at]) === NOT_A_FUNCTION) at++;
    return at < length ? frames.slice(soundLength, length).map((frame) => this.idOf(frame)) : NONE;
  }

  note(group: number, trace: TraceId, repaired: Judgement, cut: readonly number[], samples: number): void {
    if (this.analysis.profile.traces.event(trace) !== this.event) return;
    const { frames, origins, firstUser, length, root } = repaired;
    const added: number[] = [];
    // The start-up code beyond a root is in every stack, and no conclusion rests on it.
    for (let at = firstUser; at < (root < 0 ? length : root + 1); at++) {
      if (origins[at] > Origin.Unwound) added.push(this.idOf(frames[at]));
    }
    if (added.length + cut.length === 0) return;
    for (const id of new Set(added.concat(cut))) this.timesChanged.add(id, samples);
    remember(this.changes, group, () => []).push({ samples, added, cut: cut.length });
  }

  largestShifts(groupOf: Int32Array): Shift[] {
    const { names, profile } = this.analysis;
    const share = (samples: number): number => (100 * samples) / this.total;
    const ids = [...this.ids.values()]
      .filter((id) => share(this.timesChanged.get(id)) >= SMALLEST_SHIFT)
      .sort((a, b) => this.timesChanged.get(b) - this.timesChanged.get(a))
      .slice(0, CANDIDATES);
    if (ids.length === 0) return [];
    const { recorded, change } = this.exactSamples(ids, groupOf);
    return [...ids.keys()]
      .filter((bit) => share(Math.abs(change[bit])) >= SMALLEST_SHIFT)
      .sort((a, b) => Math.abs(change[b]) - Math.abs(change[a]))
      .slice(0, MAX_SHIFTS)
      .map((bit) => ({
        function: names.label(this.someFrame[ids[bit]]),
        module: profile.frames.module(this.someFrame[ids[bit]]).path,
        event: profile.info.events[this.event].name,
        recorded: Number(share(recorded[bit]).toFixed(2)),
        repaired: Number(share(recorded[bit] + change[bit]).toFixed(2)),
      }));
  }

  private exactSamples(ids: number[], groupOf: Int32Array): { recorded: Float64Array; change: Float64Array } {
    const { stacks, traces, frames } = this.analysis.profile;
    const bitOfId = new Int32Array(this.someFrame.length + frames.size);
    for (const [bit, id] of ids.entries()) bitOfId[id] = 1 << bit;
    const bits = new Int32Array(frames.size).map((_, frame) =>
      frames.module(frame).kind === "kernel" ? 0 : bitOfId[this.idOf(frame)],
    );
    const [recorded, change] = [new Float64Array(ids.length), new Float64Array(ids.length)];
    // Traces of one group with the same functions among the candidates change in the same way.
    const alike = new TupleTable();
    const samplesOfAlike = new Float64Array(groupOf.length);
    const masks = masksOfStacks(stacks, bits);
    const cuts = new Int32Array(groupOf.length);
    for (const [group, [{ cut }]] of this.changes) cuts[group] = cut;
    for (let trace = 0; trace < groupOf.length; trace++) {
      const group = groupOf[trace];
      if (group < 0 || traces.event(trace) !== this.event) continue;
      const user = traces.user(trace);
      const mask = masks[user - NO_STACK];
      const kept = cuts[group] > 0 ? maskOfInner(stacks, bits, user, cuts[group]) : mask;
      samplesOfAlike[alike.intern(group, mask, kept)] += traces.samples[trace];
    }
    for (let id = 0; id < alike.size; id++) {
      const mask = alike.second(id);
      addToBits(recorded, mask, samplesOfAlike[id]);
      for (const { added, samples } of this.changes.get(alike.first(id)) ?? NONE) {
        // Either the group has many traces and one change, or one trace whose samples are joined in several ways.
        const part = Math.min(samplesOfAlike[id], samples);
        const repaired = added.reduce((sum, id) => sum | bitOfId[id], alike.third(id));
        addToBits(change, repaired & ~mask, part);
        addToBits(change, mask & ~repaired, -part);
      }
    }
    return { recorded, change };
  }

  private idOf(frame: FrameId): number {
    return this.idOfFrame.get(frame) || this.identify(frame);
  }

  private identify(frame: FrameId): number {
    const { isJunk, routine, image } = this.analysis.sites.of(frame);
    const key = (): unknown => routine ?? `${image.module.id} ${this.analysis.names.label(frame)}`;
    const id = isJunk ? NOT_A_FUNCTION : remember(this.ids, key(), () => this.someFrame.push(frame) - 1);
    this.idOfFrame.set(frame, id);
    return id;
  }
}

/** By stack, counted from `NO_STACK`: the bits of all its frames. */
function masksOfStacks(stacks: StackTable, bits: Int32Array): Int32Array {
  const masks = new Int32Array(stacks.size + 1);
  for (let stack = 0; stack < stacks.size; stack++) {
    masks[stack - NO_STACK] = masks[stacks.parent(stack) - NO_STACK] | bits[stacks.frame(stack)];
  }
  return masks;
}

function maskOfInner(stacks: StackTable, bits: Int32Array, stack: StackId, outerFrames: number): number {
  let mask = 0;
  for (let at = stack, left = stacks.depth(stack) - outerFrames; left > 0; at = stacks.parent(at), left--) {
    mask |= bits[stacks.frame(at)];
  }
  return mask;
}

function addToBits(counts: Float64Array, bits: number, amount: number): void {
  for (let mask = bits; mask !== 0; mask &= mask - 1) counts[31 - Math.clz32(mask & -mask)] += amount;
}
