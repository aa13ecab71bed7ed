/** A tracepoint's own data, as the `format` file in tracefs lays it out. */
import { bufferOf, stringAt } from "../util/cursor.ts";

export interface TracepointField {
  name: string;
  offset: number;
  size: number;
  signed: boolean;
  /** As C spells it, such as `unsigned long`, `char *` or `__data_loc char[]`. */
  type: string;
  /** For an array inside the record: how many elements it has, or 0 if the format does not say. */
  count?: number;
}

/** A number that a double cannot hold is a string: in hex for a pointer or an unsigned field, otherwise in decimal. */
export type FieldValue = number | string | (number | string)[];

const FIELD_LINE =
  /^\s*field:(.{1,200}?) ?(\w+)(?:\[([^\]\n]*)\])?;\s*offset:(\d+);\s*size:(\d+);(?:\s*signed:(\d);)?/gm;
const INTEGER_SIZES = [1, 2, 4, 8];

/** Without the fields that every tracepoint has, which repeat what the sample says. */
export function parseFields(format: string): TracepointField[] {
  return [...format.matchAll(FIELD_LINE)]
    .map(([, type, name, count, offset, size, signed]) => ({
      name,
      type: type.trim(),
      offset: Number(offset),
      size: Number(size),
      signed: signed === "1",
      ...(count !== undefined && { count: Number(count) || 0 }),
    }))
    .filter(({ name }) => !name.startsWith("common_"));
}

/** A field that lies outside the data is left out. */
export function decodeFields(fields: readonly TracepointField[], data: Uint8Array): Record<string, FieldValue> {
  const present = fields.filter(({ offset, size }) => offset + size <= data.length);
  return Object.fromEntries(present.map((field) => [field.name, decodeField(field, data)]));
}

export function decodeField(field: TracepointField, data: Uint8Array): FieldValue {
  const { type, offset, size, count } = field;
  const own = data.subarray(offset, size === 0 ? data.length : offset + size);
  const isElsewhere = /^__(data|rel)_loc/.test(type) && own.length === 4;
  if (count === undefined && !isElsewhere && INTEGER_SIZES.includes(own.length)) return integerOf(field, own);
  const bytes = isElsewhere ? locatedBy(field, data) : own;
  if (/^(__\w+_loc )?(const )?char(\[\])?$/.test(type)) return stringAt(bytes, 0);
  const width = count && INTEGER_SIZES.includes(size / count) ? size / count : 1;
  const length = Math.floor(bytes.length / width);
  return Array.from({ length }, (_, at) => integerOf(field, bytes.subarray(at * width, (at + 1) * width)));
}

/** The field holds an offset and a length. A relative offset counts from the field's end. */
function locatedBy({ type, offset, size }: TracepointField, data: Uint8Array): Uint8Array {
  const start = bufferOf(data).readUInt16LE(offset) + (type.startsWith("__rel_loc") ? offset + size : 0);
  return data.subarray(start, start + bufferOf(data).readUInt16LE(offset + 2));
}

function integerOf({ type, signed }: TracepointField, bytes: Uint8Array): number | string {
  const unsigned = bytes.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  const value = signed ? BigInt.asIntN(8 * bytes.length, unsigned) : unsigned;
  if (type.endsWith("*")) return `0x${unsigned.toString(16)}`;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  return signed ? String(value) : `0x${value.toString(16)}`;
}
