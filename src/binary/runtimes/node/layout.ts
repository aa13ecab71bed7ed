/** The offsets that differ between versions of V8. Those that it does not export are told by those that it does. */
import type { RuntimeBinary } from "../memory/reader.ts";
import { constantOf } from "./heap.ts";

export interface Layout {
  /** `JSFunction.shared` */
  functionShared: number;
  shared: { data: number; scope: number; script: number };
  /** `firstSlot` counts the words before a scope's variables. From V8 13 a function's position is among those. */
  scope: { firstSlot: number; hasPositionFirst: boolean };
  bytecode: { positions: number; data: number };
  code: { data: number; positions: number; flags: number; size: number };
  baselineKind: number;
  /** Indexes in an optimised function's `DeoptimizationData`. */
  deoptimization: { id: number; literals: number; inlinings: number; shared: number };
  /** The index of its first entry, if the format of Maglev's entries is known. */
  firstMaglevEntry?: number;
}

/** Those of Node 20 to 24. */
const [OLDEST, NEWEST] = [11, 13];

/** The layout, or why there is none. */
export function layoutOf(binary: RuntimeBinary): Layout | string {
  const constant = (...names: string[]): number => constantOf(binary, ...names) ?? Number.NaN;
  const field = (name: string, ...types: string[]): number =>
    constant(...types.map((type) => `class_${name}__${type}`));
  const version = binary.symbol("_ZN2v88internal7Version6major_E");
  const major = version ? binary.memory.i32(version.address) : 0;
  if (major < OLDEST || Number.isNaN(constant("type_InstructionStream__INSTRUCTION_STREAM_TYPE")))
    return "it is older than Node 20";
  if (major > NEWEST) return `its V8 ${major} is newer than this version of stackproof knows`;
  if (constant("TaggedSize") !== 8) return "it was built with compressed pointers";
  const isV11 = major === 11;
  const scope = field("SharedFunctionInfo__name_or_scope_info", "Object", "Tagged_Object_", "Tagged_NameOrScopeInfoT_");
  const firstSlot = constant("scopeinfo_idx_first_vars");
  const layout: Layout = {
    functionShared: field("JSFunction__shared", "SharedFunctionInfo"),
    shared: { data: 8, scope, script: scope + 16 },
    scope: { firstSlot, hasPositionFirst: firstSlot > 3 },
    bytecode: { positions: isV11 ? 32 : 24, data: field("BytecodeArray__data", "uintptr_t") },
    code: isV11
      ? { data: 16, positions: 24, flags: 48, size: 56 }
      : {
          data: 8,
          positions: 16,
          flags: field("Code__flags", "uint32_t"),
          size: field("Code__instruction_size", "int"),
        },
    baselineKind: constant("CodeKindBaseline"),
    deoptimization: {
      id: constant("DeoptimizationDataOptimizationIdIndex"),
      literals: constant("DeoptimizationDataLiteralArrayIndex"),
      inlinings: constant("DeoptimizationDataInliningPositionsIndex"),
      shared: constant(...["", "Wrapped"].map((kind) => `DeoptimizationData${kind}SharedFunctionInfoIndex`)),
    },
  };
  const minor = binary.symbol("_ZN2v88internal7Version6minor_E");
  if (major === 13 && minor && binary.memory.i32(minor.address) === 6)
    layout.firstMaglevEntry = layout.deoptimization.inlinings + 4;
  // JSON has null for NaN.
  return JSON.stringify(layout).includes("null") ? "its V8 does not describe itself as expected" : layout;
}

/** `Bytecodes::kBytecodeSizes`, with a row for each width of operand. A stripped Node 24 does not say where it is. */
export function bytecodeSizesIn(binary: RuntimeBinary): Uint8Array | undefined {
  const table = binary.anySymbol("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
  return table && binary.memory.bytes(table.address, table.size);
}
