/**
 * A profile as bytes. Each column is packed by itself, so that a question unpacks only its own.
 *
 *     size of the index (4 bytes) │ index │ piece │ piece │ ...
 *
 * A column that the index does not list is all zeros, which is also how older files get a column that was added later.
 */
import { int32At } from "../util/cursor.ts";
import { InputError } from "../util/errors.ts";
import type { Profile } from "./profile.ts";
import { type ColumnForm, fitsForm, type Numbers, OBJECTS, type PartName, TABLES, type TableName } from "./schema.ts";
import { type Columns, tableFrom, withParts } from "./tables.ts";

interface Index {
  /** By part: its number of rows. */
  lengths: Partial<Record<PartName, number>>;
  /** By part or `table.column`: where it lies after the index. */
  pieces: Record<string, [start: number, end: number]>;
}

/** Throws if the bytes are damaged, or come to more than `limit`. */
export type Unpack = (bytes: Uint8Array, limit: number) => Uint8Array;

const SIZE_BYTES = 4;
const MAX_JSON_BYTES = 256 << 20;
/** Deflate packs no tighter. A table's first column is always stored, so this bounds its rows by the file's size. */
export const MAX_PACKING = 1100;

const jsonOf = (value: unknown): Uint8Array => new TextEncoder().encode(JSON.stringify(value));

export function encodeProfile(profile: Profile, pack: (bytes: Uint8Array) => Uint8Array): Uint8Array[] {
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
  for (const name of Object.keys(TABLES) as TableName[]) {
    index.lengths[name] = profile[name].length;
    for (const [at, column] of Object.keys(TABLES[name]).entries()) {
      const values = (profile[name] as unknown as Columns)[column];
      if (at === 0 || !isAllZeros(values))
        add(`${name}.${column}`, new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
    }
  }
  const head = pack(jsonOf(index));
  return [new Uint8Array(Uint32Array.of(head.length).buffer), head, ...pieces];
}

function isAllZeros(values: Numbers): boolean {
  for (let row = 0; row < values.length; row++) if (values[row] !== 0) return false;
  return true;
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
    ({ lengths, pieces }) => Object.values(lengths).every(isLength) && Object.values(pieces).every(Array.isArray),
  );
  const lengthOf = (part: PartName): number => index.lengths[part] ?? 0;
  const piece = (name: string): Uint8Array | undefined =>
    index.pieces[name] && bytes.subarray(start + index.pieces[name][0], start + index.pieces[name][1]);

  const readObject = (name: keyof typeof OBJECTS): unknown => {
    const packed = piece(name);
    const isSound = (value: unknown): boolean =>
      OBJECTS[name](value, lengthOf) && (!Array.isArray(value) || value.length === lengthOf(name));
    return checked(name, () => packed && parsed(packed), isSound);
  };
  const readTable = (name: TableName): unknown =>
    tableFrom(name, lengthOf(name), (column, form) => {
      const [packed, length] = [piece(`${name}.${column}`), lengthOf(name)];
      const read = (): Numbers =>
        packed ? numbersIn(unpack(packed, length * form.type.BYTES_PER_ELEMENT), form) : new form.type(length);
      return checked(
        `${name}.${column}`,
        read,
        (values) => values.length === length && fitsForm(values, form, lengthOf),
      );
    });
  const parts = [
    ...(Object.keys(OBJECTS) as (keyof typeof OBJECTS)[]).map((name) => [name, () => readObject(name)]),
    ...(Object.keys(TABLES) as TableName[]).map((name) => [name, () => readTable(name)]),
  ];
  return withParts({ file } as Profile, Object.fromEntries(parts));
}

function numbersIn(bytes: Uint8Array, { type }: ColumnForm): Numbers {
  const { buffer, byteOffset, length } = bytes.byteOffset % type.BYTES_PER_ELEMENT ? new Uint8Array(bytes) : bytes;
  return new type(buffer as ArrayBuffer, byteOffset, length / type.BYTES_PER_ELEMENT);
}
