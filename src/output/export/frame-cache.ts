import { TupleTable } from "../../util/tuple-table.ts";
import type { Judgement } from "../../verify/judgement.ts";

/** Works something out once for each frame as it appears in stacks: with its origin, evidence and address space. */
export class FrameCache<T> {
  readonly values: T[] = [];
  private readonly keys = new TupleTable();

  constructor(private readonly compute: (stack: Judgement, at: number) => T) {}

  /** An index into `values`. `variant` stands for whatever else the value depends on. */
  idOf(stack: Judgement, at: number, variant = 0): number {
    const appearance = (stack.origins[at] << 3) | (stack.evidence[at] << 1) | (at < stack.firstUser ? 1 : 0);
    const id = this.keys.intern(stack.frames[at], appearance, variant);
    if (id === this.values.length) this.values.push(this.compute(stack, at));
    return id;
  }

  get(stack: Judgement, at: number, variant = 0): T {
    return this.values[this.idOf(stack, at, variant)];
  }
}
