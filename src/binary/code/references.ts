/** Who calls a function, and who holds its address: one pass over a binary's bytes, which decodes none of them. */

import { type Address, readAddress } from "../../util/address.ts";
import { viewOf } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { lazy } from "../../util/memo.ts";
import { holdsCode, isLoaded, type Section, SectionType } from "../formats/elf.ts";
import { learnOnce } from "../index/binary-index.ts";
import type { Code } from "./routine.ts";

/** Searching a larger binary would double the time of a short check. */
const MOST_CODE = 16 << 20;
const MOST_DATA = 64 << 20;
const BLOCK = 1 << 20;
/** Blocks overlap by this much, so that none cuts an instruction that the next does not hold whole. */
const OVERLAP = 16;
/** These name functions for the loader and for unwinders. The program makes no pointer from them, except by the GOT. */
const TABLES_OF_FUNCTIONS =
  /^\.(got|eh_frame|sframe|gcc_except_table|gopclntab|dynsym|dynstr|gnu\.|note|hash|relr|dynamic|(init|fini)_array)/;
const RELOCATED_TABLES = [".got", ".got.plt", ".init_array", ".fini_array"];
const BUCKETS = 1 << 12;

/** Places, each with the address that it names, chained by that address. A map would take longer to fill than it saves. */
interface MentionColumns {
  targets: Float64Array;
  places: Float64Array;
  earlier: Int32Array;
  latest: Int32Array;
}

interface Found {
  places: Address[];
  targets: Address[];
}

function add({ places, targets }: Found, place: Address, target: Address): void {
  places.push(place);
  targets.push(target);
}

function chained({ places, targets }: Found): MentionColumns {
  const earlier = new Int32Array(targets.length);
  const latest = new Int32Array(BUCKETS).fill(-1);
  for (let at = 0; at < targets.length; at++) {
    const bucket = bucketOf(targets[at]);
    earlier[at] = latest[bucket];
    latest[bucket] = at;
  }
  return { targets: new Float64Array(targets), places: new Float64Array(places), earlier, latest };
}

class Mentions {
  constructor(private readonly columns: MentionColumns) {}

  get targets(): Address[] {
    return Array.from(this.columns.targets, unboxed);
  }

  placesOf(target: Address): Address[] {
    const { targets, places, earlier, latest } = this.columns;
    const found = new Set<Address>();
    for (let at = latest[bucketOf(target)]; at >= 0; at = earlier[at]) {
      if (targets[at] === target) found.add(unboxed(places[at]));
    }
    return [...found];
  }
}

const bucketOf = (target: Address): number => (target >>> 4) & (BUCKETS - 1);
/** V8 boxes whatever comes from an array of doubles, and then each field that it is put in. */
const unboxed = (address: Address): Address => ((address | 0) === address ? address | 0 : address);

/** Bytes that only look like a reference are listed too, so an answer errs on the side of more. */
class References {
  /** False for a binary that is too large or has no sections. Then nothing is listed. */
  readonly isComplete: boolean;
  private readonly text: Section[];
  private readonly data: Section[];

  constructor(private readonly code: Code) {
    const loaded = code.elf.sections.filter((section) => isLoaded(section) && section.type !== SectionType.NoBits);
    const text = loaded.filter(holdsCode);
    const data = loaded.filter((section) => !holdsCode(section) && !TABLES_OF_FUNCTIONS.test(section.name));
    const bytesOf = (sections: Section[]): number => sections.reduce((sum, { size }) => sum + Math.abs(size), 0);
    this.isComplete = text.length > 0 && bytesOf(text) <= MOST_CODE && bytesOf(data) <= MOST_DATA;
    this.text = this.isComplete ? text : [];
    this.data = this.isComplete ? data : [];
  }

  /** Calls and jumps to an address, or through a slot of the GOT. Short jumps are left out. */
  get transfers(): Mentions {
    return this.inCode().transfers;
  }

  /** Instructions that take an address in the code. */
  get takes(): Mentions {
    return this.inCode().takes;
  }

  /** Words of data that hold one once the file is loaded. */
  readonly stored = lazy(() => new Mentions(this.learn("addresses in data", () => this.searchData())));

  private readonly bounds = lazy((): [low: Address, high: Address] => [
    this.text.reduce((low, { address }) => Math.min(low, address), Infinity),
    this.text.reduce((high, { address, size }) => Math.max(high, address + size), 0),
  ]);

  private readonly inCode = lazy((): { transfers: Mentions; takes: Mentions } => {
    const [transfers, takes] = this.learn("references in code", () => this.searchCode());
    return { transfers: new Mentions(transfers), takes: new Mentions(takes) };
  });

  private learn<T>(part: string, search: () => T): T {
    return this.isComplete ? learnOnce(this.code.elf, part, search) : search();
  }

  private searchData(): MentionColumns {
    const found: Found = { places: [], targets: [] };
    for (const section of this.data) unlessDamaged(() => this.readData(section, found));
    return chained(found);
  }

  private searchCode(): MentionColumns[] {
    const { arch, got } = this.code;
    const transfers: Found = { places: [], targets: [] };
    const takes: Found = { places: [], targets: [] };
    const [low, high] = this.bounds();
    const note = (place: Address, target: Address, isTaken: boolean): void => {
      const mentions = isTaken ? takes : transfers;
      if (target >= low && target < high) add(mentions, place, target);
      else if (got.contains(target)) {
        const value = got.slot(target);
        add(mentions, place, value?.kind === "address" ? value.address : target);
      }
    };
    for (const { address, size } of this.text) {
      for (let at = 0; at < size; at += BLOCK) {
        arch.listReferences(this.code.range(address + at, Math.min(BLOCK + OVERLAP, size - at)), high, note);
      }
    }
    return [transfers, takes].map(chained);
  }

  private readData({ type, address, offset, size }: Section, into: Found): void {
    const { elf } = this.code;
    const { wordSize } = elf;
    const [low, high] = this.bounds();
    const tables = RELOCATED_TABLES.flatMap((name) => elf.section(name) ?? []);
    const view = viewOf(elf.bytes(offset, size));
    const wordAt = (at: number): Address => (wordSize === 8 ? readAddress(view, at) : view.getUint32(at, true));
    // A relocation with an addend is a place, a type, and the value for that place.
    const stride = type === SectionType.Rela ? 3 * wordSize : wordSize;
    for (let at = -address & (wordSize - 1); at + stride <= size; at += stride) {
      const value = wordAt(at + stride - wordSize);
      if (value < low || value >= high) continue;
      const place = type === SectionType.Rela ? wordAt(at) : address + at;
      if (!tables.some(({ address, size }) => place >= address && place < address + size)) add(into, place, value);
    }
  }
}

const known = new WeakMap<Code, References>();

export function referencesIn(code: Code): References {
  if (!known.has(code)) known.set(code, new References(code));
  return known.get(code) as References;
}
