/** Bytecode, and the machine code that V8 makes. The collector moves both, and puts other objects where they were. */
import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { expect } from "../memory/memory.ts";
import type { SourceLine } from "../memory/reader.ts";
import { type Functions, type JsFunction, sourceAt } from "./functions.ts";
import { addressOf, type Heap, isReference } from "./heap.ts";
import type { Layout } from "./layout.ts";
import { MaglevCode } from "./maglev.ts";
import { bytecodeOffsetAt, type Position, PositionTable, positionOf } from "./positions.ts";

interface Known {
  /** Words of the object that most others at its address would not share. */
  identity: string;
  /** Code that is made from a template takes the very addresses of the last, so this asks something that is never reused. */
  isCurrent(): boolean;
  /** Of the memory, when they were last compared. */
  generation: number;
  /** Numbers of its frames, by offset. */
  frames: Map<number, number>;
}

export interface Bytecode extends Known {
  /** Given a last offset too, it has a line only if all up to there are on it. */
  lineAt(offset: number, last?: number): SourceLine;
}

export interface MachineCode extends Known {
  kind: "baseline" | "optimised" | "builtin" | "other";
  start: Address;
  end: Address;
  /** Innermost first. Baseline code does not say whose it is, so it takes what may be its closure. */
  linesAt(offset: number, closure: Address): SourceLine[];
  /** For baseline code: whether an offset is before that of the first bytecode. */
  isPrologue(offset: number): boolean;
}

export const UNKNOWN: SourceLine = { name: "(unknown JavaScript frames)" };
const HEADER_STEP = 16;
const CODE_START = 40;
const LONGEST_CODE = 1 << 20;
const [KIND_BITS, BUILTIN_KIND] = [15, 2];
const INLINING_BYTES = 16;
const MAX_INLINING = 256;

export class CodeObjects {
  private readonly bytecodes = new Map<Address, Bytecode>();
  /** By the address of its header, and by addresses in it. */
  private readonly byHeader = new Map<Address, MachineCode>();
  private readonly headers = new Map<Address, Address>();
  /** Each isolate has its own, unless they share their read-only objects. */
  private readonly headerMaps = new Set<Address>();

  constructor(
    private readonly heap: Heap,
    private readonly layout: Layout,
    private readonly functions: Functions,
    private readonly sizes: Uint8Array | undefined,
  ) {}

  /** `closure` is needed the first time. If it has moved, what it left behind serves, as long as that leads to this bytecode. */
  bytecodeAt(array: Address, closure: Address): Bytecode {
    const { heap, layout } = this;
    const known = this.bytecodes.get(array);
    if (known?.generation === heap.memory.generation) return known;
    expect(heap.is(array, "bytecode"));
    const identity = [8, 16, 24, 32].map((offset) => heap.field(array, offset)).join();
    const bytecode = isSame(known, identity)
      ? known
      : this.readBytecode(array, heap.field(closure, layout.functionShared), identity);
    bytecode.generation = heap.memory.generation;
    this.bytecodes.set(array, bytecode);
    return bytecode;
  }

  machineCodeAt(pc: Address, lowest: Address): MachineCode {
    const before = this.headers.get(pc);
    const same = before === undefined ? undefined : unlessDamaged(() => this.codeWithHeader(before));
    if (same && pc >= same.start && pc <= same.end) return same;
    const header = this.headerBefore(pc, Math.max(lowest, pc - LONGEST_CODE));
    const code = this.codeWithHeader(header);
    expect(pc >= code.start && pc <= code.end);
    this.headers.set(pc, header);
    return code;
  }

  private readBytecode(array: Address, shared: Address, identity: string): Bytecode {
    const { heap, layout } = this;
    const own = this.functions.read(shared);
    expect(this.bytecodeOf(heap.field(shared, layout.shared.data)) === array);
    const table = this.tableAt(heap.field(array, layout.bytecode.positions));
    const script = this.functions.scriptNumberOf(shared);
    return {
      identity,
      isCurrent: () => heap.is(shared, "shared") && this.functions.scriptNumberOf(shared) === script,
      generation: -1,
      frames: new Map(),
      lineAt(offset, last = offset) {
        const [first, ...others] = table.between(offset, last).map((position) => sourceAt(own, position.offset));
        return offset >= 0 && others.every(({ line }) => line === first.line) ? first : own.source;
      },
    };
  }

  /** A function's data is its bytecode, or baseline code or an `InterpreterData` that leads there. */
  private bytecodeOf(data: Address): Address {
    const { heap, layout } = this;
    const at = heap.is(data, "code") ? heap.field(data, layout.code.data) : data;
    return heap.is(at, "bytecode") ? at : heap.field(at, 8);
  }

  /** Functions from Node's snapshot may have something else there. */
  private tableAt(array: Address): PositionTable {
    const isTable = isReference(array) && this.heap.memory.i32(addressOf(array) + 8) === 0;
    return new PositionTable((isTable && unlessDamaged(() => this.heap.bytesOf(array))) || new Uint8Array(0));
  }

  private headerBefore(pc: Address, lowest: Address): Address {
    const { heap, headerMaps } = this;
    const last = pc - (pc % HEADER_STEP);
    const known = unlessDamaged(() => {
      for (let at = last; at >= lowest && headerMaps.size > 0; at -= HEADER_STEP)
        if (headerMaps.has(heap.memory.word(at))) return at;
      return undefined;
    });
    if (known) return known;
    for (let at = last; at >= lowest; at -= HEADER_STEP) {
      const map = heap.memory.word(at);
      if (map % 8 !== 1 || map > 2 ** 47 || !unlessDamaged(() => this.isHeader(at))) continue;
      headerMaps.add(map);
      return at;
    }
    expect(false);
  }

  /** A map's map is its own map. */
  private isHeader(at: Address): boolean {
    const { heap } = this;
    const meta = heap.field(heap.memory.word(at), 0);
    return heap.is(at + 1, "instructions") && heap.field(meta, 0) === meta;
  }

  private codeWithHeader(header: Address): MachineCode {
    const { heap } = this;
    const fields = this.layout.code;
    const known = this.byHeader.get(header);
    if (known?.generation === heap.memory.generation) return known;
    expect(this.headerMaps.has(heap.memory.word(header)));
    const holder = heap.field(header, 8);
    const [data, positions] = [heap.field(holder, fields.data), heap.field(holder, fields.positions)];
    const size = heap.memory.i32(addressOf(holder) + fields.size);
    const identity = `${data} ${positions} ${size}`;
    const code = isSame(known, identity) ? known : this.readCode(holder, identity);
    code.generation = heap.memory.generation;
    this.byHeader.set(header, code);
    return code;
  }

  private readCode(holder: Address, identity: string): MachineCode {
    const { heap, layout } = this;
    const { code: fields, baselineKind } = layout;
    expect(heap.is(holder, "code"));
    const [data, positions] = [heap.field(holder, fields.data), heap.field(holder, fields.positions)];
    const start = heap.field(holder, CODE_START);
    const kind = heap.memory.u8(addressOf(holder) + fields.flags) & KIND_BITS;
    const end = start + heap.memory.i32(addressOf(holder) + fields.size);
    const code = {
      identity,
      generation: -1,
      frames: new Map(),
      start,
      end,
      isPrologue: () => false,
      isCurrent: () => true,
    };
    if (kind > baselineKind) {
      const idOf = (): number => heap.element(data, layout.deoptimization.id);
      const id = idOf();
      return {
        ...code,
        kind: "optimised",
        isCurrent: () => idOf() === id,
        linesAt: this.optimisedLines(data, positions, code),
      };
    }
    if (kind < baselineKind) return { ...code, kind: kind === BUILTIN_KIND ? "builtin" : "other", linesAt: () => [] };
    const [array, table] = [this.bytecodeOf(data), heap.bytesOf(positions)];
    const bytes = heap.memory.bytes(addressOf(array) + layout.bytecode.data, heap.integer(array, 8));
    const offsetAt = (offset: number): number => bytecodeOffsetAt(table, bytes, this.sizes ?? bytes, offset);
    let bytecode: Bytecode | undefined;
    return {
      ...{ ...code, kind: "baseline", isPrologue: (offset) => offset < table[0] && offsetAt(offset) < 0 },
      isCurrent: () => bytecode?.isCurrent() ?? true,
      linesAt: (offset, closure) => {
        bytecode ??= this.bytecodeAt(array, closure);
        return [bytecode.lineAt(this.sizes ? offsetAt(offset) : -1)];
      },
    };
  }

  /** A position is in the function itself, or in an inlined call, which has a position in its turn. */
  private optimisedLines(
    data: Address,
    positions: Address,
    bounds: { start: Address; end: Address },
  ): MachineCode["linesAt"] {
    const { heap } = this;
    const { literals, inlinings, shared } = this.layout.deoptimization;
    const table = this.tableAt(positions);
    const wrapped = heap.element(data, shared);
    const own = this.functions.read(heap.is(wrapped, "shared") ? wrapped : heap.field(wrapped, 8));
    const calls = heap.bytesOf(heap.element(data, inlinings));
    const inlined = new Map<number, JsFunction>();
    if (table.isEmpty) {
      const linesAt = unlessDamaged(() => this.maglevLines(data, bounds));
      return (offset) => linesAt?.(offset) ?? (calls.length > 0 ? [UNKNOWN, own.source] : [own.source]);
    }
    return (offset) => {
      const lines: SourceLine[] = [];
      let position: Position = table.at(offset);
      while (position.inlining >= 0) {
        const at = INLINING_BYTES * position.inlining;
        const literal = calls.readInt32LE(at + 8);
        const callee =
          literal < 0
            ? own
            : remember(inlined, literal, () =>
                this.functions.read(heap.element(heap.element(data, literals), literal)),
              );
        expect(lines.push(sourceAt(callee, position.offset)) < MAX_INLINING);
        position = positionOf(Number(calls.readBigUInt64LE(at)));
      }
      return [...lines, sourceAt(own, position.offset)];
    };
  }

  private maglevLines(
    data: Address,
    bounds: { start: Address; end: Address },
  ): (offset: number) => SourceLine[] | undefined {
    const { heap, layout } = this;
    expect(layout.firstMaglevEntry !== undefined);
    const code = new MaglevCode(heap, data, layout.firstMaglevEntry, bounds);
    const functions = new Map<number, Bytecode>();
    const read = (literal: number): Bytecode => {
      const shared = heap.element(heap.element(data, layout.deoptimization.literals), literal);
      return this.readBytecode(this.bytecodeOf(heap.field(shared, layout.shared.data)), shared, "");
    };
    return (at) =>
      code
        .framesAt(at)
        ?.map(({ literal, offset, lastOffset }) =>
          remember(functions, literal, () => read(literal)).lineAt(offset, lastOffset),
        );
  }
}

function isSame<Code extends Known>(known: Code | undefined, identity: string): known is Code {
  return known?.identity === identity && unlessDamaged(known.isCurrent) === true;
}
