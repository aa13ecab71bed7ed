/** The index of the last value that is at most `key` in an ascending list, or -1. */
export function lastAtMost(sorted: ArrayLike<number>, key: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= key) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
