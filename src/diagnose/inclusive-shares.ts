import type { Analysis } from "../analysis/analysis.ts";
import type { FrameId } from "../profile/frames.ts";
import type { TraceId } from "../profile/traces.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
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
  /** All that is left of the recorded stack, if any function was cut from it. */
  kept: number[] | undefined;
}

/** Smaller changes, in percentage points, alter no conclusion. */
const SMALLEST_SHIFT = 0.1;
const MAX_SHIFTS = 20;
/** Exact shares are worked out for the functions that repair adds or cuts most often, as bits of a mask. */
const CANDIDATES = 31;
const NOT_A_FUNCTION = 1;

/** How repair changes the number of samples that have each user function on their stack, for the commonest event. */
export class InclusiveShares {
  private readonly event: number;
  private readonly total: number;
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);
  private readonly someFrame: FrameId[] = [-1, -1];
  private readonly timesChanged = new Column(Float64Array);
  private readonly changes: Change[][] = [];

  constructor(
    private readonly analysis: Analysis,
    samplesByEvent: number[],
  ) {
    this.total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
    this.event = samplesByEvent.indexOf(this.total);
  }

  /** The functions that repair would cut from a stack. */
  cutFrom({ frames, soundLength, length }: Judgement): number[] {
    return frames
      .slice(soundLength, length)
      .map((frame) => this.idOf(frame))
      .filter((id) => id !== NOT_A_FUNCTION);
  }

  note(group: number, trace: TraceId, repaired: Judgement, cut: number[], samples: number): void {
    if (this.analysis.profile.traces.event(trace) !== this.event) return;
    const { frames, origins, firstUser, length, root } = repaired;
    const added: number[] = [];
    // The start-up code beyond a root is in every stack, and no conclusion rests on it.
    for (let at = firstUser; at < (root < 0 ? length : root + 1); at++) {
      if (origins[at] > Origin.Unwound) added.push(this.idOf(frames[at]));
    }
    if (added.length + cut.length === 0) return;
    for (const id of new Set([...added, ...cut])) this.timesChanged.add(id, samples);
    const kept = cut.length > 0 ? frames.slice(firstUser, length).map((frame) => this.idOf(frame)) : undefined;
    this.changes[group] ??= [];
    this.changes[group].push({ samples, added, kept });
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
    const maskOf = (functions: number[]): number => functions.reduce((mask, id) => mask | bitOfId[id], 0);
    const bits = new Int32Array(frames.size).map((_, frame) =>
      frames.module(frame).kind === "kernel" ? 0 : bitOfId[this.idOf(frame)],
    );
    const masks = new Int32Array(stacks.size + 1);
    for (let stack = 0; stack < stacks.size; stack++)
      masks[stack + 1] = masks[stacks.parent(stack) + 1] | bits[stacks.frame(stack)];

    const [recorded, change] = [new Float64Array(ids.length), new Float64Array(ids.length)];
    for (let trace = 0; trace < groupOf.length; trace++) {
      if (traces.event(trace) !== this.event) continue;
      const [mask, samples] = [masks[traces.user(trace) + 1], traces.samples[trace]];
      addToBits(recorded, mask, samples);
      for (const { added, kept, samples: part } of (groupOf[trace] >= 0 && this.changes[groupOf[trace]]) || []) {
        // Either the group has many traces and one change, or one trace whose samples are joined in several ways.
        const repaired = kept ? maskOf(kept) : mask | maskOf(added);
        addToBits(change, repaired & ~mask, Math.min(samples, part));
        addToBits(change, mask & ~repaired, -Math.min(samples, part));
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

function addToBits(counts: Float64Array, bits: number, amount: number): void {
  for (let mask = bits; mask !== 0; mask &= mask - 1) counts[31 - Math.clz32(mask & -mask)] += amount;
}
