import type { FrameId } from "../../binary/frames.ts";
import type { Capture } from "./capture.ts";
import { type PendingStack, PendingStacks } from "./pending-stacks.ts";
import { RecentChains } from "./recent-chains.ts";
import { emptyRow, type SampleRow } from "./sample-log.ts";
import type { SegmentListId } from "./segments.ts";
import { Key } from "./traces.ts";

const SAMPLES = 128;

/**
 * Adds samples to a profile many at a time. Its tables outgrow the processor's cache, and the processor can wait for ten
 * reads from memory as quickly as for one, provided that they come close together.
 */
export class SampleBatch {
  private readonly rows = Array.from({ length: SAMPLES }, emptyRow);
  /** The next sample, to be filled in apart from its trace. */
  row: SampleRow = this.rows[0];
  private readonly keys = new Int32Array(Key.Size * SAMPLES);
  private readonly traces = new Int32Array(SAMPLES);
  private count = 0;
  /** Each sample may add one. */
  readonly pending: PendingStacks;
  readonly recent = new RecentChains();

  constructor(private readonly capture: Capture) {
    this.pending = new PendingStacks(capture.stacks, SAMPLES);
  }

  /** Takes `row`, with the parts of its trace. */
  add(kind: number, inner: SegmentListId, callers: PendingStack, leaf: FrameId, step: number): void {
    const { keys } = this;
    const at = Key.Size * this.count++;
    keys[at + Key.Kind] = kind;
    keys[at + Key.Inner] = inner;
    keys[at + Key.Callers] = callers;
    keys[at + Key.Leaf] = leaf;
    keys[at + Key.Step] = step;
    if (this.count === SAMPLES) this.flush();
    this.row = this.rows[this.count];
  }

  flush(): void {
    const { capture, pending, keys, traces, rows, count } = this;
    pending.internAll();
    this.recent.settle(pending);
    for (let at = Key.Callers; at < Key.Size * count; at += Key.Size) keys[at] = pending.idOf(keys[at]);
    capture.traces.internAll(keys, count, traces);
    capture.addSamples(rows, traces, count);
    this.count = 0;
  }
}
