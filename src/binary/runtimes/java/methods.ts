import type { Address } from "../../../util/address.ts";
import { expect } from "../memory/memory.ts";
import type { SourceLine } from "../memory/reader.ts";
import { methodName, withoutRunTimeParts } from "./names.ts";
import { CompressedStream, type Structs } from "./structs.ts";

export interface JavaMethod {
  source: SourceLine;
  /** Where its bytecode is. */
  start: Address;
  size: number;
  /** Its class's `ConstantPool`. */
  pool: Address;
  /** The index in the bytecode at which each line starts. */
  lines: [index: number, line: number][];
  /** Numbers of its frames, by index in the bytecode. */
  frames: Map<number, number>;
}

const HAS_LINE_TABLE = 1;
const [END_OF_LINES, WIDE_LINE] = [0, 0xff];
const MAX_LINES = 1 << 16;
const MAX_SUPERCLASSES = 64;
/** An `Array` starts with its length. */
const ARRAY_DATA = 8;

/** A place in the bytecode of a method. */
export interface Scope {
  method: JavaMethod;
  index: number;
}

export function sourceAt({ source, lines }: JavaMethod, index: number): SourceLine {
  if (index >= 0) return { ...source, line: lines.findLast(([start]) => start <= index)?.[1] };
  return { ...source, line: lines.every(([, line]) => line === lines[0][1]) ? lines[0]?.[1] : undefined };
}

/** Reads each `Method` once, and again if its class was unloaded and another has its address. */
export class Methods {
  private readonly known = new Map<Address, { method: JavaMethod; identity: string; generation: number }>();

  constructor(
    private readonly structs: Structs,
    private readonly version: number,
  ) {}

  at(address: Address): JavaMethod {
    const { structs } = this;
    const { generation } = structs.memory;
    let known = this.known.get(address);
    if (known?.generation === generation) return known.method;
    const constant = structs.read("Method._constMethod", address);
    const pool = structs.read("ConstMethod._constants", constant);
    const className = this.symbol(structs.read("Klass._name", structs.read("ConstantPool._pool_holder", pool)));
    const identity = `${className} ${constant} ${pool} ${structs.read("ConstMethod._name_index", constant)} ${structs.read("ConstMethod._code_size", constant)}`;
    if (known?.identity !== identity) known = { method: this.read(constant, pool), identity, generation };
    known.generation = generation;
    this.known.set(address, known);
    return known.method;
  }

  /** What a call leads to, by its operand. "none" if it has never run, and "many" if that depends on the receiver. */
  calledBy({ pool }: JavaMethod, operand: number, isVirtual: boolean): JavaMethod | "none" | "many" {
    const { structs } = this;
    const { memory } = structs;
    const slot = (index: number, of = pool): Address => of + structs.sizeOf("ConstantPool") + 8 * index;
    const index = this.poolIndexOf(structs.read("ConstantPool._cache", pool), operand);
    if (index === undefined) return "none";
    // Each of these slots holds two indexes.
    const [holder, nameAndType] = [0, 2].map((half) => slot(memory.u16(slot(index) + half)));
    const wanted = [0, 2].map((half) => memory.word(slot(memory.u16(nameAndType + half))));
    let type = memory.word(structs.read("ConstantPool._resolved_klasses", pool) + ARRAY_DATA + 8 * memory.u16(holder));
    if (type === 0 || (isVirtual && structs.read("Klass._subklass", type) !== 0)) return "many";
    for (let depth = 0; type !== 0 && depth < MAX_SUPERCLASSES; type = structs.read("Klass._super", type), depth++) {
      const [list, names] = ["_methods", "_constants"].map((field) => structs.read(`InstanceKlass.${field}`, type));
      for (let at = 0; at < (memory.i32(list) & 0xffff); at++) {
        const method = memory.word(list + ARRAY_DATA + 8 * at);
        const constant = structs.read("Method._constMethod", method);
        const has = (field: string, part: number): boolean =>
          memory.word(slot(structs.read(`ConstMethod.${field}`, constant), names)) === wanted[part];
        if (has("_name_index", 0) && has("_signature_index", 1)) return this.at(method);
      }
    }
    return "many";
  }

  /** An entry of the pool's cache notes the bytecodes that it has been resolved for. */
  private poolIndexOf(cache: Address, operand: number): number | undefined {
    const { structs } = this;
    const isApart = structs.has("ConstantPoolCache._resolved_method_entries");
    const at = isApart
      ? structs.read("ConstantPoolCache._resolved_method_entries", cache) +
        ARRAY_DATA +
        operand * structs.sizeOf("ResolvedMethodEntry") +
        structs.offsetOf("ResolvedMethodEntry._cpool_index")
      : cache + structs.sizeOf("ConstantPoolCache") + operand * structs.sizeOf("ConstantPoolCacheEntry");
    return structs.memory.u16(at + (isApart ? 6 : 2)) === 0 ? undefined : structs.memory.u16(at);
  }

  private read(constant: Address, pool: Address): JavaMethod {
    const { structs } = this;
    const holder = structs.read("ConstantPool._pool_holder", pool);
    expect(structs.read("ConstantPool._pool_holder", structs.read("InstanceKlass._constants", holder)) === holder);
    const text = (index: number): string =>
      this.symbol(structs.memory.word(pool + structs.sizeOf("ConstantPool") + 8 * index));
    const className = withoutRunTimeParts(this.symbol(structs.read("Klass._name", holder)));
    const signature = text(structs.read("ConstMethod._signature_index", constant));
    expect(signature.startsWith("("));
    const folder = className.slice(0, className.lastIndexOf("/") + 1);
    const fileIndex = structs.read("ConstantPool._source_file_name_index", pool);
    const [start, size] = [constant + structs.sizeOf("ConstMethod"), structs.read("ConstMethod._code_size", constant)];
    const flags = structs.read(
      structs.has("ConstMethod._flags") ? "ConstMethod._flags" : "ConstMethod._flags._flags",
      constant,
    );
    const source = {
      name: methodName(className, text(structs.read("ConstMethod._name_index", constant)), signature),
      file: fileIndex ? folder + text(fileIndex) : undefined,
      package: folder.slice(0, -1).replaceAll("/", ".") || "(default package)",
    };
    return {
      source,
      start,
      size,
      pool,
      lines: flags & HAS_LINE_TABLE ? this.lineTable(start + size) : [],
      frames: new Map(),
    };
  }

  /** Each entry is a step from the last: in one byte if it is small. */
  private lineTable(address: Address): JavaMethod["lines"] {
    const stream = new CompressedStream(this.structs.memory, address, this.version);
    const lines: JavaMethod["lines"] = [];
    for (let byte = stream.byte(), index = 0, line = 0; byte !== END_OF_LINES; byte = stream.byte()) {
      index += byte === WIDE_LINE ? stream.signed() : byte >> 3;
      line += byte === WIDE_LINE ? stream.signed() : byte & 7;
      expect(lines.push([index, line]) < MAX_LINES);
    }
    return lines.sort(([a], [b]) => a - b);
  }

  private symbol(address: Address): string {
    const { structs } = this;
    return structs.memory
      .bytes(address + structs.offsetOf("Symbol._body"), structs.read("Symbol._length", address))
      .toString();
  }
}
