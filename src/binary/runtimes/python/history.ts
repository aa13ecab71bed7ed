/** What all the readings of a process have shown: its code, which function calls which, and the latest frames. */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { PythonCode } from "./code-objects.ts";
import type { PythonReading } from "./reader.ts";

/** A frame, and its callers within one call of the evaluator. */
export interface Call {
  address: Address;
  code: PythonCode;
  /** Undefined if it is not known where in the function it was. */
  offset: number | undefined;
  caller: Call | undefined;
  /** If it was read: the function that ran in the next evaluator out. */
  outer?: PythonCode;
}

export interface CallSite {
  code: PythonCode;
  offset: number;
}

interface Sighting {
  call: Call;
  /** The number of the reading. */
  at: number;
  count: number;
  /** The latest, by the function that ran in the next evaluator out. */
  byOuter: Map<PythonCode | undefined, Call>;
}

const BUCKET_BYTES = 1024;
const MAX_PLACES = 50_000;
/** In readings. */
const LATELY = 100;
const NONE: PythonCode[] = [];

export class History {
  private readonly codes: PythonCode[] = [];
  private readonly byBucket = new Map<number, PythonCode[]>();
  private readonly indexed = new Set<PythonCode>();
  private readonly sites = new Map<PythonCode, CallSite[]>();
  private readonly entries = new Set<PythonCode>();
  /** By a frame's address, and for frames on the heap also by their evaluator's mark. */
  private readonly latest = new Map<Address, Map<PythonCode, Sighting>>();
  private now = 0;

  /** Which function calls which holds at any time, so it is learnt as early as possible. */
  learn({ codes, evaluations }: PythonReading): void {
    for (const code of codes) this.codes[code.id] = code;
    for (const { frames } of evaluations) {
      this.entries.add(this.codes[frames[1]]);
      for (let at = 3; at < frames.length; at += 3) {
        const [code, offset] = [this.codes[frames[at - 2]], frames[at - 1]];
        const sites = remember(this.sites, this.codes[frames[at + 1]], (): CallSite[] => []);
        if (!sites.some((site) => site.code === code && site.offset === offset)) sites.push({ code, offset });
      }
    }
    // Code that took another's memory has to wait for its turn, since earlier samples are yet to be placed.
    for (const code of codes) if (this.rivalsOf(code).length === 0) this.index(code);
  }

  /** Gives the top frame of each evaluation, by its mark. */
  advance({ codes, evaluations }: PythonReading): Map<Address, Call> {
    const tops = new Map<Address, Call>();
    this.now++;
    for (const { id } of codes) this.index(this.codes[id]);
    if (this.latest.size > MAX_PLACES) this.latest.clear();
    for (const [index, { mark, frames }] of evaluations.entries()) {
      const outer = this.codes[evaluations[index + 1]?.frames.at(-2) ?? -1];
      let call: Call | undefined;
      for (let at = 0; at < frames.length; at += 3) {
        call = { address: frames[at], code: this.codes[frames[at + 1]], offset: frames[at + 2], caller: call, outer };
        this.index(call.code);
        this.note(call.address, call);
        if (call.code.frameBytes === 0) this.note(mark, call);
      }
      if (call) tops.set(mark, call);
    }
    return tops;
  }

  /** The code that an instruction pointer is in, or just past. In 3.10, functions may share their bytecode. */
  codesAt(pointer: Address): PythonCode[] {
    const codes = pointer % 2 === 0 ? this.byBucket.get(Math.floor(pointer / BUCKET_BYTES)) : undefined;
    return codes?.filter(({ start, end }) => pointer >= start && pointer <= end) ?? NONE;
  }

  /** How a function was last seen at a frame's address, or a generator at an evaluator's mark, and how many readings ago. */
  lastSeen(code: PythonCode, place: Address, outer?: PythonCode): { call: Call; age: number } | undefined {
    const seen = this.latest.get(place)?.get(code);
    return seen && { call: (outer && seen.byOuter.get(outer)) || seen.call, age: this.now - seen.at };
  }

  /** The function that has had an address to itself lately, and has been seen there more than once. */
  onlyOneAt(address: Address): Call | undefined {
    const lately = [...(this.latest.get(address)?.values() ?? [])].filter(({ at }) => this.now - at < LATELY);
    return lately.length === 1 && lately[0].count > 1 ? lately[0].call : undefined;
  }

  framesAt(address: Address): Call[] {
    return Array.from(this.latest.get(address)?.values() ?? [], ({ call }) => call);
  }

  hasSeen(code: PythonCode): boolean {
    return this.entries.has(code) || this.sites.has(code);
  }

  hadFrameAt(address: Address): boolean {
    return this.latest.has(address);
  }

  callersOf(code: PythonCode): readonly CallSite[] {
    return this.sites.get(code) ?? [];
  }

  /** Whether native code has been seen to call it. */
  isEntry(code: PythonCode): boolean {
    return this.entries.has(code);
  }

  private note(place: Address, call: Call): void {
    const seen = remember(this.latest, place, () => new Map<PythonCode, Sighting>());
    const { count = 0, byOuter = new Map() } = seen.get(call.code) ?? {};
    seen.set(call.code, { call, at: this.now, count: count + 1, byOuter: byOuter.set(call.outer, call) });
  }

  /** It takes the place of the code that had its memory before. */
  private index(code: PythonCode): void {
    if (this.indexed.has(code)) return;
    for (const rival of this.rivalsOf(code)) {
      this.indexed.delete(rival);
      for (const bucket of bucketsOf(rival))
        this.byBucket.set(bucket, this.byBucket.get(bucket)?.filter((other) => other !== rival) ?? []);
    }
    this.indexed.add(code);
    for (const bucket of bucketsOf(code))
      this.byBucket.set(bucket, [code, ...(this.byBucket.get(bucket) ?? []).slice(0, BUCKET_BYTES)]);
  }

  private rivalsOf(code: PythonCode): PythonCode[] {
    const overlaps = ({ start, end, minor }: PythonCode): boolean =>
      end >= code.start && start <= code.end && !(minor === 10 && start === code.start && end === code.end);
    return bucketsOf(code).flatMap((bucket) => this.byBucket.get(bucket)?.filter(overlaps) ?? []);
  }
}

function bucketsOf({ start, end }: PythonCode): number[] {
  const [first, last] = [start, end].map((address) => Math.floor(address / BUCKET_BYTES));
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
