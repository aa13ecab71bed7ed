/**
 * Completes stacks whose copy ran out, from other samples of the same thread:
 *
 *     a cut stack:           a > b > c > d > ... > leaf
 *     a donor:        main > a > b > c > other_leaf
 *     joined:         main > a > b > c > d > ... > leaf
 *
 * The outermost three frames of the cut stack, `a > b > c`, are its anchor. A donor is a sample that has them at the same
 * stack addresses, and goes beyond them. All donors must agree on the functions there.
 */

import type { Sites } from "../../binary/code/sites.ts";
import type { Capture } from "../../import/capture/capture.ts";
import type { SampleRow } from "../../import/capture/sample-log.ts";
import { Ending, isCut, Method } from "../../import/capture/segments.ts";
import { NO_STACK, packStep, type StackId, Step } from "../../import/capture/stacks.ts";
import { kindOf, type TraceId } from "../../import/capture/traces.ts";
import type { Address } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { CopySize } from "../causes/cause.ts";
import { Anchors } from "./anchors.ts";
import { UnseenCallers } from "./unseen-callers.ts";

const MAX_ROUNDS = 32;
const SHARE_TO_COVER = 0.99;

/** A cut stack as one thread had it, at one stack address. */
export interface CutStack {
  task: number;
  stackPointer: Address;
  recorded: TraceId;
  /** The recorded trace with all that has been joined to it so far. */
  current: TraceId;
  samples: number;
}

/** What the donors seen so far say lies beyond an anchor. */
interface OuterFrames {
  outer: StackId;
  ending: Ending;
  /** The anchor's own outermost frame, as a donor has it. */
  anchorNode: StackId;
  disputed: boolean;
}

export class Joiner {
  readonly cutStacks: CutStack[] = [];
  private readonly unseenCallers: UnseenCallers;
  /** The cut stacks whose anchor's frames hold other values than their donors' do. See `UnseenCallers`. */
  private unlikeDonors: Set<CutStack> | undefined;
  private readonly cutStackIds = new TupleTable();
  /** The stack pointer of the outermost frame seen in each task's complete stacks. */
  private readonly stackTops = new Map<number, Address>();

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
  ) {
    const { traces, log } = capture;
    this.unseenCallers = new UnseenCallers(capture, sites);
    if (!traces.hasEnding(Ending.ShortDump) && !traces.hasEnding(Ending.UnreadStack)) return;
    log.visit((row) => this.note(row));
    for (let round = 0; round < MAX_ROUNDS && this.joinOnce(); round++);
  }

  traceOf({ trace, task, stackPointer }: SampleRow): TraceId {
    return this.cutStacks.length > 0 && this.isCut(trace)
      ? (this.cutStacks[this.cutStackIds.find(trace, task, stackPointer | 0)]?.current ?? trace)
      : trace;
  }

  /** The copy that would have held nearly all of the stacks that were cut short. */
  copyNeeded(): CopySize {
    const needs = new Map<number, CopySize & { samples: number }>();
    let total = 0;
    for (const cutStack of this.cutStacks) {
      if (this.capture.traces.ending(cutStack.recorded) !== Ending.ShortDump) continue;
      const { bytes, exact } = this.bytesNeeded(cutStack);
      const need = remember(needs, bytes, () => ({ bytes, exact, samples: 0 }));
      need.exact &&= exact;
      need.samples += cutStack.samples;
      total += cutStack.samples;
    }
    let covered = 0;
    for (const need of [...needs.values()].sort((a, b) => a.bytes - b.bytes)) {
      covered += need.samples;
      if (covered >= SHARE_TO_COVER * total) return need;
    }
    return { bytes: 0, exact: false };
  }

  private bytesNeeded({ current, task, stackPointer }: CutStack): CopySize {
    const known = this.capture.stacks.bytes(this.capture.traces.user(current));
    if (!this.isCut(current)) return { bytes: known, exact: true };
    const toTop = (this.stackTops.get(task) ?? 0) - stackPointer;
    return toTop >= known && toTop < 2 ** 26 ? { bytes: toTop, exact: true } : { bytes: known, exact: false };
  }

  private isCut(trace: TraceId): boolean {
    return isCut(this.capture.traces.ending(trace));
  }

  private note({ trace, task, stackPointer }: SampleRow): void {
    const { traces } = this.capture;
    if (stackPointer === 0) return;
    if (this.isCut(trace)) {
      const id = this.cutStackIds.intern(trace, task, stackPointer | 0);
      this.cutStacks[id] ??= { task, stackPointer, recorded: trace, current: trace, samples: 0 };
      this.cutStacks[id].samples++;
    } else if (traces.ending(trace) === Ending.Outermost && !this.stackTops.has(task)) {
      this.stackTops.set(task, stackPointer + this.capture.stacks.bytes(traces.user(trace)));
    }
  }

  private joinOnce(): boolean {
    const { traces, log } = this.capture;
    const anchors = new Anchors(this.capture);
    const waiting = this.cutStacks.filter(({ current }) => this.isCut(current));
    if (waiting.length === 0) return false;
    const anchorOf = Int32Array.from(waiting, ({ current, task, stackPointer }) =>
      anchors.add(traces.user(current), task, stackPointer),
    );

    const offers: OuterFrames[] = [];
    let ending: Ending = Ending.Outermost;
    const offer = (anchor: number, node: StackId): void => {
      offers[anchor] = this.merge(offers[anchor], node, ending);
    };
    log.visit((row) => {
      if (row.stackPointer === 0) return;
      const trace = this.traceOf(row);
      ending = traces.ending(trace);
      anchors.match(traces.user(trace), row.task, row.stackPointer, offer);
    });

    // Only stacks as recorded have copies to compare, so this is done once, before any is extended.
    if (!this.unlikeDonors) {
      const differing = this.unseenCallers.anchorsWithOtherValues(anchors);
      this.unlikeDonors = new Set(waiting.filter((_, index) => differing.has(anchorOf[index])));
    }
    for (const [index, cutStack] of waiting.entries()) {
      const offer =
        cutStack.current === cutStack.recorded && this.unlikeDonors.has(cutStack) ? offers[anchorOf[index]] : undefined;
      if (offer && !offer.disputed) offer.disputed = this.unseenCallers.mayHaveOtherCaller(offer.anchorNode);
    }

    let changed = false;
    for (const [index, cutStack] of waiting.entries()) {
      const offer = offers[anchorOf[index]];
      if (!offer || offer.disputed) continue;
      cutStack.current = this.extend(cutStack.current, offer);
      changed = true;
    }
    return changed;
  }

  /** Keeps the longer of two outer stacks that agree as far as both go. */
  private merge(known: OuterFrames | undefined, anchorNode: StackId, ending: Ending): OuterFrames {
    const { stacks } = this.capture;
    const outer = stacks.parent(anchorNode);
    if (known && (known.disputed || known.outer === outer)) return known;
    const offer = { outer, ending, anchorNode, disputed: false };
    if (!known) return offer;
    let [a, b] = [known.outer, outer];
    for (; a !== NO_STACK && b !== NO_STACK && a !== b; a = stacks.parent(a), b = stacks.parent(b)) {
      if (stacks.frame(a) === stacks.frame(b)) continue;
      const { routine } = this.sites.of(stacks.frame(a));
      if (!routine || routine !== this.sites.of(stacks.frame(b)).routine) return { ...known, disputed: true };
    }
    return a === NO_STACK && b !== NO_STACK ? offer : known;
  }

  private extend(trace: TraceId, { outer, ending, anchorNode }: OuterFrames): TraceId {
    const { stacks, traces } = this.capture;
    const nodes: StackId[] = [];
    for (let at = traces.user(trace); at !== NO_STACK; at = stacks.parent(at)) nodes.push(at);
    let stack = stacks.push(
      outer,
      stacks.frame(nodes.pop() as StackId),
      packStep(Step.Join, stacks.frameBytes(anchorNode)),
    );
    for (const node of nodes.reverse()) {
      stack = stacks.push(stack, stacks.frame(node), packStep(stacks.step(node), stacks.frameBytes(node)));
    }
    return traces.intern(
      kindOf(traces.event(trace), Method.Copy, ending, traces.thread(trace)),
      traces.innerId(trace),
      stack,
    );
  }
}
