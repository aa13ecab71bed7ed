/**
 * Maglev, the middle tier from Node 24 on, keeps no positions. But at each check and each call it says which interpreted
 * frames would take its place, as a "translation". The formats are those of V8 13.6's src/deoptimizer and
 * src/codegen/maglev-safepoint-table.h.
 */
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { lastAtMost } from "../../../util/search.ts";
import { OpKind } from "../../arch/arch.ts";
import { archOfProcess } from "../../arch/select.ts";
import { expect } from "../memory/memory.ts";
import type { Heap } from "./heap.ts";

export interface InterpretedFrame {
  /** Its function's index among the code's literals. */
  literal: number;
  /** In its bytecode. -1 if it is not known. */
  offset: number;
  /** If it may have gone further, how far. */
  lastOffset?: number;
}

/** By opcode. Any higher byte is the last opcode, with its operand added. */
const OPERANDS = Array.from("643321343331003311101111111111111111101111121", Number);
const [INTERPRETED, BEGIN, REPEAT] = [[0, 1], [14, 15], OPERANDS.length - 1];
/** Each entry of `DeoptimizationData` has a bytecode offset, its translation's start, and the code that it leaves by. */
const Entry = { Translation: 1, Exit: 2, Length: 3 } as const;
const SAFEPOINT_HEADER = 16;
const MAX_LEAVES = 1024;

/** Each is an opcode and its operands. A translation may repeat stretches of an earlier one. */
function stepsAt(bytes: Uint8Array, start: number, mayRepeat = true): number[][] {
  const cursor = new Cursor(bytes.subarray(start));
  const steps: number[][] = [];
  let earlier: number[][] = [];
  while (!cursor.done) {
    const opcode = cursor.u8();
    if (BEGIN.includes(opcode) !== (steps.length === 0)) break;
    const operands = Array.from({ length: OPERANDS[opcode] ?? 0 }, () => cursor.uleb());
    if (steps.length === 0 && operands[0] > 0 && mayRepeat) earlier = stepsAt(bytes, start - operands[0], false);
    if (opcode < REPEAT) steps.push([opcode, ...operands]);
    else {
      const end = steps.length + (operands[0] ?? opcode - OPERANDS.length);
      expect(end <= earlier.length);
      for (const step of earlier.slice(steps.length, end)) steps.push(step);
    }
  }
  return steps;
}

function signed(value: number): number {
  return value % 2 ? -(value - 1) / 2 : value / 2;
}

export class MaglevCode {
  private readonly translations: Uint8Array;
  /** The start of a translation, by the offset that a call returns to. */
  private readonly calls = new Map<number, number>();
  /** In order, the end of each check, call or jump, and its translation's start. A jump has none. */
  private readonly ends: number[] = [];
  private readonly starts: (number | undefined)[] = [];
  private leaves: InterpretedFrame[] | undefined;

  constructor(heap: Heap, data: Address, firstEntry: number, { start, end }: { start: Address; end: Address }) {
    const { memory } = heap;
    this.translations = heap.bytesOf(heap.element(data, 0));
    const count = (heap.integer(data, 8) - firstEntry) / Entry.Length;
    const field = (entry: number, part: number): number =>
      heap.element(data, firstEntry + Entry.Length * entry + part) / 2 ** 32;
    expect(Number.isInteger(count));
    const exits = new Map<number | undefined, number>();
    for (let entry = 0; entry < count; entry++) exits.set(field(entry, Entry.Exit), field(entry, Entry.Translation));

    const [length, form] = [memory.i32(end + 4), memory.i32(end + 8)];
    const [registerBytes, pcBytes, entryBytes] = [1, 4, 7].map((shift) => (form >> shift) & 7);
    const size = 2 * pcBytes + entryBytes + 1 + registerBytes;
    const table = memory.bytes(end + SAFEPOINT_HEADER, form & 1 ? length * size : 0);
    for (let at = 0; at < table.length; at += size) {
      const entry = table.readUIntLE(at + pcBytes, entryBytes) - 1;
      if (entry >= 0) this.calls.set(table.readUIntLE(at, pcBytes), field(entry, Entry.Translation));
    }

    const code = { bytes: memory.bytes(start, end - start), address: 0, gotBase: 0 };
    for (const op of archOfProcess("x86_64", false)?.scan(code) ?? []) {
      const translation = op.kind === OpKind.Branch ? exits.get(op.target) : this.calls.get(op.end);
      if (translation === undefined && op.kind !== OpKind.Jump && op.kind !== OpKind.Return) continue;
      this.ends.push(op.end);
      this.starts.push(translation);
    }
  }

  /** Innermost first, as at the nearest check or call in the same stretch of code. */
  framesAt(offset: number): InterpretedFrame[] | undefined {
    const before = lastAtMost(this.ends, offset);
    const start = this.starts[before + 1] ?? this.starts[before];
    if (start === undefined) return undefined;
    const frames = this.framesOf(start);
    if (this.calls.has(offset + 1)) return frames;
    // Checks share the place of the first since the last side effect.
    const [leaf] = frames;
    this.leaves ??= this.starts
      .slice(0, MAX_LEAVES)
      .flatMap((each) => (each === undefined ? [] : this.framesOf(each)[0]));
    const later = this.leaves.filter(({ literal, offset }) => literal === leaf.literal && offset > leaf.offset);
    leaf.lastOffset = Math.min(...later.map(({ offset }) => offset - 1));
    return frames;
  }

  private framesOf(start: number): InterpretedFrame[] {
    const frames = stepsAt(this.translations, start)
      .filter(([opcode]) => INTERPRETED.includes(opcode))
      .map(([, offset, literal]) => ({ literal: signed(literal), offset: signed(offset) }));
    expect(frames.length > 0);
    return frames.reverse();
  }
}
