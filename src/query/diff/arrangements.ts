/** The other ways in which runs could have fallen on the two sides, had the sides made no difference. */

/** All the ways to swap ten pairs. Beyond that, they are drawn. */
const MOST = 1024;

/**
 * Each lists the runs with the earlier side's first. Runs are numbered in that order too, so 0, 1, 2... is what happened.
 * Pairs are only swapped, which leaves out what the two runs of a pair have in common.
 */
export function arrangementsOf(before: number, after: number, isPaired: boolean): Int32Array[] {
  const random = seededRandom();
  const runs = Int32Array.from({ length: before + after }, (_, run) => run);
  const swap = (order: Int32Array, a: number, b: number): void => {
    [order[a], order[b]] = [order[b], order[a]];
  };
  const isExhaustive = isPaired && 2 ** before <= MOST;
  return Array.from({ length: isExhaustive ? 2 ** before : MOST }, (_, index) => {
    const order = runs.slice();
    for (let at = 0; at < before; at++) {
      if (!isPaired) swap(order, at, at + Math.floor(random() * (order.length - at)));
      else if (isExhaustive ? (index >> at) & 1 : random() < 0.5) swap(order, at, before + at);
    }
    return order;
  });
}

/** How many ways there are to choose the earlier side's runs. */
export function countOfChoices(before: number, after: number): number {
  let count = 1;
  for (let chosen = 1; chosen <= before; chosen++) count = (count * (after + chosen)) / chosen;
  return count;
}

/** The same recordings must always give the same answer. */
function seededRandom(): () => number {
  let state = 1;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}
