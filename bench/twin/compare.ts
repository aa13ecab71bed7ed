import type { FunctionId } from "./address-space.ts";

/** How a stack, leaf first, stands to the true one. */
export interface Comparison {
  /** It starts with every true frame down to `main` or the thread's start function. */
  complete: boolean;
  /** It holds that outermost function, whatever it lacks on the way. */
  rooted: boolean;
  /** It is complete, and nothing in it is false. */
  whole: boolean;
  trueFrames: number;
  falseFrames: number;
}

export function compare(stack: FunctionId[], truth: FunctionId[]): Comparison {
  // The entry point and the C library's start-up frames may be absent.
  const outermost = Math.max(
    0,
    truth.slice(0, -1).findLastIndex((id) => !id.includes("/libc.so")),
  );
  const complete = truth.slice(0, outermost + 1).every((id, depth) => stack[depth] === id);
  const trueFrames = commonSubsequenceLength(stack, truth);
  const falseFrames = stack.length - trueFrames;
  const rooted = stack.includes(truth[outermost]);
  return { complete, rooted, whole: complete && falseFrames === 0, trueFrames, falseFrames };
}

function commonSubsequenceLength(stack: FunctionId[], truth: FunctionId[]): number {
  // Most stacks have nothing false, and one pass shows that.
  let matched = 0;
  for (const id of truth) if (stack[matched] === id) matched++;
  if (matched === stack.length) return matched;

  const best = new Uint32Array(truth.length + 1);
  for (const id of stack) {
    for (let i = 1, diagonal = 0; i <= truth.length; i++) {
      const above = best[i];
      best[i] = id === truth[i - 1] ? diagonal + 1 : Math.max(above, best[i - 1]);
      diagonal = above;
    }
  }
  return best[truth.length];
}
