import type { FrameId } from "../../binary/frames.ts";
import { doubled } from "../../util/column.ts";
import { HashIndex, NO_ID, nextHash } from "../../util/hash-index.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { Ending, type Method, type Segment, type SegmentListId, SegmentLists, Space } from "./segments.ts";
import { NO_STACK, type StackId, type StackTable } from "./stacks.ts";

export type TraceId = number;

/** A process's first thread is its main one. */
export const ThreadKind = { Unknown: 0, Main: 1, Spawned: 2 } as const;
export type ThreadKind = (typeof ThreadKind)[keyof typeof ThreadKind];

export function threadKindOf(pid: number, tid: number): ThreadKind {
  return pid <= 0 ? ThreadKind.Unknown : pid === tid ? ThreadKind.Main : ThreadKind.Spawned;
}

const [METHOD_SHIFT, THREAD_SHIFT, EVENT_SHIFT] = [5, 7, 9];
const ENDING_MASK = (1 << METHOD_SHIFT) - 1;
export const NO_FRAME: FrameId = -1;

/** A trace in parts, as a row of integers. With no user stack, the leaf is `NO_FRAME`. */
export const Key = { Kind: 0, Inner: 1, Callers: 2, Leaf: 3, Step: 4, Size: 5 } as const;
const MOST_KEYS = 256;
const hashes = new Int32Array(MOST_KEYS);
const oneKey = new Int32Array(Key.Size);

/** An event and a kind of thread, with the method and ending of the user segment, in one number. */
export function kindOf(event: number, method: Method, ending: Ending, thread: ThreadKind = ThreadKind.Unknown): number {
  return (event << EVENT_SHIFT) | (thread << THREAD_SHIFT) | (method << METHOD_SHIFT) | ending;
}

/**
 * All that a verdict depends on: an event, a kind of thread and a list of segments. The outermost is always the user's, which may be
 * empty. Nearly every sample has another, so it lies in the trace's own row, and the inner ones in shared lists.
 */
export class TraceTable {
  size = 0;
  readonly segments = new SegmentLists();
  private endings = 0;
  private readonly ids = new HashIndex();
  private rows: Int32Array = new Int32Array(3 * 512);
  /** By trace. */
  samples: Float64Array = new Float64Array(512);
  /** (event, tag). A tagged trace holds an index into this where others hold their event. */
  private readonly tagged = new TupleTable();

  constructor(private readonly stacks: StackTable) {}

  intern(kind: number, inner: SegmentListId, user: StackId): TraceId {
    const { stacks } = this;
    const hasUser = user !== NO_STACK;
    oneKey[Key.Kind] = kind;
    oneKey[Key.Inner] = inner;
    oneKey[Key.Callers] = hasUser ? stacks.parent(user) : NO_STACK;
    oneKey[Key.Leaf] = hasUser ? stacks.frame(user) : NO_FRAME;
    oneKey[Key.Step] = hasUser ? stacks.packedStep(user) : 0;
    const hash = hashOfKey(oneKey, 0);
    const trace = this.find(hash, oneKey, 0);
    return trace === NO_ID ? this.append(hash, kind, inner, user) : trace;
  }

  /** The same for up to 256 keys, whose user stacks need not exist yet. */
  internAll(keys: Int32Array, count: number, into: Int32Array): void {
    for (let index = 0; index < count; index++) hashes[index] = hashOfKey(keys, Key.Size * index);
    this.prefetch(count, into);
    for (let index = 0, at = 0; index < count; index++, at += Key.Size) {
      into[index] = this.find(hashes[index], keys, at);
      if (into[index] !== NO_ID) continue;
      const leaf = keys[at + Key.Leaf];
      const user =
        leaf === NO_FRAME ? NO_STACK : this.stacks.addLeaf(keys[at + Key.Callers], leaf, keys[at + Key.Step]);
      into[index] = this.append(hashes[index], keys[at + Key.Kind], keys[at + Key.Inner], user);
    }
  }

  /** What a trace that ends as `Tagged` takes in place of its event. */
  indexOfTagged(event: number, tag: number): number {
    return this.tagged.intern(event, tag, 0);
  }

  tag(trace: TraceId): number | undefined {
    return this.ending(trace) === Ending.Tagged ? this.tagged.second(this.kind(trace) >> EVENT_SHIFT) : undefined;
  }

  /** Innermost first. */
  segmentsOf(trace: TraceId): Segment[] {
    const user = { space: Space.User, method: this.method(trace), ending: this.ending(trace), stack: this.user(trace) };
    return [...this.inner(trace), user];
  }

  /** The segments inside the user's. */
  inner(trace: TraceId): readonly Segment[] {
    return this.segments.lists[this.innerId(trace)];
  }

  innerId(trace: TraceId): SegmentListId {
    return this.rows[3 * trace];
  }

  user(trace: TraceId): StackId {
    return this.rows[3 * trace + 1];
  }

  kind(trace: TraceId): number {
    return this.rows[3 * trace + 2];
  }

  event(trace: TraceId): number {
    const index = this.kind(trace) >> EVENT_SHIFT;
    return this.ending(trace) === Ending.Tagged ? this.tagged.first(index) : index;
  }

  /** The user segment's, as is the ending. */
  method(trace: TraceId): Method {
    return ((this.kind(trace) & ((1 << THREAD_SHIFT) - 1)) >> METHOD_SHIFT) as Method;
  }

  ending(trace: TraceId): Ending {
    return (this.kind(trace) & ENDING_MASK) as Ending;
  }

  thread(trace: TraceId): ThreadKind {
    return ((this.kind(trace) & ((1 << EVENT_SHIFT) - 1)) >> THREAD_SHIFT) as ThreadKind;
  }

  hasEnding(ending: Ending): boolean {
    return (this.endings & (1 << ending)) !== 0;
  }

  /**
   * Brings into the processor's cache what the keys will be compared with. The reads of one loop do not wait for each
   * other, and they are stored only so that they happen.
   */
  private prefetch(count: number, scratch: Int32Array): void {
    const { ids, stacks } = this;
    ids.findLikely(hashes, count, scratch);
    for (let index = 0; index < count; index++) scratch[index] = Math.max(this.user(scratch[index]), 0);
    for (let index = 0; index < count; index++) scratch[index] = stacks.parent(scratch[index]);
  }

  private find(hash: number, keys: Int32Array, at: number): TraceId {
    const { ids } = this;
    for (let slot = ids.firstSlot(hash); ; slot = ids.nextSlot(hash, slot)) {
      const trace = ids.idAt(slot);
      if (trace === NO_ID || this.hasKey(trace, keys, at)) return trace;
    }
  }

  private hasKey(trace: TraceId, keys: Int32Array, at: number): boolean {
    if (this.kind(trace) !== keys[at + Key.Kind] || this.innerId(trace) !== keys[at + Key.Inner]) return false;
    const user = this.user(trace);
    return user === NO_STACK
      ? keys[at + Key.Leaf] === NO_FRAME
      : this.stacks.is(user, keys[at + Key.Callers], keys[at + Key.Leaf], keys[at + Key.Step]);
  }

  private append(hash: number, kind: number, inner: SegmentListId, user: StackId): TraceId {
    const at = 3 * this.size;
    if (at === this.rows.length) {
      this.rows = doubled(this.rows);
      this.samples = doubled(this.samples);
    }
    this.endings |= 1 << (kind & ENDING_MASK);
    this.rows[at] = inner;
    this.rows[at + 1] = user;
    this.rows[at + 2] = kind;
    this.ids.add(hash, this.size);
    return this.size++;
  }
}

function hashOfKey(keys: Int32Array, at: number): number {
  const outer = nextHash(Math.imul(keys[at + Key.Callers], 0x1e3779b1), keys[at + Key.Inner], keys[at + Key.Kind]);
  return nextHash(outer, keys[at + Key.Leaf], keys[at + Key.Step]);
}
