import type { ParseContext } from "../form.ts";
import { ELISION, FENCE } from "../lines.ts";
import { isSentence } from "../paste/pasted-line.ts";
import { ELIDED, type PrintedFrame, pushFrame } from "../printed.ts";
import { BpftraceSamples, type Entry, type Stack } from "./bpftrace-samples.ts";
import { FrameLines } from "./frame-line.ts";

export const BANNER = /^\s*Attach(?:ing|ed) \d+ probes?/;
export const KEY_START = /^\s*(?:\^C)?(@\w*)\[(.*)$/;
export const KEY_END = /^(.*)\]:(?: +(.*))?$/;
const NOISE = /^\s*(?:\^C|@\w*:.*|\d\d:\d\d:\d\d)$/;
const BUCKET = /^\s*[[(][^|]{1,60}[\])] +(\d{1,15})(?: \||$)|^\|[@ ]*\|?$/;
const COUNT = /^(?:(\d{1,15})$|(?:\{ \.)?count (?:= )?(\d{1,15}))/;
/** What scripts most often print before a stack. */
const HEADING = /^\s*([^\s:]{1,15}) +(\d{1,7})$/;
const NAMED =
  /\S\+\d+(?: \([/[].*\)| \[\w+\]|@.*:\d+)?$|^\s*[0-9a-f]{1,16} (?:0x[0-9a-f]+|\[unknown\])(?: \([/[].*\))?$/;
const NAMELESS = /^\s*(?:0x[0-9a-f]{1,16}|[0-9a-f]{32,40}[ +](?:0x)?[0-9a-f]+|(?:[0-9a-f]+ )?\[inlined\] .*)$/;
const RAW = /^\s*[0-9a-f]{1,16}$/;
/** After so many lines that are no frames, a key that has not ended was cut off. */
const MOST_STRAY_LINES = 3;

export function isFrame(line: string): boolean {
  return NAMELESS.test(line) || (NAMED.test(line.slice(-4096)) && !isSentence(line.replace(/^\s*[0-9a-f]+ /, " ")));
}

/** Finds the stacks in bpftrace's lines, and the keys and values around them. */
export class BpftraceLines {
  private readonly frames = new FrameLines();
  private readonly samples: BpftraceSamples;
  private stack: Stack | undefined;
  /** The key that is being read, and the one whose value is: a histogram's buckets follow it. */
  private key: Entry | undefined;
  private valued: Entry | undefined;
  private strays: [text: string, number: number][] = [];

  constructor(private readonly context: ParseContext) {
    this.samples = new BpftraceSamples(context, this.frames);
  }

  add(text: string, number: number): void {
    const bucket = this.valued && BUCKET.exec(text);
    if (this.valued && bucket) this.valued.count += Number(bucket[1] ?? 0);
    else if (text === "") this.blank();
    else {
      this.endValue();
      if (!this.addToStack(text, number) && !this.addToKey(text, number)) this.other(text, number);
    }
  }

  finish(): void {
    this.endKey();
    this.endValue();
    this.samples.finish();
  }

  private blank(): void {
    if (!this.key) this.endStack();
  }

  private addToStack(text: string, number: number): boolean {
    const isRaw = RAW.test(text) && (this.key || this.stack || /^\s*(?=[0-9a-f]{6})[a-f]*\d/.test(text));
    const isName = this.key && /^\s+[^\s,\]]/.test(text) && !isSentence(text) && !KEY_END.test(text);
    const isGap = ELISION.test(text);
    if (isGap ? !this.stack && !this.key : !isRaw && !isName && !isFrame(text)) return false;
    this.stack ??= { line: number, frames: [] };
    if (isGap || this.strays.length > 0) this.gap(this.stack.frames);
    this.dropStrays();
    if (!isGap) pushFrame(this.stack.frames, this.frames.parse(isRaw ? `0x${text.trim()}` : text));
    return true;
  }

  private addToKey(text: string, number: number): boolean {
    const [, map, rest = text] = KEY_START.exec(text) ?? [];
    const end = KEY_END.exec(rest);
    if (map !== undefined) this.endKey();
    // An excerpt may start in the middle of a key.
    else if (!(this.key ?? this.stack) || !/^\s*[,\]]/.test(text)) return false;
    this.key ??= { map: map ?? "@", line: this.stack?.line ?? number, fields: [], stacks: [], count: 0 };
    this.endStack();
    this.key.fields.push(...(end ? end[1] : rest).split(",").map((field) => field.trim()));
    if (!end) return true;
    const count = COUNT.exec(end[2] ?? "");
    // A value that is no count, such as a string, says only that the stack was seen.
    this.key.count = count ? Number(count[1] ?? count[2]) : Number(end[2] !== undefined);
    [this.valued, this.key] = [this.key, undefined];
    return true;
  }

  private other(text: string, number: number): void {
    const heading = HEADING.exec(text);
    const isKnown = heading !== null || BANNER.test(text) || NOISE.test(text) || FENCE.test(text) || ELISION.test(text);
    if (!isKnown) this.strays.push([text, number]);
    if (this.key && !isKnown && this.strays.length <= MOST_STRAY_LINES) return;
    this.endKey();
    this.samples.heading(heading ? [heading[1], heading[2]] : []);
  }

  private gap(frames: PrintedFrame[]): void {
    if (frames.at(-1) !== ELIDED) pushFrame(frames, ELIDED);
  }

  private endStack(): void {
    if (this.stack && this.key) this.key.stacks.push(this.stack.frames);
    else if (this.stack) this.samples.printed(this.stack);
    this.stack = undefined;
    this.dropStrays();
  }

  /** Of a key that never ends, neither the rest nor the value is known. */
  private endKey(): void {
    if (this.key && this.stack) this.gap(this.stack.frames);
    this.endStack();
    if (this.key?.stacks.length) this.samples.entry({ ...this.key, count: 1 });
    this.key = undefined;
  }

  private endValue(): void {
    if (this.valued) this.samples.entry(this.valued);
    this.valued = undefined;
  }

  private dropStrays(): void {
    for (const [text, number] of this.strays.splice(0)) this.context.unread(text, number);
  }
}
