import { basename } from "node:path";
import { CallTree, type NodeId, ROOT } from "../../analysis/call-tree.ts";
import type { Results } from "../../analysis/results.ts";
import { onlyEvents, unitOf } from "../../analysis/weights.ts";
import type { EventInfo } from "../../input/records.ts";
import { remember } from "../../util/memo.ts";
import { grouped, percent, printable } from "../../util/text.ts";
import { isAdded, ORIGINS, type Origin } from "../../verify/judgement.ts";
import { briefName, fitted } from "./brief-names.ts";
import { chunksOfText } from "./chunks.ts";
import { escapeMarkup } from "./markup.ts";
import { NameTree } from "./name-tree.ts";
import type { ExportSettings } from "./settings.ts";

const WIDTH = 1200;
const MARGIN = 10;
const HEADER = 62;
const ROW = 17;
const CHARACTER = 6.7;
const MIN_BOX = 0.1;
const MAX_TITLE = 1000;
const ADDED_COLOUR = "#bda6f7";
const CAUSE_COLOUR = "#c9ccd1";
const CAUSE_ROOT = /^\[(broken|unknown): /;

interface Box {
  name: string;
  depth: number;
  start: number;
  weight: number;
  /** How much of the weight repair added, by origin. */
  added: Map<Origin, number> | undefined;
}

/** A flame graph with no script in it. A function keeps one box, and the part that repair added is violet. */
export function svg(results: Results, settings: ExportSettings): Iterable<Uint8Array> {
  return chunksOfText(document(results, settings));
}

function* document(results: Results, settings: ExportSettings): Generator<string> {
  const events = onlyEvents(results.profile, settings.weight, "svg");
  const event: EventInfo | undefined = results.profile.info.events[events[0]];
  const boxes = layOut(NameTree.ofSamples(results, settings, events));
  const [total, unit] = [boxes[0].weight, unitOf(event, settings.weight)];
  const height = HEADER + ROW * boxes.reduce((rows, { depth }) => Math.max(rows, depth + 1), 0) + MARGIN;
  const title = `${basename(results.file)}, ${settings.repair ? "repaired" : "as recorded"}`;
  const amount = `${grouped(total)} ${unit}${event ? ` of ${event.name}` : ""}`;
  const legend = settings.repair && settings.marks ? ". Violet: added by repair." : "";
  yield `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}">
<style>text { font: 11px monospace; fill: #16181d; white-space: pre } g:hover rect { stroke: #16181d }</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="${MARGIN}" y="26" style="font: bold 17px sans-serif">${escapeMarkup(printable(title))}</text>
<text x="${MARGIN}" y="46" style="font: 13px sans-serif">${escapeMarkup(printable(amount))}${legend}</text>
`;
  if (total > 0) for (const box of boxes) yield drawn(box, total, unit, height - MARGIN - ROW * (box.depth + 1));
  yield "</svg>\n";
}

/** The boxes that are wide enough to see, the whole profile first. */
function layOut(marked: NameTree): Box[] {
  const { tree, added } = withoutMarks(marked);
  const totals = tree.totals();
  const least = (totals[ROOT] * MIN_BOX) / (WIDTH - 2 * MARGIN);
  const nextStart = new Float64Array(tree.size);
  const depths = new Int32Array(tree.size);
  const boxes: Box[] = [{ name: "all", depth: 0, start: 0, weight: totals[ROOT], added: undefined }];
  for (const node of tree.preorder(marked.labels.plainNames)) {
    const [parent, weight] = [tree.parent(node), totals[node]];
    const [start, depth] = [nextStart[parent], depths[parent] + 1];
    nextStart[parent] += weight;
    nextStart[node] = start;
    depths[node] = depth;
    if (weight < least) continue;
    boxes.push({ name: marked.labels.plainNames[tree.label(node)], depth, start, weight, added: added.get(node) });
  }
  return boxes;
}

function withoutMarks({ tree: marked, labels: { plainNames, origins } }: NameTree): {
  tree: CallTree;
  added: Map<NodeId, Map<Origin, number>>;
} {
  const tree = new CallTree();
  const added = new Map<NodeId, Map<Origin, number>>();
  const firstLabels = new Map<string, number>();
  const plainLabels = plainNames.map((name, label) => remember(firstLabels, name, () => label));
  const totals = marked.totals();
  const merged = new Int32Array(marked.size);
  for (let node = 1; node < marked.size; node++) {
    const origin = origins[marked.label(node)];
    merged[node] = tree.child(merged[marked.parent(node)], plainLabels[marked.label(node)]);
    tree.self.add(merged[node], marked.self.get(node));
    if (!isAdded(origin)) continue;
    const shares = remember(added, merged[node], () => new Map<Origin, number>());
    shares.set(origin, (shares.get(origin) ?? 0) + totals[node]);
  }
  return { tree, added };
}

function drawn({ name, start, weight, added }: Box, total: number, unit: string, y: number): string {
  const scale = (WIDTH - 2 * MARGIN) / total;
  const x = MARGIN + start * scale;
  const rect = (part: number, fill: string): string =>
    `<rect x="${x.toFixed(2)}" y="${y}" width="${(part * scale).toFixed(2)}" height="${ROW - 1}" rx="1" fill="${fill}"/>`;
  const shares = [...(added ?? [])];
  const addedWeight = shares.reduce((sum, [, part]) => sum + part, 0);
  const origins = shares.map(([origin, part]) => `; ${grouped(part)} ${ORIGINS[origin]}`).join("");
  const title = `${name.length > MAX_TITLE ? fitted(briefName(name), MAX_TITLE) : name} (${grouped(weight)} ${unit}, ${percent(weight, total)}${origins})`;
  const room = Math.floor((weight * scale - 6) / CHARACTER);
  return [
    `<g><title>${escapeMarkup(title)}</title>`,
    rect(weight, colourOf(name)),
    addedWeight > 0 ? rect(addedWeight, ADDED_COLOUR) : "",
    room >= 3
      ? `<text x="${(x + 3).toFixed(2)}" y="${y + 12}">${escapeMarkup(fitted(briefName(name), room))}</text>`
      : "",
    "</g>\n",
  ].join("");
}

/** A warm colour that depends only on the name, so that graphs can be compared. */
function colourOf(name: string): string {
  if (CAUSE_ROOT.test(name)) return CAUSE_COLOUR;
  let hash = 0;
  for (let at = 0; at < Math.min(name.length, 200); at++)
    hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193) >>> 0;
  return `rgb(${240 + (hash % 16)},${150 + ((hash >>> 8) % 70)},${80 + ((hash >>> 16) % 40)})`;
}
