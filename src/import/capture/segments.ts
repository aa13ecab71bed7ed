import { TupleTable } from "../../util/tuple-table.ts";
import { NO_STACK, type StackId } from "./stacks.ts";

export const Space = { Kernel: 0, User: 1 } as const;
export type Space = (typeof Space)[keyof typeof Space];

/** What produced a segment's frames. */
export const Method = {
  /** The kernel followed user frame pointers. */
  Walk: 0,
  /** We unwound a stack copy. */
  Copy: 1,
  /** The kernel's unwinder for its own code. */
  Kernel: 2,
  /** Another unwinder, of which we have only what it printed. */
  Printed: 3,
} as const;
export type Method = (typeof Method)[keyof typeof Method];

/** Why a segment has no more frames, as far as its maker said. */
export const Ending = {
  /** Neither the kernel nor printed text says. */
  Unstated: 0,
  /** No stack was asked for. */
  NotRecorded: 1,
  /** The unwind tables mark the last frame as outermost. */
  Outermost: 2,
  /** The last frame's return address is zero, which ends a stack by convention. */
  NullReturn: 3,
  ShortDump: 4,
  UnreadStack: 5,
  /** The last frame has no unwind rule, and its frame pointer led nowhere. */
  NoRule: 6,
  /** The last frame's rule gave nonsense. */
  BadRule: 7,
  /** The process was between images, inside exec. */
  InExec: 8,
  /** We have no unwinder for the architecture. */
  Foreign: 9,
  /** Someone shortened the stack when quoting it. */
  Elided: 10,
  /** Its reader knows, by the trace's tag. */
  Tagged: 11,
  /** The last frame's rule reads below the stack pointer. */
  RedZone: 12,
} as const;
export type Ending = (typeof Ending)[keyof typeof Ending];

/** Whether a stack copy ran out, so that the stack goes on beyond its last frame. */
export function isCut(ending: Ending): boolean {
  return ending === Ending.ShortDump || ending === Ending.UnreadStack;
}

/** A run of frames that one method found in one space. */
export interface Segment {
  readonly space: Space;
  readonly method: Method;
  readonly ending: Ending;
  readonly stack: StackId;
}

export type SegmentListId = number;
export const NO_SEGMENTS: SegmentListId = 0;

/** Distinct lists of segments, innermost first. */
export class SegmentLists {
  readonly lists: (readonly Segment[])[] = [[]];
  private readonly ids = new TupleTable();

  /** A list with one more segment outside it, unless that has no frames. */
  extend(inner: SegmentListId, space: Space, method: Method, ending: Ending, stack: StackId): SegmentListId {
    if (stack === NO_STACK) return inner;
    const id = 1 + this.ids.intern(inner, stack, (space << 16) | (method << 8) | ending);
    this.lists[id] ??= [...this.lists[inner], { space, method, ending, stack }];
    return id;
  }

  ofKernel(stack: StackId, wasUnwound = true): SegmentListId {
    return this.extend(
      NO_SEGMENTS,
      Space.Kernel,
      Method.Kernel,
      wasUnwound ? Ending.Unstated : Ending.NotRecorded,
      stack,
    );
  }
}
