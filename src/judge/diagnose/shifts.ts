/** How repair changes the share of samples that have each user function on their stack. What joining adds is a guess, and is left out. */
import type { FrameId } from "../../binary/frames.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import { MAX_SHIFTS, type Shift, SMALLEST_SHIFT } from "../../profile/diagnosis.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Results } from "../results.ts";

/** Exact shares are worked out for the functions that repair adds or cuts most often, as bits of a mask. */
const CANDIDATES = 31;
const NOT_A_FUNCTION = 1;

/** For the commonest event. Only the functions that are printed get names, since names are dear. */
export function largestShifts(results: Results, samplesByEvent: readonly number[]): Shift[] {
  const { names, capture } = results;
  const total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
  const event = samplesByEvent.indexOf(total);
  const share = (samples: number): number => (100 * samples) / total;
  const functions = new FunctionIds(results);
  const ids = [...timesChanged(results, event, functions)]
    .filter(([id, samples]) => id !== NOT_A_FUNCTION && share(samples) >= SMALLEST_SHIFT)
    .sort(([, a], [, b]) => b - a)
    .slice(0, CANDIDATES)
    .map(([id]) => id);
  if (ids.length === 0) return [];
  const { recorded, change } = exactSamples(results, event, functions.bitsOfFrames(ids));
  return [...ids.keys()]
    .filter((bit) => share(Math.abs(change[bit])) >= SMALLEST_SHIFT)
    .sort((a, b) => Math.abs(change[b]) - Math.abs(change[a]))
    .slice(0, MAX_SHIFTS)
    .map((bit) => ({
      function: names.label(functions.someFrame[ids[bit]]),
      module: capture.frames.module(functions.someFrame[ids[bit]]).path,
      event: capture.info.events[event].name,
      recorded: Number(share(recorded[bit]).toFixed(2)),
      repaired: Number(share(recorded[bit] + change[bit]).toFixed(2)),
    }));
}

/** By function: the samples in which repair adds or cuts one of its frames. */
function timesChanged(results: Results, event: number, functions: FunctionIds): Map<number, number> {
  const times = new Map<number, number>();
  for (const { trace, samples, recorded, repaired } of results.groups().all) {
    if (recorded === repaired || results.capture.traces.event(trace) !== event) continue;
    const cut = recorded.falseFrames > 0 ? userFramesOf(results, trace).slice(-recorded.falseFrames) : [];
    for (const id of new Set([...cut, ...repaired.added].map((frame) => functions.of(frame)))) {
      times.set(id, (times.get(id) ?? 0) + samples);
    }
  }
  return times;
}

/** Leaf first. */
function userFramesOf({ capture: { traces, stacks } }: Results, trace: TraceId): FrameId[] {
  const frames: FrameId[] = [];
  for (let stack = traces.user(trace); stack !== NO_STACK; stack = stacks.parent(stack))
    frames.push(stacks.frame(stack));
  return frames;
}

function exactSamples(results: Results, event: number, bits: Int32Array): Record<"recorded" | "change", Float64Array> {
  const { traces, stacks } = results.capture;
  const maskOf = (frames: readonly FrameId[]): number => {
    let mask = 0;
    for (let at = 0; at < frames.length; at++) mask |= bits[frames[at]];
    return mask;
  };
  /** By stack, counted from `NO_STACK`. */
  const masks = new Int32Array(stacks.size + 1);
  for (let stack = 0; stack < stacks.size; stack++)
    masks[stack + 1] = masks[stacks.parent(stack) + 1] | bits[stacks.frame(stack)];

  const { all, indexOf } = results.groups();
  // By group. One that is cut has to be looked at for each trace.
  const [added, isCut] = [new Int32Array(all.length), new Uint8Array(all.length)];
  for (let index = 0; index < all.length; index++) {
    const { trace, recorded, repaired } = all[index];
    added[index] = maskOf(repaired.added);
    if (recorded.falseFrames > 0)
      isCut[index] = Number(maskOf(userFramesOf(results, trace).slice(-recorded.falseFrames)) !== 0);
  }
  const pairs = new TupleTable();
  const samplesOfPair = new Column(Float64Array);
  for (let trace = 0; trace < results.recordedTraces; trace++) {
    if (traces.event(trace) !== event) continue;
    const index = indexOf[trace];
    const was = masks[traces.user(trace) + 1];
    const kept = isCut[index] ? maskOf(userFramesOf(results, trace).slice(0, -all[index].recorded.falseFrames)) : was;
    samplesOfPair.add(pairs.intern(was, kept | added[index], 0), traces.samples[trace]);
  }
  const [recorded, change] = [new Float64Array(CANDIDATES), new Float64Array(CANDIDATES)];
  for (let pair = 0; pair < pairs.size; pair++) {
    const [was, is, samples] = [pairs.first(pair), pairs.second(pair), samplesOfPair.get(pair)];
    addToBits(recorded, was, samples);
    addToBits(change, is & ~was, samples);
    addToBits(change, was & ~is, -samples);
  }
  return { recorded, change };
}

function addToBits(counts: Float64Array, bits: number, amount: number): void {
  for (let mask = bits; mask !== 0; mask &= mask - 1) counts[31 - Math.clz32(mask & -mask)] += amount;
}

/** Tells functions apart by their code, which needs no names. */
class FunctionIds {
  readonly someFrame: FrameId[] = [-1, -1];
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);

  constructor(private readonly results: Results) {}

  of(frame: FrameId): number {
    return this.idOfFrame.get(frame) || this.identify(frame);
  }

  /** By frame: the bit of its function, if that is among these. */
  bitsOfFrames(ids: readonly number[]): Int32Array {
    const { frames } = this.results.capture;
    const bitOfId = new Map(ids.map((id, bit) => [id, 1 << bit]));
    return new Int32Array(frames.size).map((_, frame) =>
      frames.module(frame).kind === "kernel" ? 0 : (bitOfId.get(this.of(frame)) ?? 0),
    );
  }

  private identify(frame: FrameId): number {
    const { isJunk, routine, image } = this.results.sites.of(frame);
    const key = (): unknown => routine ?? `${image.module.id} ${this.results.names.label(frame)}`;
    const id = isJunk ? NOT_A_FUNCTION : remember(this.ids, key(), () => this.someFrame.push(frame) - 1);
    this.idOfFrame.set(frame, id);
    return id;
  }
}
