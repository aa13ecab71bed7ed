/**
 * The stacks in an order where all that stand on one follow it, so that they are a range. Index 0 is the empty stack.
 *
 *     index   0        1      2       3      4
 *     frame   (none)   main   parse   read   print
 *     level   0        1      2       3      2
 *     end     5        5      4       4      5
 */

import type { StackTable } from "../profile/profile.ts";

export interface StackOrder {
  /** By stack, plus one. */
  indexOf: Int32Array;
  /** By index. `end` is the first that does not stand on it. */
  judgedFrame: Int32Array;
  level: Int32Array;
  end: Int32Array;
}

/** A page sums the same stacks again for each selection. */
const known = new WeakMap<StackTable, StackOrder>();

export function orderOf(stacks: StackTable): StackOrder {
  const order = known.get(stacks) ?? arrange(stacks);
  known.set(stacks, order);
  return order;
}

function arrange({ parent, judgedFrame: judgedOf, length }: StackTable): StackOrder {
  const [sizes, indexOf, judgedFrame, level, end] = Array.from({ length: 5 }, () => new Int32Array(length + 1));
  for (let stack = length - 1; stack >= 0; stack--) sizes[parent[stack] + 1] += ++sizes[stack + 1];
  // Until all of a stack's callees have their indexes, its `end` is where the next one goes.
  end[0] = 1;
  for (let stack = 0; stack < length; stack++) {
    const outer = indexOf[parent[stack] + 1];
    const index = end[outer];
    end[outer] += sizes[stack + 1];
    indexOf[stack + 1] = index;
    judgedFrame[index] = judgedOf[stack];
    level[index] = level[outer] + 1;
    end[index] = index + 1;
  }
  return { indexOf, judgedFrame, level, end };
}
