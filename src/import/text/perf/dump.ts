/** `perf script -D` and `perf report -D`, which list each record with the chain that the kernel wrote. */

import { hexOfHalves } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { ChainMarker, CpuMode } from "../../records.ts";
import { ELIDED, hexHalves, type PrintedFrame, printedFrame, type Task } from "../printed.ts";
import { timeHalves } from "./sample-line.ts";

const RECORD = /^\s*(?:(-?\d{1,10}) )??(?:(\d{1,20}) )?(?:0x[0-9a-f]+|0) \[0x[0-9a-f]+\]: PERF_RECORD_(.*)$/;
const SAMPLE = /^SAMPLE\(IP, (\w+)\): (-?\d{1,10})\/(-?\d{1,10}): (?:0x)?([0-9a-f]{1,16}) period: (\d{1,20})\b/;
const CHAIN_START = /^\s*\.\.\. (?:FP )?chain: nr:(\d+)/;
const ENTRY = /^\s*\.{5} +(\d+): ([0-9a-f]{16})(?: \(PERF_CONTEXT_\w+\))?$/;
const DEFERRED = /^CALLCHAIN_DEFERRED\(.*: 0x([0-9a-f]+)$/;
const THREAD = /^\s*\.\.\. thread: (.*):-?\d+$/;
const DETAIL = /^\s*(?:\.+(?: |$)|: unhandled!$|(?:0x[0-9a-f]+|0)(?:@.*)? \[0x[0-9a-f]+\]: event: \d+$)/;
const STATISTICS = /^\s*(?:\S+ stats:|\w+ events: +\d+.*)$/;

const CONTEXTS: Record<number, "user" | "deferred"> = {
  [ChainMarker.User]: "user",
  [ChainMarker.GuestUser]: "user",
  [ChainMarker.UserDeferred]: "deferred",
};

export type DumpLine =
  | { kind: "record"; text: string; cpu: number; time: string }
  | { kind: "entry"; index: number; frame: PrintedFrame }
  | { kind: "detail"; text: string };

export function parseDumpLine(line: string): DumpLine | undefined {
  const entry = ENTRY.exec(line);
  if (entry)
    return { kind: "entry", index: Number(entry[1]), frame: printedFrame({ ...hexHalves(entry[2]), raw: true }) };
  if (DETAIL.test(line) || STATISTICS.test(line)) return { kind: "detail", text: line };
  const record = RECORD.exec(line);
  return record ? { kind: "record", text: record[3], cpu: Number(record[1] ?? -1), time: record[2] ?? "0" } : undefined;
}

/** The hex listing of a record's bytes is most of a dump, so it is known without decoding: `.  0a40:`. */
export function isHexListing(bytes: Buffer, start: number, end: number): boolean {
  return end - start > 8 && bytes[start] === 0x2e && bytes[start + 2] === 0x20 && bytes[start + 7] === 0x3a;
}

/** One sample record of a dump, gathered from its lines. */
export class DumpedSample {
  readonly task: Task;
  readonly time: { timeLow: number; timeHigh: number };
  readonly period: number;
  hasChain = false;
  /** With a stack copy, the user's frames are only in what perf unwound and printed after the record. */
  hasStackCopy = false;
  /** What a later record will repeat, with the user's part of the chain. */
  cookie: string | undefined;
  private readonly sampled: PrintedFrame;
  private readonly chain: PrintedFrame[] = [];
  private context: "none" | "kernel" | "user" | "deferred" = "none";
  private stated = 0;
  private nextIndex = 0;

  private constructor([, misc, pid, tid, ip, period]: string[], cpu: number, time: string) {
    this.task = { comm: undefined, pid: Number(pid), tid: Number(tid), cpu };
    this.time = timeHalves(Number(time.slice(0, -9)), Number(time.slice(-9)));
    this.period = Number(period);
    this.sampled = printedFrame({ ...hexHalves(ip), raw: true, kernel: (Number(misc) & 7) === CpuMode.Kernel });
  }

  static of(record: DumpLine & { kind: "record" }): DumpedSample | undefined {
    const fields = SAMPLE.exec(record.text);
    return fields ? new DumpedSample(fields, record.cpu, record.time) : undefined;
  }

  /** Goes on with the entries of the record that has the user's part. */
  resume(): void {
    [this.context, this.nextIndex, this.stated, this.cookie] = ["user", 0, 0, undefined];
  }

  elide(): void {
    this.chain.push(ELIDED);
  }

  detail(text: string): void {
    const start = CHAIN_START.exec(text);
    if (start) [this.hasChain, this.stated] = [true, Number(start[1])];
    this.task.comm = THREAD.exec(text)?.[1] ?? this.task.comm;
    this.hasStackCopy ||= text.includes("... ustack: ");
  }

  entry(index: number, frame: PrintedFrame): void {
    // The entries of a branch stack look the same, and count from 0 again.
    if (index < this.nextIndex) return;
    if (index > this.nextIndex) this.chain.push(ELIDED);
    this.nextIndex = index + 1;
    this.hasChain = true;
    // The user's part comes last, so a marker inside it is junk and stays in the chain.
    if (frame.high === -1 && frame.low < 0 && frame.low >= ChainMarker.Lowest && this.context !== "user") {
      this.context = CONTEXTS[frame.low] ?? "kernel";
    } else if (this.context === "deferred") this.cookie = hexOfHalves(frame.low, frame.high);
    else this.chain.push(this.context === "kernel" ? printedFrame({ ...frame, kernel: true }) : frame);
  }

  /** The printed frames have names, but perf cuts them short, and drops all of them at a false marker. */
  bestFrames(printed: PrintedFrame[]): PrintedFrame[] {
    if (this.nextIndex < this.stated) this.elide();
    if (printed.length > 0 && (this.hasStackCopy || printed.length >= this.chain.length)) return printed;
    return this.chain.length > 0 ? this.chain : [this.sampled];
  }
}

/** Dumped samples whose user chains are deferred to a later record. */
export class WaitingDumps {
  /** Those that the last record answered. Its entries are theirs, and perf script prints them after it. */
  readonly answered: DumpedSample[] = [];
  private readonly byCookie = new Map<string | undefined, DumpedSample[]>();

  add(dumped: DumpedSample, cookie: string): void {
    remember(this.byCookie, cookie, () => []).push(dumped);
  }

  answer(record: string): void {
    this.release(DEFERRED.exec(record)?.[1]);
  }

  giveUp(): void {
    for (const cookie of this.byCookie.keys()) for (const dumped of this.release(cookie)) dumped.elide();
  }

  private release(cookie: string | undefined): DumpedSample[] {
    const samples = this.byCookie.get(cookie) ?? [];
    this.byCookie.delete(cookie);
    for (const dumped of samples) {
      dumped.resume();
      this.answered.push(dumped);
    }
    return samples;
  }
}
