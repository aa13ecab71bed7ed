/** The tree of a function's callers or callees. */
import { isStartUp } from "../../profile/plumbing.ts";
import type { Relative, TreeShape } from "../../query/relatives.ts";
import type { ReportUnit } from "../../query/subject.ts";
import { basename, percent } from "../../util/text.ts";
import { amountIn, moduleLabel, type NamedRow, namedTable, prose, suffixOf } from "./figures.ts";
import type { Style } from "./style.ts";

const LEAST_SHARE = 0.01;
/** Of a chain that all the same weight passes through, these many are shown at its start and its end. */
const [CHAIN_HEAD, CHAIN_TAIL, LEAST_FOLDED] = [4, 2, 3];

export function treeLines(
  root: Relative,
  heading: "callers" | "callees",
  { whole, unit, depth, by }: TreeShape & { whole: number; unit: ReportUnit },
  style: Style,
): string[] {
  const rows: NamedRow[] = [];
  const arrow = heading === "callers" ? "← " : "→ ";
  const folds = depth === undefined;
  let isFolded = false;
  const shownUnder = ({ children }: Relative): Relative[] =>
    children.filter(({ total }) => total >= LEAST_SHARE * root.total);
  const addRow = (relative: Relative, prefix: string): void => {
    const { added, total, file, line, module } = relative;
    const mark = added === 0 ? "" : added === total ? " [added]" : ` [${percent(added, total)} added]`;
    rows.push({
      figures: [{ text: percent(total, whole), paint: style.bold }, { text: amountIn(unit, total) }],
      prefix,
      name:
        by === "module" && relative !== root ? moduleLabel(relative.function) || relative.function : relative.function,
      suffix: suffixOf(relative) + (file ? ` ${basename(file)}:${line ?? "?"}` : "") + mark,
      where: moduleLabel(module),
    });
  };
  const add = (first: Relative, prefix: string, indent: string): void => {
    if (folds && first !== root && heading === "callers" && isAllStartUp(first)) {
      const causesOf = (relative: Relative): Relative[] =>
        isCause(relative) ? [relative] : relative.children.flatMap(causesOf);
      add(
        { function: "[start-up]", module: first.module, total: first.total, added: 0, children: causesOf(first) },
        prefix,
        indent,
      );
      return;
    }
    // A chain without forks stays in one column, as stacks are deep and the screen is narrow.
    const chain = [first];
    for (let next = shownUnder(first); next.length === 1; next = shownUnder(next[0])) {
      if (next[0].total < first.total - LEAST_SHARE * root.total || isAllStartUp(next[0])) break;
      chain.push(next[0]);
    }
    const folded =
      folds && chain.length >= CHAIN_HEAD + LEAST_FOLDED + CHAIN_TAIL ? chain.slice(CHAIN_HEAD, -CHAIN_TAIL) : [];
    for (const relative of chain) {
      if (!folded.includes(relative)) addRow(relative, relative === first ? prefix : indent + arrow);
      else if (relative === folded[0]) {
        const name = `… ${folded.length} more${folded.some(({ added }) => added > 0) ? ", some added" : ""}`;
        rows.push({ figures: [{ text: "" }, { text: "" }], prefix: indent + arrow, name, where: "" });
        isFolded = true;
      }
    }
    const shown = shownUnder(chain[chain.length - 1]);
    if (shown.length === 1) add(shown[0], indent + arrow, indent);
    else
      for (const child of shown) {
        const isLast = child === shown.at(-1);
        add(child, indent + (isLast ? "└─" : "├─"), indent + (isLast ? "  " : "│ "));
      }
  };
  add(root, "", "");
  const note = `Branches under 1% of the first row are left out.${isFolded ? " With --depth, no chain is folded." : ""}`;
  return [...namedTable(["share", "amount", heading, "module"], rows, style), ...prose(note, style).map(style.dim)];
}

/** Whether all from here outwards is the C library's start-up, of which a stripped one names only a part. */
function isAllStartUp({ function: name, children }: Relative): boolean {
  const isNamed = isStartUp(name);
  if (!isNamed && !/^libc\.so[.\d]*\+0x/.test(name)) return false;
  return children.every((child) => isAllStartUp(child) || (isNamed && isCause(child)));
}

/** Such as `[unknown: missing-binary]`. */
function isCause({ module, children }: Relative): boolean {
  return module === "" && children.length === 0;
}
