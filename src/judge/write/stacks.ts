/**
 * Writes one view's stacks. Judging each in full would cost its whole depth, but inside a stack's base (see `Outlines`)
 * what is concluded of a frame depends only on its two neighbours. So most stacks are put together from known pieces:
 *
 *     judged in full:   main │ load │ run +parse │ scan      `+parse` is a frame that repair added
 *     judged in full:   main │ save │ run │ print
 *     put together:     main │ save │ run +parse │ scan
 *
 * A piece is a frame, and what repair adds between it and its callee. The base's piece also holds all beyond it.
 */
import { SiteKind } from "../../binary/code/sites.ts";
import { NO_STACK, type StackId, type StackTable } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { View } from "../../profile/profile.ts";
import { isAdded } from "../../profile/verdicts.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Results } from "../results.ts";
import type { Judgement } from "../verify/judgement.ts";
import type { Outlines } from "../verify/outlines.ts";
import type { JudgedFrames } from "./judged-frames.ts";

/** Judged frames, outermost first; or, for a base, the stack that they make. */
type Piece = readonly number[] | StackId;

const NO_CALLEE = -1;
const UNKNOWN = -2;

export class StackWriter {
  private readonly captured: StackTable;
  private readonly outlines: Outlines;
  private readonly pairs: Int32Array;
  private readonly pieceIds = new TupleTable();
  private readonly pieces: Piece[] = [];
  /** By list of inner segments. */
  private readonly kernelPieces: (readonly number[])[] = [];
  /** By captured stack: the context that it was last seen in, and the written stack of all that lies outside it. */
  private readonly outside: Int32Array;
  private readonly waiting: StackId[] = [];
  private readonly waitingPieces: Piece[] = [];
  /** By captured trace. Those of several threads come more than once. */
  private readonly written: Int32Array;

  constructor(
    private readonly results: Results,
    private readonly view: View,
    private readonly trie: StackTable,
    private readonly judged: JudgedFrames,
  ) {
    results.groups();
    this.captured = results.capture.stacks;
    this.outlines = results.judge.verifier.outlines();
    this.pairs = results.judge.links.pairsOfStacks();
    this.outside = new Int32Array(2 * this.captured.size);
    this.written = new Int32Array(results.capture.traces.size).fill(UNKNOWN);
  }

  stackOf(trace: TraceId): StackId {
    if (this.written[trace] === UNKNOWN) this.written[trace] = this.write(trace);
    return this.written[trace];
  }

  private write(trace: TraceId): StackId {
    const { isShared } = this.results.groups().of(trace);
    const assembled = isShared ? this.assemble(trace) : UNKNOWN;
    if (assembled !== UNKNOWN) return assembled;
    const judgement = this.results.judge[this.view](trace);
    if (isShared) this.learn(trace, judgement);
    return this.extend(NO_STACK, this.framesOf(judgement, 0, judgement.length));
  }

  private assemble(trace: TraceId): StackId {
    const { captured, outside, waiting, waitingPieces } = this;
    const { traces } = this.results.capture;
    const [leaf, context] = [traces.user(trace), this.contextOf(trace)];
    const kernel = this.kernelPieces[traces.innerId(trace)];
    if (!kernel) return UNKNOWN;
    let stack = NO_STACK;
    for (let callee = NO_STACK, own = leaf; ; callee = own, own = captured.parent(own)) {
      if (callee !== NO_STACK && outside[2 * callee] === context) {
        stack = outside[2 * callee + 1];
        break;
      }
      const piece = this.pieces[this.pieceOf(callee, own, context)];
      if (piece === undefined) {
        waiting.length = waitingPieces.length = 0;
        return UNKNOWN;
      }
      waiting.push(callee);
      waitingPieces.push(piece);
      if (typeof piece === "number") break;
    }
    while (waiting.length > 0) {
      const [callee, piece] = [waiting.pop() as StackId, waitingPieces.pop() as Piece];
      stack = typeof piece === "number" ? piece : this.extend(stack, piece);
      // Few traces share a leaf, and the pages of `outside` that are never written take no memory.
      if (waiting.length < 2) continue;
      outside[2 * callee] = context;
      outside[2 * callee + 1] = stack;
    }
    return this.extend(stack, kernel);
  }

  private learn(trace: TraceId, judgement: Judgement): void {
    const { captured, pieces } = this;
    const { capture, sites } = this.results;
    const { firstUser, length, origins, frames } = judgement;
    this.kernelPieces[capture.traces.innerId(trace)] ??= this.framesOf(judgement, 0, firstUser);
    const context = this.contextOf(trace);
    let start = firstUser;
    for (let callee = NO_STACK, own = capture.traces.user(trace); ; callee = own, own = captured.parent(own)) {
      const piece = this.pieceOf(callee, own, context);
      if (this.outlines.isBase(own)) {
        pieces[piece] ??= this.extend(NO_STACK, this.framesOf(judgement, start, length));
        return;
      }
      let at = start;
      while (at < length && isAdded(origins[at])) at++;
      if (at >= length) return;
      // What JIT code lacks is noted once for each stack, and so depends on more than its neighbours.
      if (sites.of(frames[at]).kind !== SiteKind.Code && judgement.problems.some((problem) => problem.at === at))
        return;
      pieces[piece] ??= this.framesOf(judgement, start, at + 1);
      start = at + 1;
    }
  }

  /** What else a judgement depends on. Never 0. */
  private contextOf(trace: TraceId): number {
    const { capture, judge } = this.results;
    return 1 + 2 * capture.traces.kind(trace) + Number(judge.verifier.limits.reachedBy(trace) !== undefined);
  }

  private pieceOf(callee: StackId, own: StackId, context: number): number {
    const { captured, outlines, pairs } = this;
    const inner =
      callee === NO_STACK
        ? NO_CALLEE
        : outlines.isPlain(callee)
          ? NO_CALLEE - 1 - captured.step(callee)
          : pairs[callee];
    const outer = outlines.isPlain(own) ? 2 * captured.frame(own) : outlines.isBase(own) ? ~own : 2 * pairs[own] + 1;
    return this.pieceIds.intern(inner, outer, context);
  }

  private framesOf(judgement: Judgement, start: number, end: number): number[] {
    const frames: number[] = [];
    for (let at = end - 1; at >= start; at--) frames.push(this.judged.idOf(judgement, at));
    return frames;
  }

  private extend(outer: StackId, frames: readonly number[]): StackId {
    let stack = outer;
    for (let index = 0; index < frames.length; index++) stack = this.trie.push(stack, frames[index], 0);
    return stack;
  }
}
