import { doubled } from "../util/column.ts";
import { HashMemo, nextHigh, nextLow } from "../util/hash-memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { FrameId } from "./frames.ts";
import { NO_STACK, type StackId, type StackTable } from "./stacks.ts";

export type TraceId = number;

/** Why a user stack has no more frames, as far as its maker said. */
export const Ending = {
  /** The kernel's walk, which never says. */
  Walked: 0,
  /** Another unwinder's result, which does not say either. */
  Given: 1,
  /** No user stack was asked for. */
  NotRecorded: 2,
  /** The unwind tables mark the last frame as outermost. */
  Outermost: 3,
  /** The last frame's return address is zero, which ends a stack by convention. */
  NullReturn: 4,
  ShortDump: 5,
  UnreadStack: 6,
  /** The last frame has no unwind rule, and its frame pointer led nowhere. */
  NoRule: 7,
  /** The last frame's rule gave nonsense. */
  BadRule: 8,
  /** The process was between images, inside exec. */
  InExec: 9,
  /** We have no unwinder for the architecture. */
  Foreign: 10,
  /** Someone shortened the stack when quoting it. */
  Elided: 11,
  /** Its reader knows, by the trace's tag. */
  Tagged: 12,
} as const;
export type Ending = (typeof Ending)[keyof typeof Ending];

const ENDING_BITS = 5;
const ENDING_MASK = (1 << ENDING_BITS) - 1;
export const NO_FRAME: FrameId = -1;

/** A trace in parts, as a row of integers. With no user stack, the leaf is `NO_FRAME`. */
export const Key = { Kind: 0, Kernel: 1, Callers: 2, Leaf: 3, Step: 4, Size: 5 } as const;
const MOST_KEYS = 256;
const [lows, highs] = [new Int32Array(MOST_KEYS), new Int32Array(MOST_KEYS)];
const oneKey = new Int32Array(Key.Size);

/** An event and an ending in one number. */
export function kindOf(event: number, ending: Ending): number {
  return (event << ENDING_BITS) | ending;
}

/** All that a verdict depends on: an event, a kernel stack, a user stack and its ending. Judged once each. */
export class TraceTable {
  size = 0;
  private endings = 0;
  private readonly ids = new HashMemo();
  private rows: Int32Array = new Int32Array(3 * 512);
  /** By trace. */
  samples: Float64Array = new Float64Array(512);
  /** (event, tag). A tagged trace holds an index into this where others hold their event. */
  private readonly tagged = new TupleTable();

  constructor(private readonly stacks: StackTable) {}

  intern(event: number, kernel: StackId, user: StackId, ending: Ending): TraceId {
    const { stacks } = this;
    const kind = kindOf(event, ending);
    const hasUser = user !== NO_STACK;
    oneKey[Key.Kind] = kind;
    oneKey[Key.Kernel] = kernel;
    oneKey[Key.Callers] = hasUser ? stacks.parent(user) : NO_STACK;
    oneKey[Key.Leaf] = hasUser ? stacks.frame(user) : NO_FRAME;
    oneKey[Key.Step] = hasUser ? stacks.packedStep(user) : 0;
    hashKeys(oneKey, 1);
    const trace = this.ids.intern(lows[0], highs[0], this.size);
    return trace < this.size ? trace : this.append(kind, kernel, user);
  }

  /** The same for up to 256 keys, whose user stacks need not exist yet. */
  internAll(keys: Int32Array, count: number, into: Int32Array): void {
    const { ids } = this;
    hashKeys(keys, count);
    // Stored only so that the reads happen.
    into[0] = ids.prefetch(lows, count);
    for (let index = 0; index < count; index++) {
      const trace = ids.intern(lows[index], highs[index], this.size);
      into[index] = trace;
      if (trace < this.size) continue;
      const at = Key.Size * index;
      const leaf = keys[at + Key.Leaf];
      const user =
        leaf === NO_FRAME ? NO_STACK : this.stacks.addLeaf(keys[at + Key.Callers], leaf, keys[at + Key.Step]);
      this.append(keys[at + Key.Kind], keys[at + Key.Kernel], user);
    }
  }

  /** What a trace that ends as `Tagged` takes in place of its event. */
  indexOfTagged(event: number, tag: number): number {
    return this.tagged.intern(event, tag, 0);
  }

  tag(trace: TraceId): number | undefined {
    return this.ending(trace) === Ending.Tagged
      ? this.tagged.second(this.rows[3 * trace + 2] >> ENDING_BITS)
      : undefined;
  }

  kernel(trace: TraceId): StackId {
    return this.rows[3 * trace];
  }

  user(trace: TraceId): StackId {
    return this.rows[3 * trace + 1];
  }

  event(trace: TraceId): number {
    const index = this.rows[3 * trace + 2] >> ENDING_BITS;
    return this.ending(trace) === Ending.Tagged ? this.tagged.first(index) : index;
  }

  ending(trace: TraceId): Ending {
    return (this.rows[3 * trace + 2] & ENDING_MASK) as Ending;
  }

  hasEnding(ending: Ending): boolean {
    return (this.endings & (1 << ending)) !== 0;
  }

  private append(kind: number, kernel: StackId, user: StackId): TraceId {
    const at = 3 * this.size;
    if (at === this.rows.length) {
      this.rows = doubled(this.rows);
      this.samples = doubled(this.samples);
    }
    this.endings |= 1 << (kind & ENDING_MASK);
    this.rows[at] = kernel;
    this.rows[at + 1] = user;
    this.rows[at + 2] = kind;
    return this.size++;
  }
}

function hashKeys(keys: Int32Array, count: number): void {
  for (let index = 0, at = 0; index < count; index++, at += Key.Size) {
    const kind = keys[at + Key.Kind];
    const kernel = keys[at + Key.Kernel];
    const callers = keys[at + Key.Callers];
    const leaf = keys[at + Key.Leaf];
    const step = keys[at + Key.Step];
    lows[index] = nextLow(nextLow(Math.imul(callers, 0x1e3779b1), kernel, kind), leaf, step);
    highs[index] = nextHigh(nextHigh(Math.imul(callers, 0x3c6ef373), kernel, kind), leaf, step);
  }
}
