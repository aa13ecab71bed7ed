import { At, Tag } from "../../../binary/formats/dwarf/constants.ts";
import type { Die } from "../../../binary/formats/dwarf/die.ts";
import { type ValueType, valueOfBits } from "./model.ts";

const Encoding = { Boolean: 2, Signed: 5, SignedChar: 6, Unsigned: 7, UnsignedChar: 8, Utf: 16 } as const;
const SIGNED: number[] = [Encoding.Signed, Encoding.SignedChar];
const UNSIGNED: number[] = [Encoding.Boolean, Encoding.Unsigned, Encoding.UnsignedChar, Encoding.Utf];
const TRANSPARENT: number[] = [Tag.Typedef, Tag.ConstType, Tag.VolatileType, Tag.RestrictType, Tag.AtomicType];
const POINTER_MARKS: Record<number, string> = {
  [Tag.PointerType]: "*",
  [Tag.ReferenceType]: "&",
  [Tag.RvalueReferenceType]: "&&",
};
const MAX_DEPTH = 32;

/** A `const_value`, if it is an integer that is known exactly. */
export function constantOf(die: Die): bigint | undefined {
  const value = die.number(At.ConstValue);
  return die.bits64(At.ConstValue) ?? (value !== undefined && Number.isSafeInteger(value) ? BigInt(value) : undefined);
}

function nameOf(type: Die | undefined, depth = 0): string {
  if (!type) return "void";
  const own = type.string(At.Name);
  if (own !== undefined || depth > MAX_DEPTH) return own ?? "...";
  if (type.tag === Tag.SubroutineType) return "function";
  const mark = POINTER_MARKS[type.tag];
  if (!mark && !TRANSPARENT.includes(type.tag)) return "{...}";
  const inner = nameOf(type.reference(At.Type), depth + 1);
  if (mark) return inner.endsWith("*") ? inner + mark : `${inner} ${mark}`;
  return type.tag === Tag.ConstType && !inner.endsWith("*") ? `const ${inner}` : inner;
}

function withoutAliases(type: Die | undefined): Die | undefined {
  let bare = type;
  for (let depth = 0; bare && TRANSPARENT.includes(bare.tag) && depth < MAX_DEPTH; depth++)
    bare = bare.reference(At.Type);
  return bare;
}

function integerKind(type: Die | undefined): ValueType["kind"] {
  const encoding = type?.number(At.Encoding) ?? 0;
  return SIGNED.includes(encoding) ? "signed" : UNSIGNED.includes(encoding) ? "unsigned" : "other";
}

function enumeration(type: Die, name: string, size: number): ValueType {
  const values = type.children().flatMap((child): [string, bigint][] => {
    const value = constantOf(child);
    return value === undefined ? [] : [[child.name() ?? "", value]];
  });
  const stated = integerKind(withoutAliases(type.reference(At.Type)) ?? type);
  const kind = stated !== "other" ? stated : values.some(([, value]) => value < 0n) ? "signed" : "unsigned";
  const plain = { name, kind, size } as const;
  return { ...plain, enumerators: new Map(values.map(([label, value]) => [label, valueOfBits(value, plain)])) };
}

/** The type of a parameter, or of a function's result. Undefined for `void`. */
export function typeOf(die: Die): ValueType | undefined {
  const holder = die.holderOf(At.Type);
  if (!holder) return undefined;
  const declared = holder.reference(At.Type);
  const name = declared ? nameOf(declared) : "?";
  const type = withoutAliases(declared);
  if (type && type.tag in POINTER_MARKS) {
    const target = type.tag === Tag.PointerType ? withoutAliases(type.reference(At.Type)) : undefined;
    const isText = target?.name() === "char" && target.number(At.ByteSize) === 1;
    return { name, kind: isText ? "string" : "pointer", size: die.unit.addressSize };
  }
  const size = type?.number(At.ByteSize) ?? 0;
  if (!type || ![1, 2, 4, 8].includes(size)) return { name, kind: "other", size };
  return type.tag === Tag.EnumerationType ? enumeration(type, name, size) : { name, kind: integerKind(type), size };
}
