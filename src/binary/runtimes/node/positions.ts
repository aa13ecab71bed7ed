/** V8's tables from code to source. Each entry is a step from the last, seven bits to a byte. */
import { Cursor } from "../../../util/cursor.ts";
import { lastAtMost } from "../../../util/search.ts";

export interface Position {
  /** In characters from the start of the script. -1 if it is not known. */
  offset: number;
  /** Which inlined call it is in, or -1. */
  inlining: number;
}

const OFFSET_RANGE = 2 ** 30;

/** A `SourcePosition`: a flag for other languages, then both numbers, each plus 1. */
export function positionOf(packed: number): Position {
  return {
    offset: packed % 2 ? -1 : ((packed / 2) % OFFSET_RANGE) - 1,
    inlining: Math.floor(packed / 2 / OFFSET_RANGE) - 1,
  };
}

export class PositionTable {
  private readonly offsets: number[] = [];
  private readonly positions: number[] = [];

  constructor(bytes: Uint8Array) {
    const cursor = new Cursor(bytes);
    const signed = (): number => {
      const value = cursor.uleb();
      return value % 2 ? -(value + 1) / 2 : value / 2;
    };
    for (let offset = 0, position = 0; !cursor.done; ) {
      // Its sign says whether a statement starts there.
      const step = signed();
      offset += step < 0 ? -step - 1 : step;
      position += signed();
      this.offsets.push(offset);
      this.positions.push(position);
    }
  }

  get isEmpty(): boolean {
    return this.offsets.length === 0;
  }

  between(first: number, last: number): Position[] {
    const [from, to] = [first, last].map((offset) => lastAtMost(this.offsets, offset));
    return [this.at(first), ...this.positions.slice(from + 1, to + 1).map(positionOf)];
  }

  at(offset: number): Position {
    return positionOf(this.positions[lastAtMost(this.offsets, offset)] ?? 0);
  }
}

/** The two bytecodes that widen the operands of the next. */
const WIDEST_PREFIX = 1;

/** Baseline code's table has the size of its prologue, and then that of the machine code for each bytecode. -1 in the prologue. */
export function bytecodeOffsetAt(
  table: Uint8Array,
  bytecode: Uint8Array,
  sizes: Uint8Array,
  codeOffset: number,
): number {
  const cursor = new Cursor(table);
  let offset = -1;
  for (let end = cursor.uleb(), next = 0; end <= codeOffset && !cursor.done; end += cursor.uleb()) {
    offset = next;
    const first = bytecode[offset];
    next += first > WIDEST_PREFIX ? sizes[first] : 1 + sizes[((first + 1) * sizes.length) / 3 + bytecode[offset + 1]];
  }
  return offset;
}
