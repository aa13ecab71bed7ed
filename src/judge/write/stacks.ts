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
  private readonly pieces: (Piece | undefined)[] = [];
  /** By list of inner segments. */
  private readonly kernelPieces: (readonly number[])[] = [];
  /** By captured stack: the context that it was last seen in, and the written stack of all that lies outside it. */
  private readonly outside: Int32Array;
  /** Of the stack that is being put together, leaf first: each piece's callee, and its id. */
  private readonly waiting: StackId[] = [];
  private readonly waitingPieces: number[] = [];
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
    const judgement = this.judgementOf(trace);
    return this.extend(NO_STACK, this.framesOf(judgement, 0, judgement.length));
  }

  private judgementOf(trace: TraceId, spelledOut?: number): Judgement {
    const { judge } = this.results;
    const recorded = judge.recorded(trace, spelledOut);
    return this.view === "repaired" ? judge.repaired(trace, recorded) : recorded;
  }

  private assemble(trace: TraceId): StackId {
    const { captured, outside, outlines, pieces, waiting, waitingPieces } = this;
    const { traces } = this.results.capture;
    const [leaf, context, inner] = [traces.user(trace), this.contextOf(trace), traces.innerId(trace)];
    let stack = NO_STACK;
    let count = 0;
    let toLearn = 0;
    for (let callee = NO_STACK, own = leaf; ; callee = own, own = captured.parent(own)) {
      if (callee !== NO_STACK && outside[2 * callee] === context) {
        stack = outside[2 * callee + 1];
        break;
      }
      waiting[count] = callee;
      waitingPieces[count] = this.pieceOf(callee, own, context);
      if (pieces[waitingPieces[count++]] === undefined) toLearn = count;
      if (outlines.isBase(own)) break;
    }
    if ((toLearn > 0 || !this.kernelPieces[inner]) && !this.learn(trace, toLearn)) return UNKNOWN;
    while (count-- > 0) {
      const piece = pieces[waitingPieces[count]] as Piece;
      stack = typeof piece === "number" ? piece : this.extend(stack, piece);
      // Few traces share a leaf, and the pages of `outside` that are never written take no memory.
      if (count < 2) continue;
      outside[2 * waiting[count]] = context;
      outside[2 * waiting[count] + 1] = stack;
    }
    return this.extend(stack, this.kernelPieces[inner]);
  }

  /** Learns the kernel's piece and the first `count` that are waiting. False if one of them cannot be reused. */
  private learn(trace: TraceId, count: number): boolean {
    const { captured, pieces, waitingPieces } = this;
    const { capture, sites } = this.results;
    const judgement = this.judgementOf(trace, count);
    const { firstUser, length, origins, frames } = judgement;
    this.kernelPieces[capture.traces.innerId(trace)] ??= this.framesOf(judgement, 0, firstUser);
    let start = firstUser;
    for (let index = 0, own = capture.traces.user(trace); index < count; index++, own = captured.parent(own)) {
      const piece = waitingPieces[index];
      if (this.outlines.isBase(own)) {
        pieces[piece] ??= this.extend(NO_STACK, this.framesOf(judgement, start, length));
        break;
      }
      let at = start;
      while (at < length && isAdded(origins[at])) at++;
      if (at >= length) return false;
      // What JIT code lacks is noted once for each stack, and so depends on more than its neighbours.
      if (sites.of(frames[at]).kind !== SiteKind.Code && judgement.problems.some((problem) => problem.at === at))
        return false;
      pieces[piece] ??= this.framesOf(judgement, start, at + 1);
      start = at + 1;
    }
    return true;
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
    const id = this.pieceIds.intern(inner, outer, context);
    // V8 makes a slow dictionary of an array with wide holes.
    if (id === this.pieces.length) this.pieces.push(undefined);
    return id;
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
