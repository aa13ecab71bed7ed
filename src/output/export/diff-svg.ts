import { type NodeId, ROOT } from "../../query/call-tree.ts";
import type { DiffTree } from "../../query/diff/margins.ts";
import type { DiffReport } from "../../query/diff/report.ts";
import { unitFromReport } from "../../query/subject.ts";
import { percent, printable } from "../../util/text.ts";
import { wrap } from "../terminal/style.ts";
import { amountOf } from "./amounts.ts";
import { type BoxChange, boxChange, SHADES, SHADES_IN_WORDS, type Shade, STRIPES, titleOf } from "./changes.ts";
import { caption, drawn, heightOf, layOut, MARGIN, opening } from "./drawing.ts";
import { conclusionOf } from "./verdict-words.ts";

const TITLE = 28;
const LINE = 18;
const GRAPH_HEADING = 40;
/** In pixels: the space between neighbours, which often have one colour. */
const SEAM = 1;
const CHARACTERS_IN_A_LINE = 150;

const FILLS: Record<Shade, string> = {
  ...SHADES,
  "less-unsure": "url(#less-unsure)",
  "more-unsure": "url(#more-unsure)",
};

/** Both recordings at one scale, since a single graph cannot show code that is gone. Colours give the change. */
export function diffSvg(report: DiffReport, { tree, own, margins }: DiffTree): string {
  const [before, after, variance] = [own.before, own.after, own.variance].map((self) => tree.totals(self));
  const unit = unitFromReport(report.unit);
  const names = report.functions.map((row) => printable(row.function));
  const changeAt = (node: NodeId): BoxChange => {
    const measured = { before: before[node], after: after[node], variance: variance[node] };
    return boxChange(measured, node === ROOT ? undefined : report.functions[tree.label(node)], report, margins);
  };
  const lines = [
    conclusionOf(report),
    SHADES_IN_WORDS,
    ...report.warnings.map((warning) => `Warning: ${warning}`),
  ].flatMap((line) => wrap(line, CHARACTERS_IN_A_LINE));
  const parts = lines.map((line, at) => caption(line, TITLE + LINE * (at + 1)));
  let y = TITLE + LINE * lines.length;
  for (const [label, side, totals] of [
    ["Before", report.before, before],
    ["After", report.after, after],
  ] as const) {
    const boxes = layOut(tree, names, totals, Math.max(before[ROOT], after[ROOT])).filter(({ width }) => width >= SEAM);
    const facts = `${amountOf(side.total, unit)}, ${percent(side.trusted, side.total)} on whole or plausible stacks`;
    parts.push(caption(`${label}: ${side.command ?? side.file}, ${facts}`, y + GRAPH_HEADING - MARGIN, "bold 13px"));
    y += GRAPH_HEADING + heightOf(boxes);
    for (const box of boxes) {
      const { shade, words } = changeAt(box.node);
      parts.push(drawn(box, y, words, [[1 - Math.min(SEAM / box.width, 0.25), FILLS[shade]]]));
    }
  }
  return `${opening(titleOf(report), y + MARGIN)}${patterns()}${parts.join("")}</svg>\n`;
}

function patterns(): string {
  const pattern = ([id, colour]: [string, string]): string =>
    `<pattern id="${id}" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">` +
    `<path d="M0 0h5v5H0z" fill="${SHADES.same}"/><path d="M0 0h2v5H0z" fill="${colour}"/></pattern>\n`;
  return Object.entries(STRIPES).map(pattern).join("");
}
