import type { FrameId } from "../binary/frames.ts";
import type { Capture } from "../import/capture/capture.ts";
import type { Segment } from "../import/capture/segments.ts";
import { NO_STACK, type StackId, type StackTable } from "../import/capture/stacks.ts";
import type { TraceId, TraceTable } from "../import/capture/traces.ts";
import { isAdded, isVague, type Judgement, type Origin } from "./verify/judgement.ts";

const [ORIGIN_MASK, VAGUE, BEYOND_ROOT] = [7, 8, 16];
export const UNMARKED = 0;

/** What outputs need to know of a frame that repair added. Other frames are `UNMARKED`. */
export function markOf(stack: Judgement, at: number): number {
  if (!isAdded(stack.origins[at])) return UNMARKED;
  return stack.origins[at] | (isVague(stack, at) ? VAGUE : 0) | (stack.root >= 0 && at > stack.root ? BEYOND_ROOT : 0);
}

/** A view's stacks, as a trie in which an id is always above its parent's. This one has them as they were recorded. */
export class ShownStacks {
  protected readonly recorded: StackTable;
  protected readonly traces: TraceTable;
  /** Stacks below this id are the profile's own. */
  protected readonly firstOwn: StackId;
  /** A parent, a frame and a mark for each of the others. */
  protected rows: Int32Array = new Int32Array(3 * 512);
  protected ownCount = 0;

  constructor({ stacks, traces }: Capture) {
    this.recorded = stacks;
    this.traces = traces;
    this.firstOwn = stacks.size;
  }

  get size(): number {
    return this.firstOwn + this.ownCount;
  }

  user(trace: TraceId): StackId {
    return this.traces.user(trace);
  }

  /** The segments inside the user's, innermost first. */
  inner(trace: TraceId): readonly Segment[] {
    return this.traces.inner(trace);
  }

  parent(stack: StackId): StackId {
    return stack < this.firstOwn ? this.recorded.parent(stack) : this.rows[3 * (stack - this.firstOwn)];
  }

  frame(stack: StackId): FrameId {
    return stack < this.firstOwn ? this.recorded.frame(stack) : this.rows[3 * (stack - this.firstOwn) + 1];
  }

  mark(stack: StackId): number {
    return stack < this.firstOwn ? UNMARKED : this.rows[3 * (stack - this.firstOwn) + 2];
  }

  /** How the leaf frame was added, or else `Recorded`. */
  origin(stack: StackId): Origin {
    return (this.mark(stack) & ORIGIN_MASK) as Origin;
  }

  isVague(stack: StackId): boolean {
    return (this.mark(stack) & VAGUE) !== 0;
  }

  isAddedBeyondRoot(stack: StackId): boolean {
    return (this.mark(stack) & BEYOND_ROOT) !== 0;
  }

  /** A stack and each of its callers' stacks, leaf first. */
  path(leaf: StackId): StackId[] {
    const stacks: StackId[] = [];
    for (let stack = leaf; stack !== NO_STACK; stack = this.parent(stack)) stacks.push(stack);
    return stacks;
  }
}
