import type { FrameId } from "../binary/frames.ts";
import type { Capture } from "../import/capture/capture.ts";
import type { Segment } from "../import/capture/segments.ts";
import { NO_STACK, type StackId, type StackTable } from "../import/capture/stacks.ts";
import type { TraceId, TraceTable } from "../import/capture/traces.ts";
import { doubled } from "../util/column.ts";
import { HashIndex, NO_ID, nextHash } from "../util/hash-index.ts";
import { lazy } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { markOf, ShownStacks, UNMARKED } from "./shown-stacks.ts";
import { isAdded, type Judgement } from "./verify/judgement.ts";
import type { Outlines } from "./verify/outlines.ts";

/** A stack that repair does not change keeps its recorded id. */
class RepairedStacks extends ShownStacks {
  /** By trace. */
  readonly users: Int32Array;
  readonly changedInner = new Map<TraceId, readonly Segment[]>();

  constructor(capture: Capture) {
    super(capture);
    this.users = new Int32Array(capture.traces.size).map((_, trace) => capture.traces.user(trace));
  }

  override user(trace: TraceId): StackId {
    return this.users[trace];
  }

  override inner(trace: TraceId): readonly Segment[] {
    return this.changedInner.get(trace) ?? super.inner(trace);
  }

  append(parent: StackId, frame: FrameId, mark: number): StackId {
    const at = 3 * this.ownCount++;
    if (at === this.rows.length) this.rows = doubled(this.rows);
    this.rows[at] = parent;
    this.rows[at + 1] = frame;
    this.rows[at + 2] = mark;
    return this.size - 1;
  }
}

/**
 * Fills in the stacks as repair leaves them. Repair does the same to all stacks with one outline, so it runs for one of
 * them, and the others are put together from the pieces. The table outlives this, and holds on to no judge.
 */
export class RepairedStacksBuilder {
  readonly stacks: RepairedStacks;
  private readonly recorded: StackTable;
  private readonly traces: TraceTable;
  private readonly ids = new HashIndex();
  /** By outline and kind of trace: a base as repaired, or the frames that are added just outside an eventful one. */
  private readonly pieceIds = new TupleTable();
  private readonly pieces: StackId[] = [];
  /** For each recorded stack: the kind of trace that it was last repaired for plus one, and the result. */
  private readonly known = lazy(() => new Int32Array(2 * this.recorded.size));
  private readonly waiting: StackId[] = [];

  constructor(
    capture: Capture,
    private readonly outlines: () => Outlines,
  ) {
    this.stacks = new RepairedStacks(capture);
    this.recorded = capture.stacks;
    this.traces = capture.traces;
  }

  /** For a trace that is like no other. */
  store(trace: TraceId, repaired: Judgement): void {
    const { spans } = repaired;
    const recorded = this.traces.inner(trace);
    const inner = recorded.map((segment, index) => ({
      ...segment,
      stack: this.stackOf(repaired, spans[index].start, spans[index + 1].start, segment.stack),
    }));
    if (inner.some(({ stack }, index) => stack !== recorded[index].stack)) this.stacks.changedInner.set(trace, inner);
    this.stacks.users[trace] = this.stackOf(repaired, repaired.firstUser, repaired.length, this.stacks.users[trace]);
  }

  /** Notes what repair does along a trace's outline. False if it does nothing, so that no `assemble` is needed. */
  learn(trace: TraceId, repaired: Judgement): boolean {
    const { recorded, traces } = this;
    if (this.isSame(repaired, repaired.firstUser, repaired.length, traces.user(trace))) return false;
    const outlines = this.outlines();
    let at = repaired.firstUser;
    for (let stack = traces.user(trace); ; stack = recorded.parent(stack)) {
      if (outlines.isBase(stack)) {
        this.pieces[this.pieceOf(stack, trace)] ??= this.stackOf(repaired, at, repaired.length, stack);
        return true;
      }
      const first = ++at;
      while (at < repaired.length && isAdded(repaired.origins[at])) at++;
      if (!outlines.isPlain(stack))
        this.pieces[this.pieceOf(stack, trace)] ??= this.stackOf(repaired, first, at, NO_STACK);
    }
  }

  /** For a trace that is like one that was learnt. */
  assemble(trace: TraceId): void {
    const { recorded, waiting, pieces } = this;
    const [known, outlines, kind] = [this.known(), this.outlines(), this.traces.kind(trace) + 1];
    let stack = this.traces.user(trace);
    let repaired: StackId | undefined;
    while (repaired === undefined) {
      repaired = known[2 * stack] === kind ? known[2 * stack + 1] : this.readyMade(stack, trace);
      if (repaired === undefined) waiting.push(stack);
      stack = recorded.parent(stack);
    }
    for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
      if (!outlines.isPlain(next)) repaired = this.copy(pieces[this.pieceOf(next, trace)], repaired);
      repaired =
        repaired === recorded.parent(next) ? next : this.stacks.append(repaired, recorded.frame(next), UNMARKED);
      // Few traces share a leaf, and the pages of `known` that are never written take no memory.
      if (waiting.length === 0) break;
      known[2 * next] = kind;
      known[2 * next + 1] = repaired;
    }
    this.stacks.users[trace] = repaired;
  }

  /** A base as repaired, or a stack of plain frames on a base that repair leaves alone. */
  private readyMade(stack: StackId, trace: TraceId): StackId | undefined {
    const base = this.outlines().baseUnder(stack);
    if (base === NO_STACK) return undefined;
    const piece = this.pieces[this.pieceOf(base, trace)];
    return stack === base ? piece : piece === base ? stack : undefined;
  }

  private pieceOf(stack: StackId, trace: TraceId): number {
    return this.pieceIds.intern(this.outlines().of(stack), this.traces.kind(trace), 0);
  }

  private isSame(judgement: Judgement, start: number, end: number, recorded: StackId): boolean {
    let stack = recorded;
    for (let at = start; at < end; at++, stack = this.stacks.parent(stack)) {
      if (stack === NO_STACK || this.stacks.frame(stack) !== judgement.frames[at] || isAdded(judgement.origins[at]))
        return false;
    }
    return stack === NO_STACK;
  }

  private stackOf(judgement: Judgement, start: number, end: number, recorded: StackId): StackId {
    if (this.isSame(judgement, start, end, recorded)) return recorded;
    let stack = NO_STACK;
    for (let at = end - 1; at >= start; at--) stack = this.intern(stack, judgement.frames[at], markOf(judgement, at));
    return stack;
  }

  private copy(piece: StackId, parent: StackId): StackId {
    if (piece === NO_STACK) return parent;
    const { stacks } = this;
    return stacks.append(this.copy(stacks.parent(piece), parent), stacks.frame(piece), stacks.mark(piece));
  }

  private intern(parent: StackId, frame: FrameId, mark: number): StackId {
    const { ids, stacks } = this;
    const hash = nextHash(nextHash(0, parent, mark), frame, 0);
    for (let slot = ids.firstSlot(hash); ids.idAt(slot) !== NO_ID; slot = ids.nextSlot(hash, slot)) {
      const stack = ids.idAt(slot);
      if (stacks.parent(stack) === parent && stacks.frame(stack) === frame && stacks.mark(stack) === mark) return stack;
    }
    ids.add(hash, stacks.size);
    return stacks.append(parent, frame, mark);
  }
}
