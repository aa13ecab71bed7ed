const MAX_SUGGESTIONS = 5;

/** Insertions, deletions, replacements and swaps of neighbours. */
function editDistance(one: string, other: string): number {
  let [older, old] = [[0], Array.from({ length: other.length + 1 }, (_, index) => index)];
  for (let row = 1; row <= one.length; row++) {
    const current = [row];
    for (let column = 1; column <= other.length; column++) {
      const replaced = old[column - 1] + (one[row - 1] === other[column - 1] ? 0 : 1);
      const swapped = one[row - 1] === other[column - 2] && one[row - 2] === other[column - 1] && row > 1 && column > 1;
      current[column] = Math.min(
        replaced,
        old[column] + 1,
        current[column - 1] + 1,
        swapped ? older[column - 2] + 1 : Infinity,
      );
    }
    [older, old] = [old, current];
  }
  return old[other.length];
}

/** The names that `wanted` may be a slip for, or a part of, nearest first. */
export function nearNames(wanted: string, names: Iterable<string>): string[] {
  const lower = wanted.toLowerCase();
  const slips = Math.min(3, Math.max(1, Math.floor(lower.length / 3)));
  const near: [name: string, distance: number][] = [];
  for (const name of names) {
    const extra = name.length - wanted.length;
    const distance = Math.abs(extra) <= slips ? editDistance(lower, name.toLowerCase()) : Infinity;
    if (distance <= slips) near.push([name, distance]);
    else if (lower.length >= 3 && name.toLowerCase().includes(lower)) near.push([name, slips + extra]);
  }
  near.sort((a, b) => a[1] - b[1] || (a[0] < b[0] ? -1 : 1));
  return near.slice(0, MAX_SUGGESTIONS).map(([name]) => name);
}

export function didYouMean(names: string[]): string {
  return names.length ? `; did you mean ${names.join(", ")}?` : "";
}
