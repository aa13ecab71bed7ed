/** BTF, the compact type information that a running kernel carries. Types go by their ids; 0 is `void`. */

import { bufferOf, Cursor } from "../../util/cursor.ts";
import { FormatError } from "../../util/errors.ts";
import { lazy } from "../../util/memo.ts";

export const BtfKind = {
  Void: 0,
  Integer: 1,
  Pointer: 2,
  Array: 3,
  Struct: 4,
  Union: 5,
  Enum: 6,
  Forward: 7,
  Typedef: 8,
  Volatile: 9,
  Const: 10,
  Restrict: 11,
  Function: 12,
  Prototype: 13,
  Variable: 14,
  Section: 15,
  Float: 16,
  DeclarationTag: 17,
  TypeTag: 18,
  Enum64: 19,
} as const;

/** By kind: the words after an entry's first three, and the words for each of its items. */
const EXTRA_WORDS = [0, 1, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0];
const ITEM_WORDS = [0, 0, 0, 0, 3, 3, 2, 0, 0, 0, 0, 0, 0, 2, 0, 3, 0, 0, 0, 3];
const ALIASES: number[] = [BtfKind.Typedef, BtfKind.Volatile, BtfKind.Const, BtfKind.Restrict, BtfKind.TypeTag];
const MAGIC = 0xeb9f;
const [SIGNED, BOOLEAN] = [1 << 24, 4 << 24];
const POINTER_BYTES = 8;

export interface Member {
  type: number;
  offset: number;
}

export class Btf {
  private readonly words: Uint32Array;
  private readonly strings: string;
  /** Where each of its own types starts in `words`. */
  private readonly starts: number[] = [];
  private readonly shapes = new Map<number, number>();
  private readonly firstId: number;

  /** A module's BTF continues the ids and strings of the kernel's, its `base`. Throws what `isDamage` recognises. */
  constructor(
    bytes: Uint8Array,
    readonly base?: Btf,
  ) {
    const header = new Cursor(bytes);
    if (header.u16() !== MAGIC) throw new FormatError("not little-endian BTF");
    header.at += 2;
    const headerSize = header.u32();
    const section = (): Uint8Array => new Cursor(bytes, headerSize + header.u32()).take(header.u32());
    this.words = new Uint32Array(new Uint8Array(section()).buffer);
    this.strings = bufferOf(section()).toString("latin1");
    this.firstId = base ? base.firstId + base.starts.length : 1;
    for (let at = 0; at < this.words.length; ) {
      const info = this.words[at + 1];
      const kind = (info >>> 24) & 31;
      if (kind >= EXTRA_WORDS.length) throw new FormatError(`a type of unknown kind ${kind}`);
      this.starts.push(at);
      at += 3 + EXTRA_WORDS[kind] + ITEM_WORDS[kind] * (info & 0xffff);
    }
  }

  /** Its own types of one kind, without its base's. */
  idsOf(kind: number): number[] {
    const ids: number[] = [];
    for (let index = 0; index < this.starts.length; index++) {
      if (((this.words[this.starts[index] + 1] >>> 24) & 31) === kind) ids.push(this.firstId + index);
    }
    return ids;
  }

  /** The prototype of each of its own functions, by name. */
  readonly functions = lazy((): Map<string, number> => {
    const prototypes = new Map<string, number>();
    for (const id of this.idsOf(BtfKind.Function)) prototypes.set(this.name(id), this.word(id, 2));
    return prototypes;
  });

  kind(id: number): number {
    return (this.word(id, 1) >>> 24) & 31;
  }

  name(id: number): string {
    return this.string(this.word(id, 0));
  }

  /** Without typedefs and qualifiers. */
  bare(id: number): number {
    let type = id;
    while (ALIASES.includes(this.kind(type))) type = this.word(type, 2);
    return type;
  }

  /** What a pointer points to, or what a prototype returns. Bare. */
  target(id: number): number {
    return this.bare(this.word(id, 2));
  }

  size(id: number): number {
    const kind = this.kind(id);
    if (kind === BtfKind.Array) return this.size(this.bare(this.word(id, 3))) * this.word(id, 5);
    return kind === BtfKind.Pointer ? POINTER_BYTES : this.word(id, 2);
  }

  isSigned(id: number): boolean {
    return this.kind(id) === BtfKind.Integer && (this.word(id, 3) & SIGNED) !== 0;
  }

  isBoolean(id: number): boolean {
    return this.kind(id) === BtfKind.Integer && (this.word(id, 3) & BOOLEAN) !== 0;
  }

  /** A prototype's, bare. */
  parameters(id: number): number[] {
    const types: number[] = [];
    for (let index = 0; index < this.count(id); index++) types.push(this.bare(this.word(id, 4 + 2 * index)));
    return types;
  }

  /** A structure's or a union's, bare, at offsets in bytes. */
  members(id: number): Member[] {
    const offsetMask = this.word(id, 1) >>> 31 ? 0xffffff : -1;
    const members: Member[] = [];
    for (let at = 4; at < 4 + 3 * this.count(id); at += 3) {
      members.push({ type: this.bare(this.word(id, at)), offset: (this.word(id, at + 1) & offsetMask) >>> 3 });
    }
    return members;
  }

  /** The type of the pointer that lies at an offset in a value, or 0. Of a union's, the first. */
  pointerAt(id: number, offset: number): number {
    const kind = this.kind(id);
    if (kind === BtfKind.Pointer) return offset === 0 ? id : 0;
    if (kind === BtfKind.Array) {
      const element = this.bare(this.word(id, 3));
      return this.pointerAt(element, offset % this.size(element));
    }
    if (kind !== BtfKind.Struct && kind !== BtfKind.Union) return 0;
    for (const member of this.members(id)) {
      const within = offset - member.offset;
      const found = within >= 0 && within < this.size(member.type) ? this.pointerAt(member.type, within) : 0;
      if (found) return found;
    }
    return 0;
  }

  /** A hash of a bare type, equal for types that C takes for the same, whichever module describes them. */
  shape(id: number): number {
    if (this.base && id < this.firstId) return this.base.shape(id);
    let shape = this.shapes.get(id);
    if (shape === undefined) {
      shape = this.hash(id);
      this.shapes.set(id, shape);
    }
    return shape;
  }

  private hash(id: number): number {
    const mix = (hash: number, part: number): number => Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) ^ part;
    const kind = this.kind(id);
    if (kind === BtfKind.Pointer) return mix(this.shape(this.target(id)), kind);
    if (kind === BtfKind.Prototype)
      return this.parameters(id).reduce((hash, type) => mix(hash, this.shape(type)), ~this.shape(this.target(id)));
    const name = this.name(id);
    let hash = 1;
    for (let at = 0; at < name.length; at++) hash = mix(hash, name.charCodeAt(at));
    return hash;
  }

  private count(id: number): number {
    return this.word(id, 1) & 0xffff;
  }

  private word(id: number, index: number): number {
    if (id < this.firstId) return this.base?.word(id, index) ?? 0;
    return this.words[this.starts[id - this.firstId] + index] ?? 0;
  }

  private string(offset: number): string {
    const own = offset - (this.base?.strings.length ?? 0);
    if (this.base && own < 0) return this.base.string(offset);
    return this.strings.slice(own, this.strings.indexOf("\0", own));
  }
}
