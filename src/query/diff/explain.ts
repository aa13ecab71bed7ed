/**
 * Where a change lies, when it is spread over many leaves. Callees are tried before their callers, and a caller counts
 * only with what they leave unexplained:
 *
 *     main +90 ─ compile +90 ─┬─ parse      +0
 *                             ├─ optimise  +60 ─ (forty leaves)     these two explain it,
 *                             └─ schedule  +30 ─ (twenty leaves)    and so compile does not
 */

import { isStartUp } from "../../profile/plumbing.ts";
import { type CallTree, ROOT } from "../call-tree.ts";
import { isUnnamed } from "../counted-stacks.ts";
import type { DiffTree } from "./margins.ts";
import type { DiffRow } from "./report.ts";

/** Of the largest change of any function. */
const LEAST_SHARE = 0.05;
/** Of a caller's own change: what the deeper ones must leave, and what makes it a leaf rather than a caller. */
const [LEAST_UNEXPLAINED, MOSTLY_ITSELF] = [0.5, 0.8];
/** Naming these says only that the program changed. */
const isEntry = (name: string): boolean => name === "main" || isStartUp(name);

/** The indexes of the rows. */
export function explainingCallers(rows: readonly DiffRow[], treeOf: () => DiffTree): Set<number> {
  const amountOf = (row: number): number => rows[row].totalChange.amount;
  const changed = [...rows.keys()].filter((row) => rows[row].totalSignificant);
  const least = LEAST_SHARE * changed.reduce((most, row) => Math.max(most, Math.abs(amountOf(row))), 0);
  const candidates = changed.filter(
    (row) => Math.abs(amountOf(row)) >= least && !isEntry(rows[row].function) && !isUnnamed(rows[row]),
  );
  const callers = new Set<number>();
  if (candidates.length === 0) return callers;
  const { tree, own } = treeOf();
  const unexplained = Float64Array.from({ length: tree.size }, (_, node) => own.after.get(node) - own.before.get(node));
  const depths = deepestOf(tree, rows.length);
  const sizeOf = (row: number): number => rows[row].before.total + rows[row].after.total;
  const isUnder = new Uint8Array(tree.size);
  for (const row of candidates.sort((a, b) => sizeOf(a) - sizeOf(b) || depths[b] - depths[a])) {
    let left = 0;
    for (let node = ROOT + 1; node < tree.size; node++) {
      isUnder[node] = isUnder[tree.parent(node)] | Number(tree.label(node) === row);
      if (isUnder[node]) left += unexplained[node];
    }
    if (left / amountOf(row) < LEAST_UNEXPLAINED || Math.abs(left) < least) continue;
    for (let node = ROOT; node < tree.size; node++) if (isUnder[node]) unexplained[node] = 0;
    const { before, after, significant } = rows[row];
    if (!significant || (after.self - before.self) / amountOf(row) < MOSTLY_ITSELF) callers.add(row);
  }
  return callers;
}

function deepestOf(tree: CallTree, labels: number): Int32Array {
  const [ofNode, ofLabel] = [new Int32Array(tree.size), new Int32Array(labels)];
  for (let node = ROOT + 1; node < tree.size; node++) {
    ofNode[node] = ofNode[tree.parent(node)] + 1;
    ofLabel[tree.label(node)] = Math.max(ofLabel[tree.label(node)], ofNode[node]);
  }
  return ofLabel;
}
