// Which function an address lies in, according to binutils. Unwind tables give the bounds, so stripped files work too.
import { run } from "../tools.ts";

export interface Mapping {
  path: string;
  start: number;
  end: number;
  /** Run-time address minus link-time address. */
  bias: number;
}

/** Executable mappings, none overlapping. It is never changed, so a sample can keep the one of its moment. */
export type AddressSpace = readonly Mapping[];

/** `PATH+0xSTART`, or `NOWHERE`. */
export type FunctionId = string;
export const NOWHERE: FunctionId = "?";

interface Layout {
  segments: { offset: number; address: number; size: number }[];
  /** Sorted by start. */
  functions: { start: number; end: number; id: FunctionId }[];
}

const layouts = new Map<string, Layout>();

function layoutOf(path: string): Layout {
  const layout = layouts.get(path) ?? readLayout(path);
  layouts.set(path, layout);
  return layout;
}

function readLayout(path: string): Layout {
  const text = run(["readelf", "--wide", "--segments", "--debug-dump=no-follow-links,frames", path]);
  const segments = Array.from(text.matchAll(/^ +LOAD +(\S+) (\S+) \S+ (\S+) \S+ ..E /gm), (found) => ({
    offset: Number(found[1]),
    address: Number(found[2]),
    size: Number(found[3]),
  }));
  const functions = Array.from(text.matchAll(/ FDE .* pc=([\da-f]+)\.\.([\da-f]+)/g), ([, from, to]) => {
    const start = Number.parseInt(from, 16);
    return { start, end: Number.parseInt(to, 16), id: `${path}+0x${start.toString(16)}` };
  });
  return { segments, functions: functions.sort((a, b) => a.start - b.start) };
}

export function withMapping(space: AddressSpace, path: string, start: number, size: number, offset: number): Mapping[] {
  const end = start + size;
  const others = space.filter((other) => other.end <= start || other.start >= end);
  const segment = layoutOf(path).segments.find((one) => one.offset < offset + size && offset < one.offset + one.size);
  if (!segment) return others;
  return [...others, { path, start, end, bias: start + (segment.offset - offset) - segment.address }];
}

/** Takes a leaf address and then return addresses, which can lie just past their function. */
export function functionsAt(space: AddressSpace, addresses: number[]): FunctionId[] {
  return addresses.map((address, depth) => functionAt(space, depth === 0 ? address : address - 1));
}

function functionAt(space: AddressSpace, address: number): FunctionId {
  const mapping = space.find(({ start, end }) => address >= start && address < end);
  if (!mapping) return NOWHERE;
  const { functions } = layoutOf(mapping.path);
  const linked = address - mapping.bias;
  for (let low = 0, high = functions.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (linked < functions[middle].start) high = middle;
    else if (linked >= functions[middle].end) low = middle + 1;
    else return functions[middle].id;
  }
  return NOWHERE;
}
