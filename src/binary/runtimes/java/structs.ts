/** HotSpot lists its own types and fields, for debuggers. Names here are as it has them, as in `CodeBlob._size`. */
import type { Address } from "../../../util/address.ts";
import { expect, type Memory } from "../memory/memory.ts";
import type { RuntimeBinary } from "../memory/reader.ts";

const INTEGER_BYTES: Record<string, number | undefined> = { u2: 2, int16_t: 2, int: 4, u4: 4 };

export class Structs {
  readonly memory: Memory;
  /** An offset, or a static field's address. */
  private readonly fields = new Map<string, { at: number; bytes: number }>();
  private readonly sizes = new Map<string, number>();

  constructor(binary: RuntimeBinary) {
    const { memory } = binary;
    const exported = (name: string): number => memory.word(binary.symbol(`gHotSpotVM${name}`)?.address ?? 0);
    const entriesOf = (table: string, columns: string[]): Address[][] => {
      const offsets = columns.map((column) => exported(`${table}Entry${column}Offset`));
      const entries: Address[][] = [];
      const stride = exported(`${table}EntryArrayStride`);
      expect(stride > 0);
      for (let at = exported(`${table}s`); memory.word(at + offsets[0]) !== 0; at += stride)
        entries.push(offsets.map((offset) => memory.word(at + offset)));
      return entries;
    };
    for (const [type, field, kind, offset, address] of entriesOf("Struct", STRUCT_COLUMNS)) {
      const bytes = (kind && INTEGER_BYTES[memory.cString(kind)]) || 8;
      this.fields.set(`${memory.cString(type)}.${memory.cString(field)}`, { at: address || offset, bytes });
    }
    for (const [type, size] of entriesOf("Type", ["TypeName", "Size"])) this.sizes.set(memory.cString(type), size);
    // The tables are filled in as the library starts.
    expect(this.has("CodeBlob._size") && this.sizes.has("ConstMethod"));
    this.memory = memory;
  }

  has(field: string): boolean {
    return this.fields.has(field);
  }

  offsetOf(field: string): number {
    return this.fields.get(field)?.at ?? Number.NaN;
  }

  sizeOf(type: string): number {
    return this.sizes.get(type) ?? Number.NaN;
  }

  /** An integer or a pointer. A static field has no object. */
  read(field: string, object: Address = 0): number {
    const found = this.fields.get(field);
    expect(found !== undefined);
    const address = object + found.at;
    return found.bytes === 8
      ? this.memory.word(address)
      : found.bytes === 4
        ? this.memory.i32(address)
        : this.memory.u16(address);
  }
}

const STRUCT_COLUMNS = ["TypeName", "FieldName", "TypeString", "Offset", "Address"];

/** HotSpot's compressed integers. From JDK 20 they never have a zero byte. */
export class CompressedStream {
  private readonly skew: number;

  constructor(
    private readonly memory: Memory,
    private at: Address,
    version: number,
  ) {
    this.skew = version >= 20 ? 1 : 0;
  }

  byte(): number {
    return this.memory.u8(this.at++);
  }

  unsigned(): number {
    let sum = 0;
    for (let index = 0; index < 5; index++) {
      const byte = this.byte();
      sum += (byte - this.skew) * 64 ** index;
      if (byte < 192) break;
    }
    return sum;
  }

  signed(): number {
    const value = this.unsigned();
    return (value >>> 1) ^ -(value & 1);
  }
}
