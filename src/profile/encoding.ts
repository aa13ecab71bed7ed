/**
 * A profile as bytes. Each column is packed by itself, so that a question unpacks only its own.
 *
 *     size of the index (4 bytes) │ index │ piece │ piece │ ...
 *
 * The samples' columns have a piece for each block of rows. A column with one value throughout has only that, in the index.
 * One that the index does not list is all zeros, which is also how older files get a column that was added later.
 */
import { int32At } from "../util/cursor.ts";
import { InputError } from "../util/errors.ts";
import { lazy } from "../util/memo.ts";
import { type MergedTraces, stateMergedTraces } from "./merged-traces.ts";
import type { Profile, TimeRange, TraceTable } from "./profile.ts";
import { blockLengths, columnOfOneValue, commonValueOf, evenBlocksOf, joinBlocks } from "./sample-blocks.ts";
import { type ColumnForm, fitsForm, type Numbers, OBJECTS, type PartName, TABLES, type TableName } from "./schema.ts";
import { type Columns, tableFrom, withParts } from "./tables.ts";
import { spanOf, stateTimeAxis, type TimeAxis, timeAxisOf } from "./time.ts";

interface Index {
  /** By part: its number of rows. */
  lengths: Partial<Record<PartName | "mergedTraces", number>>;
  /** By part, `table.column` or `table.column.block`: where it lies after the index, or else its only value. */
  pieces: Record<string, [start: number, end: number] | number>;
  /** So that a range of time is found without reading the samples. The spans are by block. */
  times?: { axis: TimeAxis; spans: (TimeRange | null)[] };
}

/** Throws if the bytes are damaged, or come to more than `limit`. */
export type Unpack = (bytes: Uint8Array, limit: number) => Uint8Array;

const SIZE_BYTES = 4;
const MAX_JSON_BYTES = 256 << 20;
/** Deflate packs no tighter. A table's first column is always stored, so this bounds its rows by the file's size. */
export const MAX_PACKING = 1100;

const jsonOf = (value: unknown): Uint8Array => new TextEncoder().encode(JSON.stringify(value));
const bytesOf = (values: Numbers): Uint8Array => new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
/** The merged traces are stored as a further block of the traces, with a column that leads to them. */
type Block = number | "merged";
const MERGED_ROWS = "traces.mergedRow";

const pieceName = (table: TableName, column: string, block: Block): string =>
  block === 0 ? `${table}.${column}` : `${table}.${column}.${block}`;

export function encodeProfile(
  profile: Profile,
  pack: (bytes: Uint8Array) => Uint8Array,
  merged?: MergedTraces,
): Uint8Array[] {
  const index: Index = { lengths: {}, pieces: {} };
  const pieces: Uint8Array[] = [];
  let end = 0;
  const add = (name: string, bytes: Uint8Array): void => {
    const packed = pack(bytes);
    pieces.push(packed);
    index.pieces[name] = [end, end + packed.length];
    end += packed.length;
  };
  for (const name of Object.keys(OBJECTS) as PartName[]) {
    const part = profile[name];
    if (Array.isArray(part)) index.lengths[name] = part.length;
    if (part !== undefined) add(name, jsonOf(part));
  }
  const addTable = (name: TableName, table: unknown, block: Block = 0): void => {
    for (const [at, column] of Object.keys(TABLES[name]).entries()) {
      const [values, piece] = [(table as Columns)[column], pieceName(name, column, block)];
      const common = at === 0 ? undefined : commonValueOf(values);
      if (common === undefined) add(piece, bytesOf(values));
      else if (common !== 0) index.pieces[piece] = common;
    }
  };
  for (const name of Object.keys(TABLES) as TableName[]) {
    index.lengths[name] = profile[name].length;
    if (name !== "samples") addTable(name, profile[name]);
  }
  if (merged) {
    index.lengths.mergedTraces = merged.traces.length;
    addTable("traces", merged.traces, "merged");
    add(MERGED_ROWS, bytesOf(merged.rowOf()));
  }
  // What is stored is a whole profile to its reader.
  const whole = withParts(profile, { selection: () => undefined });
  const axis = timeAxisOf(whole);
  const spans = evenBlocksOf(profile.samples).map((block, at) => {
    const samples = block.read();
    addTable("samples", samples, at);
    return (axis && spanOf(whole, samples)) ?? null;
  });
  index.times = axis && { axis, spans };
  const head = pack(jsonOf(index));
  return [new Uint8Array(Uint32Array.of(head.length).buffer), head, ...pieces];
}

function areSoundTimes({ axis, spans }: NonNullable<Index["times"]>): boolean {
  const ends = spans.flatMap((span) => (span ? [span.from, span.to] : []));
  const numbers = [axis.start.high, axis.start.low, axis.length, ...ends];
  return numbers.every(Number.isFinite) && axis.length > 0 && axis.from === 0 && axis.to === axis.length;
}

/** Damage is found when the part that has it is first read. `damaged` words the error. */
export function decodeProfile(
  bytes: Uint8Array,
  file: string,
  unpack: Unpack,
  damaged: (part: string) => string,
): Profile {
  const checked = <T>(part: string, read: () => T, isSound: (value: T) => boolean): T => {
    try {
      const value = read();
      if (isSound(value)) return value;
    } catch (cause) {
      throw new InputError(damaged(part), { cause });
    }
    throw new InputError(damaged(part));
  };
  const parsed = (packed: Uint8Array): unknown => JSON.parse(new TextDecoder().decode(unpack(packed, MAX_JSON_BYTES)));
  const start = SIZE_BYTES + (int32At(bytes, 0) >>> 0);
  const isLength = (rows: number): boolean => Number.isInteger(rows) && rows >= 0 && rows <= MAX_PACKING * bytes.length;
  const index = checked(
    "index",
    () => parsed(bytes.subarray(SIZE_BYTES, start)) as Index,
    ({ lengths, pieces, times }) =>
      Object.values(lengths).every(isLength) &&
      Object.values(pieces).every((piece) => Array.isArray(piece) || typeof piece === "number") &&
      (!times || areSoundTimes(times)),
  );
  const lengthOf = (part: PartName): number => index.lengths[part] ?? 0;
  const piece = (name: string): Uint8Array | undefined => {
    const place = index.pieces[name];
    return Array.isArray(place) ? bytes.subarray(start + place[0], start + place[1]) : undefined;
  };

  const readObject = (name: keyof typeof OBJECTS): unknown => {
    const packed = piece(name);
    const isSound = (value: unknown): boolean =>
      OBJECTS[name](value, lengthOf) && (!Array.isArray(value) || value.length === lengthOf(name));
    return checked(name, () => packed && parsed(packed), isSound);
  };
  const readColumn = (name: string, length: number, form: ColumnForm, label = name): Numbers => {
    const [packed, common] = [piece(name), index.pieces[name] as number | undefined];
    const read = (): Numbers => {
      if (packed) return numbersIn(unpack(packed, length * form.type.BYTES_PER_ELEMENT), form);
      return columnOfOneValue(form.type, length, common ?? 0);
    };
    const isSound = (values: Numbers): boolean =>
      values.length === length && fitsForm(packed ? values : values.subarray(0, 1), form, lengthOf);
    return checked(label, read, isSound);
  };
  const readTable = <Name extends TableName>(name: Name, length: number, block: Block = 0): Profile[Name] =>
    tableFrom(name, length, (column, form) =>
      readColumn(pieceName(name, column, block), length, form, `${name}.${column}`),
    );
  const readSamples = (): Profile["samples"] => {
    const samples = joinBlocks(
      blockLengths(lengthOf("samples")).map((length, at) => ({
        length,
        read: () => readTable("samples", length, at),
        span: index.times?.spans[at] ?? undefined,
      })),
    );
    if (index.times) stateTimeAxis(samples, index.times.axis);
    return samples;
  };
  const readTraces = (): TraceTable => {
    const [traces, { mergedTraces }] = [readTable("traces", lengthOf("traces")), index.lengths];
    if (!mergedTraces || !piece(MERGED_ROWS)) return traces;
    stateMergedTraces(traces, {
      traces: readTable("traces", mergedTraces, "merged"),
      rowOf: lazy(
        () => readColumn(MERGED_ROWS, traces.length, { type: Int32Array, below: mergedTraces }) as Int32Array,
      ),
    });
    return traces;
  };
  const parts = [
    ...(Object.keys(OBJECTS) as (keyof typeof OBJECTS)[]).map((name) => [name, () => readObject(name)]),
    ...(Object.keys(TABLES) as TableName[]).map((name) => [name, () => readTable(name, lengthOf(name))]),
    ["samples", readSamples],
    ["traces", readTraces],
  ];
  return withParts({ file } as Profile, Object.fromEntries(parts));
}

function numbersIn(bytes: Uint8Array, { type }: ColumnForm): Numbers {
  const { buffer, byteOffset, length } = bytes.byteOffset % type.BYTES_PER_ELEMENT ? new Uint8Array(bytes) : bytes;
  return new type(buffer as ArrayBuffer, byteOffset, length / type.BYTES_PER_ELEMENT);
}
