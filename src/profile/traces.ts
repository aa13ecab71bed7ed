import type { FixNotes } from "../input/records.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { StackId } from "./stacks.ts";

export type TraceId = number;

/** Why a user stack has no more frames, as far as its maker said. */
export const Ending = {
  /** The kernel's walk, which never says. */
  Walked: 0,
  /** Another unwinder's result, which does not say either. */
  Given: 1,
  /** No user stack was asked for. */
  NotRecorded: 2,
  /** The unwind tables mark the last frame as outermost. */
  Outermost: 3,
  /** The last frame's return address is zero, which ends a stack by convention. */
  NullReturn: 4,
  ShortDump: 5,
  UnreadStack: 6,
  /** The last frame has no unwind rule, and its frame pointer led nowhere. */
  NoRule: 7,
  /** The last frame's rule gave nonsense. */
  BadRule: 8,
  /** The process was between images, inside exec. */
  InExec: 9,
  /** We have no unwinder for the architecture. */
  Foreign: 10,
  /** Someone shortened the stack when quoting it. */
  Elided: 11,
  /** `stackproof fix` wrote the stack, and its notes say why. */
  Fixed: 12,
} as const;
export type Ending = (typeof Ending)[keyof typeof Ending];

const ENDING_BITS = 5;

/** All that a verdict depends on: an event, a kernel stack, a user stack and its ending. Judged once each. */
export class TraceTable {
  readonly samples = new Column(Float64Array);
  private readonly tuples = new TupleTable();
  /** A fixed trace holds an index into this list where others hold their event. */
  private readonly fixed: { event: number; notes: FixNotes }[] = [];
  private readonly fixedIndexes = new Map<FixNotes, number[]>();

  get size(): number {
    return this.tuples.size;
  }

  intern(event: number, kernel: StackId, user: StackId, ending: Ending): TraceId {
    return this.tuples.intern(kernel, user, (event << ENDING_BITS) | ending);
  }

  internFixed(event: number, kernel: StackId, user: StackId, notes: FixNotes): TraceId {
    const byEvent = remember(this.fixedIndexes, notes, () => []);
    byEvent[event] ??= this.fixed.push({ event, notes }) - 1;
    return this.intern(byEvent[event], kernel, user, Ending.Fixed);
  }

  notes(trace: TraceId): FixNotes | undefined {
    return this.ending(trace) === Ending.Fixed ? this.fixed[this.tuples.third(trace) >> ENDING_BITS].notes : undefined;
  }

  kernel(trace: TraceId): StackId {
    return this.tuples.first(trace);
  }

  user(trace: TraceId): StackId {
    return this.tuples.second(trace);
  }

  event(trace: TraceId): number {
    const index = this.tuples.third(trace) >> ENDING_BITS;
    return this.ending(trace) === Ending.Fixed ? this.fixed[index].event : index;
  }

  ending(trace: TraceId): Ending {
    return (this.tuples.third(trace) & ((1 << ENDING_BITS) - 1)) as Ending;
  }
}
