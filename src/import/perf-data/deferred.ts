/** Newer kernels can end a sample's chain with a cookie, and send the user part in a later record that repeats it. */
import { viewOf } from "../../util/cursor.ts";
import { ChainMarker } from "../records.ts";
import type { PerfEvent } from "./event.ts";
import { bytesAt, readUnsigned } from "./format.ts";
import { Sample } from "./sample.ts";

const MAX_HELD_BYTES = 24 << 20;
const OVERHEAD_PER_SAMPLE = 256;

interface Waiting {
  cookie: bigint;
  tid: number;
  samples: { event: PerfEvent; record: Uint8Array; chainAt: number; chainEnd: number }[];
}

function isMarker(view: DataView, at: number, marker: number): boolean {
  return view.getInt32(at, true) === marker && view.getInt32(at + 4, true) === -1;
}

export function awaitsUserChain(event: PerfEvent, sample: Sample): boolean {
  // BPF took that chain, and the record's own is of no interest.
  if (event.hasSampleInRaw) return false;
  return sample.chainLength > 1 && sample.view.getInt32(sample.chainEnd - 12, true) === -1 && endsWithCookie(sample);
}

function endsWithCookie({ view, chainAt, chainEnd }: Sample): boolean {
  if (!isMarker(view, chainEnd - 16, ChainMarker.UserDeferred)) return false;
  // Inside a user chain the same value is junk that the walk picked up.
  for (let at = chainAt; at < chainEnd - 16; at += 8) if (isMarker(view, at, ChainMarker.User)) return false;
  return true;
}

export class DeferredChains {
  /** Samples that went out without their user chain. Theirs ends with the `UserDeferred` marker. */
  unanswered = 0;
  private readonly byCookie = new Map<bigint, Waiting>();
  private readonly byThread = new Map<number, Waiting>();
  private heldBytes = 0;
  private readonly spliced = new Sample();

  constructor(private readonly deliver: (sample: Sample) => void) {}

  get holdsSamples(): boolean {
    return this.heldBytes > 0;
  }

  hold(event: PerfEvent, { view, start, end, chainAt, chainEnd, tid }: Sample): void {
    const cookie = view.getBigUint64(chainEnd - 8, true);
    let waiting = this.byCookie.get(cookie);
    if (!waiting) {
      this.giveUpOnThread(tid);
      waiting = { cookie, tid, samples: [] };
      this.byCookie.set(cookie, waiting);
      if (tid !== -1) this.byThread.set(tid, waiting);
    }
    const record = bytesAt(view, start, end - start).slice();
    waiting.samples.push({ event, record, chainAt: chainAt - start, chainEnd: chainEnd - start });
    this.heldBytes += record.length + OVERHEAD_PER_SAMPLE;
    if (this.heldBytes > MAX_HELD_BYTES) this.giveUpDownTo(MAX_HELD_BYTES / 2);
  }

  /** Takes the later record: a cookie, a count and the addresses. False if it is damaged. */
  answer(record: Uint8Array): boolean {
    const view = viewOf(record);
    const end = 24 + 8 * readUnsigned(view, 16);
    if (end > record.length) return false;
    const waiting = this.byCookie.get(view.getBigUint64(8, true));
    if (waiting) this.release(waiting, record.subarray(24, end));
    return true;
  }

  /** For when a thread exits, execs or enters the kernel anew: no answer can still describe its old stack. */
  giveUpOnThread(tid: number): void {
    const waiting = this.byThread.get(tid);
    if (waiting) this.release(waiting, undefined);
  }

  /** Lets the oldest samples go. */
  giveUpDownTo(bytes: number): void {
    for (const waiting of this.byCookie.values()) {
      if (this.heldBytes <= bytes) return;
      this.release(waiting, undefined);
    }
  }

  private release(waiting: Waiting, userChain: Uint8Array | undefined): void {
    this.byCookie.delete(waiting.cookie);
    this.byThread.delete(waiting.tid);
    if (!userChain) this.unanswered += waiting.samples.length;
    const added = userChain ?? new Uint8Array();
    for (const { event, record, chainAt, chainEnd } of waiting.samples) {
      const whole = Buffer.concat([record.subarray(0, chainEnd - 8), added, record.subarray(chainEnd)]);
      whole.writeUInt32LE((chainEnd - 8 - chainAt + added.length) / 8, chainAt - 8);
      if (userChain) whole.writeInt32LE(ChainMarker.User, chainEnd - 16);
      this.spliced.parse(event, viewOf(whole), 0, whole.length);
      this.deliver(this.spliced);
      this.heldBytes -= record.length + OVERHEAD_PER_SAMPLE;
    }
  }
}
