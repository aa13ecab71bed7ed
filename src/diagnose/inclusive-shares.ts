import type { Analysis } from "../analysis/analysis.ts";
import type { FrameId } from "../profile/frames.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import type { Judgement } from "../verify/judgement.ts";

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
const NOT_A_FUNCTION = 1;

/** How many samples have each user function on their stack, before and after repair, for the commonest event. */
export class InclusiveShares {
  private readonly event: number;
  private readonly total: number;
  private readonly ids = new Map<unknown, number>();
  private readonly idOfFrame = new Column(Int32Array);
  private readonly someFrame: FrameId[] = [-1, -1];
  private readonly counts = { recorded: new Column(Float64Array), repaired: new Column(Float64Array) };
  /** The stack that last counted each function, so that recursion counts once. */
  private readonly lastSeenIn = new Column(Int32Array);
  private stacks = 0;

  constructor(
    private readonly analysis: Analysis,
    samplesByEvent: number[],
  ) {
    this.total = samplesByEvent.reduce((most, samples) => Math.max(most, samples), 0);
    this.event = samplesByEvent.indexOf(this.total);
  }

  count(view: "recorded" | "repaired", event: number, stack: Judgement, samples: number): void {
    if (event !== this.event) return;
    const counts = this.counts[view];
    this.stacks++;
    // The start-up code beyond a root is in every stack, and no conclusion rests on it.
    const end = stack.root < 0 ? stack.length : stack.root + 1;
    for (let at = stack.firstUser; at < end; at++) {
      const id = this.idOfFrame.get(stack.frames[at]) || this.identify(stack.frames[at]);
      if (this.lastSeenIn.get(id) === this.stacks) continue;
      this.lastSeenIn.set(id, this.stacks);
      counts.add(id, samples);
    }
  }

  largestShifts(limit: number): Shift[] {
    const { names, profile } = this.analysis;
    const share = (view: "recorded" | "repaired", id: number): number => (100 * this.counts[view].get(id)) / this.total;
    const change = (id: number): number => Math.abs(share("repaired", id) - share("recorded", id));
    return [...this.ids.values()]
      .filter((id) => change(id) >= SMALLEST_SHIFT)
      .sort((a, b) => change(b) - change(a))
      .slice(0, limit)
      .map((id) => ({
        function: names.label(this.someFrame[id]),
        module: profile.frames.module(this.someFrame[id]).path,
        event: profile.info.events[this.event].name,
        recorded: Number(share("recorded", id).toFixed(2)),
        repaired: Number(share("repaired", id).toFixed(2)),
      }));
  }

  private identify(frame: FrameId): number {
    const { isJunk, routine, image } = this.analysis.sites.of(frame);
    const key = (): unknown => routine ?? `${image.module.id} ${this.analysis.names.label(frame)}`;
    const id = isJunk ? NOT_A_FUNCTION : remember(this.ids, key(), () => this.someFrame.push(frame) - 1);
    this.idOfFrame.set(frame, id);
    return id;
  }
}
