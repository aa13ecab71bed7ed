import { viewOf } from "../../../util/cursor.ts";
import type { Line } from "./classify.ts";
import { LineCache } from "./line-cache.ts";
import { timeHalves } from "./sample-line.ts";

type SampleStart = Line & { kind: "sample" };

const [SPACE, DOT, COLON, ZERO] = [32, 46, 58, 48];
const MAX_TIME_COLUMN = 96;
const MAX_KEY_BYTES = 1 << 14;
const WORTH_A_NATIVE_COPY = 64;
/** What is kept for a line is several times its bytes, and one-line samples seldom repeat across processes. */
const CACHE_BYTES = 3 << 20;
const MAX_EXACT_DIGITS = 15;

const isDigit = (byte: number): boolean => byte >= ZERO && byte < ZERO + 10;

/** The first lines of samples repeat but for their time and period, so those are read here and the rest is cached. */
export class HeadCache {
  private readonly cache = new LineCache<SampleStart>(CACHE_BYTES);
  /** The last line without its numbers. */
  private readonly key = Buffer.allocUnsafe(MAX_KEY_BYTES);
  private readonly keyView = viewOf(this.key);
  private keyLength = 0;
  private time = { timeLow: 0, timeHigh: 0 };
  private period = 1;

  /** Whether the line has a time such as `12.345678:`, and so can be looked up. */
  scan(bytes: Buffer, start: number, end: number): boolean {
    const last = Math.min(end - 8, start + MAX_TIME_COLUMN);
    let dot = start + 1;
    while (dot < last && !(bytes[dot] === DOT && isDigit(bytes[dot + 6]) && isDigit(bytes[dot - 1]))) dot++;
    if (dot >= last || end - start >= MAX_KEY_BYTES) return false;
    let first = dot - 1;
    while (first > start && isDigit(bytes[first - 1])) first--;
    const colon = digitsEnd(bytes, dot + 1, end);
    if (colon === end || bytes[colon] !== COLON || colon - dot < 7 || colon - dot > 10 || dot - first > 11)
      return false;
    this.time = timeHalves(numberAt(bytes, first, dot), numberAt(bytes, dot + 1, colon) * 10 ** (10 - (colon - dot)));
    const rest = this.readPeriod(bytes, colon + 1, end);
    const { key } = this;
    let length = 0;
    for (let at = start; at < first; at++) key[length++] = bytes[at];
    // No line holds a newline, so this marks the place of the numbers beyond doubt.
    key[length++] = 10;
    if (end - rest > WORTH_A_NATIVE_COPY) length += bytes.copy(key, length, rest, end);
    else for (let at = rest; at < end; at++) key[length++] = bytes[at];
    this.keyLength = length;
    return true;
  }

  /** The line that was scanned last, if one like it has been added. */
  find(): SampleStart | undefined {
    const known = this.cache.find(this.key, this.keyView, 0, this.keyLength);
    if (!known) return undefined;
    const { form, task, event, rest, certain } = known.head;
    const { timeLow, timeHigh } = this.time;
    const head = { form, task, timeLow, timeHigh, period: this.period, event, rest, certain };
    return { kind: "sample", head, sampled: known.sampled };
  }

  /** Keeps what the full parser made of the line that `find` missed, if it read the same numbers. */
  add(line: SampleStart): void {
    const { timeLow, timeHigh, period } = line.head;
    const isSame = timeLow === this.time.timeLow && timeHigh === this.time.timeHigh && period === this.period;
    if (isSame && (timeLow !== 0 || timeHigh !== 0)) this.cache.add(this.key, 0, this.keyLength, line);
  }

  /** Gives where the line goes on after the period, if it has one. */
  private readPeriod(bytes: Buffer, from: number, end: number): number {
    let first = from;
    while (first < end && bytes[first] === SPACE) first++;
    const after = digitsEnd(bytes, first, end);
    const isPadded = first > from && first - from <= 10;
    const hasPeriod =
      isPadded && after > first && after - first <= MAX_EXACT_DIGITS && after < end && bytes[after] === SPACE;
    this.period = hasPeriod ? numberAt(bytes, first, after) : 1;
    return hasPeriod ? after : from;
  }
}

function digitsEnd(bytes: Buffer, from: number, end: number): number {
  let at = from;
  while (at < end && isDigit(bytes[at])) at++;
  return at;
}

function numberAt(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + bytes[at] - ZERO;
  return value;
}
