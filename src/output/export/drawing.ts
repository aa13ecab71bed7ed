/** What flame graphs in SVG have in common. */
import { type CallTree, type NodeId, ROOT } from "../../query/call-tree.ts";
import { printable } from "../../util/text.ts";
import { briefName, fitted } from "./brief-names.ts";
import { escapeMarkup } from "./markup.ts";

const WIDTH = 1200;
export const MARGIN = 10;
export const ROW = 17;
const CHARACTER = 6.7;
const MIN_BOX = 0.1;
const MAX_TITLE = 1000;

/** In pixels, but for the depth. */
export interface Box {
  node: NodeId;
  name: string;
  depth: number;
  x: number;
  width: number;
}

/** The boxes that are wide enough to see, the root first. `full` is the weight that fills the picture's width. */
export function layOut(tree: CallTree, names: readonly string[], totals: Float64Array, full = totals[ROOT]): Box[] {
  if (totals[ROOT] === 0) return [];
  const scale = (WIDTH - 2 * MARGIN) / full;
  const nextStart = new Float64Array(tree.size);
  const depths = new Int32Array(tree.size);
  const boxes: Box[] = [{ node: ROOT, name: "all", depth: 0, x: MARGIN, width: totals[ROOT] * scale }];
  for (const node of tree.preorder(names)) {
    const [parent, width] = [tree.parent(node), totals[node] * scale];
    const [start, depth] = [nextStart[parent], depths[parent] + 1];
    nextStart[parent] += totals[node];
    nextStart[node] = start;
    depths[node] = depth;
    if (width >= MIN_BOX) boxes.push({ node, name: names[tree.label(node)], depth, x: MARGIN + start * scale, width });
  }
  return boxes;
}

export function heightOf(boxes: Box[]): number {
  return ROW * boxes.reduce((rows, { depth }) => Math.max(rows, depth + 1), 1);
}

/** The start of a picture, as far as its title. */
export function opening(title: string, height: number): string {
  return `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}">
<style>text { font: 11px monospace; fill: #16181d; white-space: pre } g:hover rect { stroke: #16181d }</style>
<rect width="100%" height="100%" fill="#fff"/>
${caption(title, 26, "bold 17px")}`;
}

export function caption(text: string, y: number, font = "13px"): string {
  return `<text x="${MARGIN}" y="${y}" style="font: ${font} sans-serif">${escapeMarkup(printable(text))}</text>\n`;
}

/** `layers` are painted over one another from the left, each across a fraction of the box. `base` is the root's foot. */
export function drawn(box: Box, base: number, figures: string, layers: [fraction: number, fill: string][]): string {
  const { name, depth, x, width } = box;
  const y = base - ROW * (depth + 1);
  const title = `${name.length > MAX_TITLE ? fitted(briefName(name), MAX_TITLE) : name} (${figures})`;
  const rects = layers
    .filter(([fraction]) => fraction > 0)
    .map(
      ([fraction, fill]) =>
        `<rect x="${x.toFixed(2)}" y="${y}" width="${(fraction * width).toFixed(2)}" height="${ROW - 1}" rx="1" fill="${fill}"/>`,
    );
  const room = Math.floor((width - 6) / CHARACTER);
  const label =
    room >= 3
      ? `<text x="${(x + 3).toFixed(2)}" y="${y + 12}">${escapeMarkup(fitted(briefName(name), room))}</text>`
      : "";
  return `<g><title>${escapeMarkup(title)}</title>${rects.join("")}${label}</g>\n`;
}
