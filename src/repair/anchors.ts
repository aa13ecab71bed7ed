import type { Profile } from "../profile/profile.ts";
import { NO_STACK, type StackId } from "../profile/stacks.ts";
import type { Address } from "../util/address.ts";
import { Column } from "../util/column.ts";
import { TupleTable } from "../util/tuple-table.ts";

const MATCHING_FRAMES = 3;

/** The outer ends of cut stacks: a task, three frames, and their stack addresses. */
export class Anchors {
  private readonly triples = new TupleTable();
  private readonly places = new TupleTable();
  private readonly anchors = new TupleTable();
  private readonly isOutermost = new Column(Int32Array);
  private readonly tasks = new Set<number>();

  constructor(private readonly profile: Profile) {}

  /** The anchor's id, or -1 for a stack too short to have one. */
  add(stack: StackId, task: number, stackPointer: Address): number {
    let anchor = -1;
    this.eachTriple(stack, stackPointer, true, (node, a, b, spA, spB, spC) => {
      const frame = this.profile.stacks.frame(node);
      anchor = this.anchors.intern(task, this.triples.intern(a, b, frame), this.places.intern(spA, spB, spC));
      this.isOutermost.set(frame, 1);
      this.tasks.add(task);
    });
    return anchor;
  }

  /** Reports each anchor that a stack passes through and goes beyond, with the node of the anchor's outermost frame. */
  match(stack: StackId, task: number, stackPointer: Address, found: (anchor: number, node: StackId) => void): void {
    if (!this.tasks.has(task)) return;
    this.eachTriple(stack, stackPointer, false, (node, a, b, spA, spB, spC) => {
      const triple = this.triples.find(a, b, this.profile.stacks.frame(node));
      const anchor = triple < 0 ? -1 : this.anchors.find(task, triple, this.places.find(spA, spB, spC));
      if (anchor >= 0) found(anchor, node);
    });
  }

  /** Visits the last three frames, or else every other run of three that could be an anchor. */
  private eachTriple(
    stack: StackId,
    stackPointer: Address,
    last: boolean,
    visit: (node: StackId, a: number, b: number, spA: number, spB: number, spC: number) => void,
  ): void {
    const { stacks } = this.profile;
    let [a, b, spA, spB, sp] = [0, 0, 0, 0, stackPointer | 0];
    for (let node = stack, count = 1; node !== NO_STACK; node = stacks.parent(node), count++) {
      const frame = stacks.frame(node);
      const isLast = stacks.parent(node) === NO_STACK;
      if (count >= MATCHING_FRAMES && isLast === last && (last || this.isOutermost.get(frame)))
        visit(node, a, b, spA, spB, sp);
      a = b;
      b = frame;
      spA = spB;
      spB = sp;
      sp = (sp + stacks.frameBytes(node)) | 0;
    }
  }
}
