import type { Analysis } from "../analysis/analysis.ts";
import type { FrameId } from "../profile/frames.ts";
import { NO_STACK } from "../profile/stacks.ts";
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

/** Smaller changes, in percentage points, alter no conclusion. */
const SMALLEST_SHIFT = 0.1;
/** Each is a bit in a mask. */
const MAX_SHIFTS = 20;
const NOT_A_FUNCTION = 1;

/** How repair changes the number of samples that have each user function on their stack, for the commonest event. */
export class InclusiveShares {
  private readonly event: number;
  private readonly total: number;
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);
  private readonly someFrame: FrameId[] = [-1, -1];
  private readonly changes = new Column(Float64Array);
  /** The comparison that last met each function, so that recursion counts once. */
  private readonly lastMet = new Column(Int32Array);
  private comparisons = 0;

  constructor(
    private readonly analysis: Analysis,
    samplesByEvent: number[],
  ) {
    this.total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
    this.event = samplesByEvent.indexOf(this.total);
  }

  /** Counts the functions that repair adds to a recorded trace, and those that it cuts. */
  compare(trace: TraceId, repaired: Judgement, wasCut: boolean, samples: number): void {
    const { stacks, traces } = this.analysis.profile;
    if (traces.event(trace) !== this.event) return;
    // The start-up code beyond a root is in every stack, and no conclusion rests on it.
    const end = repaired.root < 0 ? repaired.length : repaired.root + 1;
    this.comparisons++;
    for (let at = repaired.firstUser; at < end; at++) {
      if (repaired.origins[at] <= Origin.Unwound) continue;
      const id = this.idOf(repaired.frames[at]);
      if (this.isNew(id) && !this.isRecorded(trace, id)) this.changes.add(id, samples);
    }
    if (!wasCut) return;
    for (let at = repaired.firstUser; at < repaired.length; at++) this.isNew(this.idOf(repaired.frames[at]));
    for (let stack = traces.user(trace); stack !== NO_STACK; stack = stacks.parent(stack)) {
      const id = this.idOf(stacks.frame(stack));
      if (this.isNew(id)) this.changes.add(id, -samples);
    }
  }

  largestShifts(): Shift[] {
    const { names, profile } = this.analysis;
    const size = (id: number): number => Math.abs(this.changes.get(id));
    const ids = [...this.ids.values()]
      .filter((id) => (100 * size(id)) / this.total >= SMALLEST_SHIFT)
      .sort((a, b) => size(b) - size(a))
      .slice(0, MAX_SHIFTS);
    const share = (samples: number): number => Number(((100 * samples) / this.total).toFixed(2));
    return this.recordedSamples(ids).map((samples, index) => ({
      function: names.label(this.someFrame[ids[index]]),
      module: profile.frames.module(this.someFrame[ids[index]]).path,
      event: profile.info.events[this.event].name,
      recorded: share(samples),
      repaired: share(samples + this.changes.get(ids[index])),
    }));
  }

  private recordedSamples(ids: number[]): number[] {
    if (ids.length === 0) return [];
    const { stacks, traces, frames } = this.analysis.profile;
    const bits = new Int32Array(frames.size).map((_, frame) => {
      const index = frames.module(frame).kind === "kernel" ? -1 : ids.indexOf(this.idOf(frame));
      return index < 0 ? 0 : 1 << index;
    });
    const masks = new Int32Array(stacks.size + 1);
    for (let stack = 0; stack < stacks.size; stack++)
      masks[stack + 1] = masks[stacks.parent(stack) + 1] | bits[stacks.frame(stack)];
    const samples = ids.map(() => 0);
    for (let trace = 0; trace < this.analysis.recordedTraces; trace++) {
      let mask = traces.event(trace) === this.event ? masks[traces.user(trace) + 1] : 0;
      for (; mask !== 0; mask &= mask - 1) samples[31 - Math.clz32(mask & -mask)] += traces.samples.get(trace);
    }
    return samples;
  }

  private isNew(id: number): boolean {
    const isNew = this.lastMet.get(id) !== this.comparisons;
    this.lastMet.set(id, this.comparisons);
    return isNew;
  }

  private isRecorded(trace: TraceId, id: number): boolean {
    const { stacks, traces } = this.analysis.profile;
    for (let stack = traces.user(trace); stack !== NO_STACK; stack = stacks.parent(stack)) {
      if (this.idOf(stacks.frame(stack)) === id) return true;
    }
    return false;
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
