/** What all the readings of a process have shown: its code, which function calls which, and the latest frames. */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { PythonCode } from "./code-objects.ts";
import { Lifetimes } from "./lifetimes.ts";
import type { PythonReading } from "./reader.ts";

/** A frame, and its callers within one call of the evaluator. */
export interface Call {
  address: Address;
  code: PythonCode;
  /** Undefined if it is not known where in the function it was. */
  offset: number | undefined;
  caller: Call | undefined;
  /** If it was read: its neighbours then. */
  outer?: PythonCode;
  inner?: PythonCode;
  /** Readings have shown other callers too, and nothing tells which the sample had. */
  isInDoubt?: boolean;
}

/** The functions that run in the next evaluators out and in. */
export interface Neighbours {
  outer: PythonCode | undefined;
  inner: PythonCode | undefined;
}

export interface Sighting {
  call: Call;
  /** The number of the reading. */
  at: number;
  /** Late readings come in bursts, and so say nothing of how long a call lasts. */
  isPrompt: boolean;
  /** A hash of the functions that called it. */
  callers: number;
  /** The same, whatever the depth of a recursion among them. That changes no function's time or caller. */
  distinctCallers: number;
}

export interface CallSite {
  code: PythonCode;
  offset: number;
}

/** The latest sighting of a function at one place. */
interface Latest extends Sighting {
  count: number;
  /** The last few, oldest first, for each pair of neighbours. */
  byNeighbours: Map<number, Sighting[]>;
}

const BUCKET_BYTES = 1024;
const MAX_PLACES = 50_000;
/** In readings. */
const LATELY = 100;
const KEPT_SIGHTINGS = 32;
const NONE: PythonCode[] = [];

export class History {
  /** Over the time that a prompt reading takes. */
  readonly moments = new Lifetimes(4, 0.04);
  /** From one reading of a thread to the next. */
  readonly intervals = new Lifetimes(1, 0.1);
  private readonly codes: PythonCode[] = [];
  private readonly byBucket = new Map<number, PythonCode[]>();
  private readonly indexed = new Set<PythonCode>();
  private readonly sites = new Map<PythonCode, CallSite[]>();
  private readonly entries = new Set<PythonCode>();
  /** By a frame's address, and for frames on the heap also by their evaluator's mark. */
  private readonly latest = new Map<Address, Map<PythonCode, Latest>>();
  private freed: number[] = [];
  private now = 0;

  /** Which function calls which holds at any time, so it is learnt as early as possible. */
  learn({ codes, evaluations, secondLook }: PythonReading): void {
    for (const code of codes) this.codes[code.id] = code;
    for (const [at, id] of secondLook.ids.entries()) this.moments.count(this.codes[id], at >= secondLook.unchanged);
    for (const { frames } of evaluations) {
      // Whoever makes a generator need not be the one who runs it.
      const end =
        frames.length - (frames[frames.length - 1] < this.codes[frames[frames.length - 2]].bodyOffset ? 3 : 0);
      if (end > 0) this.entries.add(this.codes[frames[1]]);
      for (let at = 3; at < end; at += 3) {
        const [code, offset] = [this.codes[frames[at - 2]], frames[at - 1]];
        const sites = remember(this.sites, this.codes[frames[at + 1]], (): CallSite[] => []);
        if (!sites.some((site) => site.code === code && site.offset === offset)) sites.push({ code, offset });
      }
    }
    // Code that took another's memory has to wait for its turn, since earlier samples are yet to be placed.
    for (const code of codes) if (this.rivalsOf(code).length === 0) this.index(code);
  }

  /** Gives the top frame of each evaluation, by its mark. */
  advance({ codes, freed, evaluations }: PythonReading, isPrompt: boolean): Map<Address, Call> {
    const tops = new Map<Address, Call>();
    this.now++;
    for (const { id } of codes) this.index(this.codes[id]);
    // A reading late, since its own sample came before the code was freed.
    for (const id of this.freed) this.unindex(this.codes[id]);
    this.freed = freed;
    if (this.latest.size > MAX_PLACES) this.latest.clear();
    for (const [index, { mark, frames }] of evaluations.entries()) {
      const outer = this.codes[evaluations[index + 1]?.frames.at(-2) ?? -1];
      const inner = this.codes[evaluations[index - 1]?.frames.at(-2) ?? -1];
      let call: Call | undefined;
      const met = new Set<PythonCode>();
      for (let at = 0, callers = 0, distinct = 0; at < frames.length; at += 3) {
        const neighbours = { outer, inner: at === frames.length - 3 ? inner : undefined };
        const code = this.codes[frames[at + 1]];
        call = { address: frames[at], code, offset: frames[at + 2], caller: call, ...neighbours };
        this.index(call.code);
        if (!met.has(code)) distinct = hashWith(distinct, code);
        met.add(code);
        const sighting = {
          call,
          at: this.now,
          isPrompt,
          callers,
          distinctCallers: hashWith(distinct, call.caller?.code ?? code),
        };
        this.note(call.address, sighting);
        if (code.frameBytes === 0 && frames[at + 2] >= code.bodyOffset) this.note(mark, sighting);
        callers = hashWith(callers, code);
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
  lastSeen(code: PythonCode, place: Address): { call: Call; age: number } | undefined {
    const seen = this.latest.get(place)?.get(code);
    return seen && { call: seen.call, age: this.ageOf(seen) };
  }

  /** The last few at such a place, oldest first: between the same neighbours, if it has been seen so. */
  sightingsOf(code: PythonCode, place: Address, neighbours: Neighbours): Sighting[] {
    const byNeighbours = this.latest.get(place)?.get(code)?.byNeighbours;
    const alike = byNeighbours?.get(keyOf(neighbours));
    if (alike || !byNeighbours) return alike ?? [];
    const all = [...byNeighbours.values()].flat().sort((a, b) => a.at - b.at);
    const under = all.filter(({ call }) => call.outer === neighbours.outer);
    // A thread's outermost evaluator has other callers than any further in.
    const others = all.filter(({ call }) => call.outer || !neighbours.outer);
    return (under.length > 0 ? under : others).slice(-KEPT_SIGHTINGS);
  }

  ageOf({ at }: Sighting): number {
    return this.now - at;
  }

  /** The functions that have had an address lately. */
  latelyAt(address: Address): Latest[] {
    return [...(this.latest.get(address)?.values() ?? [])].filter(({ at }) => this.now - at < LATELY);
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

  private note(place: Address, sighting: Sighting): void {
    const seen = remember(this.latest, place, () => new Map<PythonCode, Latest>());
    const latest = remember(
      seen,
      sighting.call.code,
      (): Latest => ({ ...sighting, count: 0, byNeighbours: new Map() }),
    );
    Object.assign(latest, sighting).count++;
    const alike = remember(latest.byNeighbours, keyOf(sighting.call), (): Sighting[] => []);
    if (alike.push(sighting) > KEPT_SIGHTINGS) alike.shift();
  }

  /** It takes the place of the code that had its memory before. */
  private index(code: PythonCode): void {
    if (this.indexed.has(code)) return;
    for (const rival of this.rivalsOf(code)) this.unindex(rival);
    this.indexed.add(code);
    for (const bucket of bucketsOf(code))
      this.byBucket.set(bucket, [code, ...(this.byBucket.get(bucket) ?? []).slice(0, BUCKET_BYTES)]);
  }

  private unindex(code: PythonCode): void {
    this.indexed.delete(code);
    for (const bucket of bucketsOf(code))
      this.byBucket.set(bucket, this.byBucket.get(bucket)?.filter((other) => other !== code) ?? []);
  }

  private rivalsOf(code: PythonCode): PythonCode[] {
    const overlaps = ({ start, end, minor }: PythonCode): boolean =>
      end >= code.start && start <= code.end && !(minor === 10 && start === code.start && end === code.end);
    return bucketsOf(code).flatMap((bucket) => this.byBucket.get(bucket)?.filter(overlaps) ?? []);
  }
}

function hashWith(hash: number, { id }: PythonCode): number {
  return (Math.imul(hash, 1_000_003) + id + 1) | 0;
}

function keyOf({ outer, inner }: Partial<Neighbours>): number {
  return ((outer?.id ?? -1) + 1) * 2 ** 26 + (inner?.id ?? -1) + 1;
}

function bucketsOf({ start, end }: PythonCode): number[] {
  const [first, last] = [start, end].map((address) => Math.floor(address / BUCKET_BYTES));
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
