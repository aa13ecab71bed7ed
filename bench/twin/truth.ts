import { statSync } from "node:fs";
import { join } from "node:path";
import { type PerfFile, type RawRecord, RECORD, readU64, recordsOf, timeOf } from "../perf-data/file.ts";
import { benchFile, run } from "../tools.ts";
import { type AddressSpace, type FunctionId, functionsAt, NOWHERE, withMapping } from "./address-space.ts";
import { type DoubleSample, sampleParser, userAddresses } from "./sample.ts";

const MISC_COMM_EXEC = 1 << 13;
const PROT_EXEC = 4;
/** The registers that perf records on x86, in its order. */
const PERF_REGISTERS = "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split(" ");
/** DWARF's numbering, by word size. */
const DWARF_REGISTERS: Record<number, string[]> = {
  4: "ax cx dx bx sp bp si di ip".split(" "),
  8: "ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15 ip".split(" "),
};
/** A root, the start-up code that it calls, and the program's own function. */
const SHORTEST_STACK = 3;

export interface KnownSample {
  key: string;
  space: AddressSpace;
  /** The kernel's frame-pointer walk, leaf first. */
  recorded: FunctionId[];
  truth: FunctionId[];
}

interface PendingSample {
  key: string;
  addresses: number[];
  /** A line for libdw-unwind.c. */
  request: string;
}

type Moment = { time: bigint; pid: number } & ({ sample: PendingSample } | { change: RawRecord });

export const sampleKey = (tid: number, timeNs: bigint | string): string => `${tid}@${timeNs}`;

/** The samples that libdw can unwind to a root with unwind tables alone. */
export function knownSamples(source: PerfFile, folder: string): { samples: number; known: KnownSample[] } {
  const unwinder = join(folder, "libdw-unwind");
  run(["gcc", "-O2", benchFile("twin/libdw-unwind.c"), "-ldw", "-o", unwinder]);
  const moments = [...momentsOf(source)].sort((a, b) => Number(a.time - b.time));
  const known = [...byAddressSpace(moments)].flatMap(([space, samples]) => {
    const modules = space.flatMap(({ bias, path }) => [bias.toString(16), path]);
    const input = samples.map(({ request }) => request).join("\n");
    const lines = run([unwinder, source.path, ...modules], { input }).split("\n");
    return samples.map(({ key, addresses }, i) => {
      const unwound = lines[i].split(" ").map((hex) => Number.parseInt(hex, 16));
      return { key, space, recorded: functionsAt(space, addresses), truth: functionsAt(space, unwound) };
    });
  });
  return {
    samples: moments.filter((moment) => "sample" in moment).length,
    // Where it has no table, libdw falls back on frame pointers, which is a guess.
    known: known.filter(({ truth }) => truth.length >= SHORTEST_STACK && !truth.includes(NOWHERE)),
  };
}

function* momentsOf(source: PerfFile): Generator<Moment> {
  const parse = sampleParser(source);
  for (const record of recordsOf(source)) {
    const { type, bytes } = record;
    if (type === RECORD.sample) {
      const [time, parsed] = [timeOf(record), parse(bytes)];
      const key = sampleKey(bytes.readInt32LE(20), time);
      const sample = { key, addresses: userAddresses(parsed), request: unwindRequest(record, parsed) };
      yield { time, pid: bytes.readInt32LE(16), sample };
    } else if (type === RECORD.comm || type === RECORD.fork || type === RECORD.mmap2) {
      yield { time: timeOf(record), pid: bytes.readInt32LE(8), change: { ...record, bytes: Buffer.from(bytes) } };
    }
  }
}

function unwindRequest({ position, bytes }: RawRecord, { wordSize, registers, stack, filled }: DoubleSample): string {
  if (wordSize === 0) return "";
  const values = DWARF_REGISTERS[wordSize].map((name) =>
    registers.readBigUInt64LE(8 + 8 * PERF_REGISTERS.indexOf(name)),
  );
  const stackPosition = position + stack.byteOffset - bytes.byteOffset;
  return [wordSize, stackPosition, filled, ...values].map((value) => value.toString(16)).join(" ");
}

function byAddressSpace(moments: Moment[]): Map<AddressSpace, PendingSample[]> {
  const spaces = new Map<number, AddressSpace>();
  const groups = new Map<AddressSpace, PendingSample[]>();
  for (const moment of moments) {
    const space = spaces.get(moment.pid) ?? [];
    if ("change" in moment) {
      spaces.set(moment.pid, changed(space, moment.change, spaces));
    } else if (space.length > 0 && moment.sample.request) {
      if (!groups.has(space)) groups.set(space, []);
      groups.get(space)?.push(moment.sample);
    }
  }
  return groups;
}

function changed(space: AddressSpace, { type, bytes }: RawRecord, spaces: Map<number, AddressSpace>): AddressSpace {
  if (type === RECORD.fork) return spaces.get(bytes.readInt32LE(12)) ?? [];
  if (type === RECORD.comm) return bytes.readUInt16LE(4) & MISC_COMM_EXEC ? [] : space;
  const path = bytes.toString("utf8", 72, bytes.indexOf(0, 72));
  if (!(bytes.readUInt32LE(64) & PROT_EXEC) || !statSync(path, { throwIfNoEntry: false })?.isFile()) return space;
  return withMapping(space, path, readU64(bytes, 16), readU64(bytes, 24), readU64(bytes, 32));
}
