import { Space } from "../../import/capture/segments.ts";
import { type Judgement, spaceAt } from "../../judge/verify/judgement.ts";
import { TupleTable } from "../../util/tuple-table.ts";

/** A frame's origin, evidence and address space, in one number. */
export function appearanceOf(stack: Judgement, at: number): number {
  return (
    (stack.origins[at] << 4) | (stack.evidence[at] << 2) | (at < stack.firstUser ? spaceAt(stack, at) : Space.User)
  );
}

/** Works something out once for each frame and appearance. */
export class AppearanceCache<T> {
  readonly values: T[] = [];
  private readonly keys = new TupleTable();

  constructor(private readonly compute: (stack: Judgement, at: number) => T) {}

  /** An index into `values`. `variant` stands for whatever else the value depends on. */
  idOf(stack: Judgement, at: number, variant = 0): number {
    const id = this.keys.intern(stack.frames[at], appearanceOf(stack, at), variant);
    if (id === this.values.length) this.values.push(this.compute(stack, at));
    return id;
  }

  get(stack: Judgement, at: number, variant = 0): T {
    return this.values[this.idOf(stack, at, variant)];
  }
}
