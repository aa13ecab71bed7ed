import type { FrameId } from "../../binary/frames.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { Results } from "../../judge/results.ts";
import type { ShownStacks } from "../../judge/shown-stacks.ts";
import type { TraceGroup } from "../../judge/tables.ts";
import { isAdded } from "../../judge/verify/judgement.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";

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
const MAX_SHIFTS = 20;
/** Exact shares are worked out for the functions that repair adds or cuts most often, as bits of a mask. */
const CANDIDATES = 31;
const NOT_A_FUNCTION = 1;

/**
 * How repair changes the number of samples that have each user function on their stack, for the commonest event. What
 * joining adds is a guess, and is left out.
 */
export class InclusiveShares {
  private readonly event: number;
  private readonly total: number;
  private readonly stacks: ShownStacks;
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);
  private readonly someFrame: FrameId[] = [-1, -1];
  private readonly timesChanged = new Column(Float64Array);

  constructor(
    private readonly results: Results,
    samplesByEvent: number[],
  ) {
    this.total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
    this.event = samplesByEvent.indexOf(this.total);
    this.stacks = results.repaired.stacks();
  }

  note({ trace, samples, recorded: { falseFrames } }: TraceGroup): void {
    const { stacks } = this;
    const { traces } = this.results.capture;
    if (traces.event(trace) !== this.event || stacks.user(trace) === traces.user(trace)) return;
    const changed = new Set<number>();
    if (falseFrames > 0) {
      for (const cut of stacks.path(traces.user(trace)).slice(-falseFrames)) changed.add(this.idOf(stacks.frame(cut)));
    }
    for (let stack = stacks.user(trace); stack !== NO_STACK; stack = stacks.parent(stack)) {
      if (isAdded(stacks.origin(stack)) && !stacks.isAddedBeyondRoot(stack))
        changed.add(this.idOf(stacks.frame(stack)));
    }
    for (const id of changed) this.timesChanged.add(id, samples);
  }

  largestShifts(): Shift[] {
    const { names, capture } = this.results;
    const share = (samples: number): number => (100 * samples) / this.total;
    const ids = [...this.ids.values()]
      .filter((id) => share(this.timesChanged.get(id)) >= SMALLEST_SHIFT)
      .sort((a, b) => this.timesChanged.get(b) - this.timesChanged.get(a))
      .slice(0, CANDIDATES);
    if (ids.length === 0) return [];
    const { recorded, change } = this.exactSamples(ids);
    return [...ids.keys()]
      .filter((bit) => share(Math.abs(change[bit])) >= SMALLEST_SHIFT)
      .sort((a, b) => Math.abs(change[b]) - Math.abs(change[a]))
      .slice(0, MAX_SHIFTS)
      .map((bit) => ({
        function: names.label(this.someFrame[ids[bit]]),
        module: capture.frames.module(this.someFrame[ids[bit]]).path,
        event: capture.info.events[this.event].name,
        recorded: Number(share(recorded[bit]).toFixed(2)),
        repaired: Number(share(recorded[bit] + change[bit]).toFixed(2)),
      }));
  }

  private exactSamples(ids: number[]): { recorded: Float64Array; change: Float64Array } {
    const { results } = this;
    const { traces } = results.capture;
    const masks = this.masksOfStacks(ids);
    const [before, after] = [results.recorded.stacks(), this.stacks];
    const pairs = new TupleTable();
    const samplesOfPair = new Column(Float64Array);
    for (let trace = 0; trace < results.recordedTraces; trace++) {
      if (traces.event(trace) !== this.event) continue;
      const pair = pairs.intern(masks[before.user(trace) - NO_STACK], masks[after.user(trace) - NO_STACK], 0);
      samplesOfPair.add(pair, traces.samples[trace]);
    }
    const [recorded, change] = [new Float64Array(ids.length), new Float64Array(ids.length)];
    for (let pair = 0; pair < pairs.size; pair++) {
      const [was, is, samples] = [pairs.first(pair), pairs.second(pair), samplesOfPair.get(pair)];
      addToBits(recorded, was, samples);
      addToBits(change, is & ~was, samples);
      addToBits(change, was & ~is, -samples);
    }
    return { recorded, change };
  }

  /** By stack, counted from `NO_STACK`: a bit for each of these functions that it holds. */
  private masksOfStacks(ids: number[]): Int32Array {
    const { stacks } = this;
    const { frames } = this.results.capture;
    const bitOfId = new Int32Array(this.someFrame.length + frames.size);
    for (const [bit, id] of ids.entries()) bitOfId[id] = 1 << bit;
    const bits = new Int32Array(frames.size).map((_, frame) =>
      frames.module(frame).kind === "kernel" ? 0 : bitOfId[this.idOf(frame)],
    );
    const masks = new Int32Array(stacks.size + 1);
    for (let stack = 0; stack < stacks.size; stack++) {
      // The start-up code beyond a root is in every stack, and no conclusion rests on it.
      const own = stacks.isAddedBeyondRoot(stack) ? 0 : bits[stacks.frame(stack)];
      masks[stack - NO_STACK] = masks[stacks.parent(stack) - NO_STACK] | own;
    }
    return masks;
  }

  private idOf(frame: FrameId): number {
    return this.idOfFrame.get(frame) || this.identify(frame);
  }

  private identify(frame: FrameId): number {
    const { isJunk, routine, image } = this.results.sites.of(frame);
    const key = (): unknown => routine ?? `${image.module.id} ${this.results.names.label(frame)}`;
    const id = isJunk ? NOT_A_FUNCTION : remember(this.ids, key(), () => this.someFrame.push(frame) - 1);
    this.idOfFrame.set(frame, id);
    return id;
  }
}

function addToBits(counts: Float64Array, bits: number, amount: number): void {
  for (let mask = bits; mask !== 0; mask &= mask - 1) counts[31 - Math.clz32(mask & -mask)] += amount;
}
