import { basename } from "node:path";
import type { Profile, ProfileEvent } from "../../profile/profile.ts";
import { isAdded, ORIGINS } from "../../profile/verdicts.ts";
import { CallTree, type NodeId, ROOT } from "../../query/call-tree.ts";
import { measurementsFor, onlyEvents, unitOf } from "../../query/weights.ts";
import { remember } from "../../util/memo.ts";
import { grouped, percent } from "../../util/text.ts";
import { chunksOfText } from "./chunks.ts";
import { caption, drawn, heightOf, layOut, MARGIN, opening } from "./drawing.ts";
import { NameTree } from "./name-tree.ts";
import type { ExportSettings } from "./settings.ts";

const HEADER = 62;
const ADDED_COLOUR = "#bda6f7";
const CAUSE_COLOUR = "#c9ccd1";
const CAUSE_ROOT = /^\[(broken|unknown|unsampled): /;

/** A flame graph with no script in it. A function keeps one box, and the part that repair added is violet. */
export function svg(profile: Profile, settings: ExportSettings): Iterable<Uint8Array> {
  return chunksOfText(document(profile, settings));
}

function* document(profile: Profile, settings: ExportSettings): Generator<string> {
  const events = onlyEvents(profile, settings.weight, "svg");
  const event: ProfileEvent | undefined = profile.events[events[0]];
  const marked = new NameTree(profile, settings).addSamples(events);
  const { tree, added } = withoutMarks(marked);
  const totals = tree.totals();
  const boxes = layOut(tree, marked.plainNames, totals);
  const unit = unitOf(event, settings.weight);
  const base = HEADER + heightOf(boxes);
  const legend = settings.view === "repaired" && settings.marks ? ". Violet: added by repair." : "";
  yield opening(
    `${basename(profile.file)}, ${settings.view === "repaired" ? "repaired" : "as recorded"}`,
    base + MARGIN,
  );
  yield caption(
    `${grouped(totals[ROOT])} ${unit}${event ? ` of ${[...measurementsFor(profile, settings.weight).keys()]}` : ""}${legend}`,
    46,
  );
  for (const box of boxes) {
    const [weight, shares] = [totals[box.node], [...(added.get(box.node) ?? [])]];
    const addedWeight = shares.reduce((sum, [, part]) => sum + part, 0);
    const origins = shares.map(([origin, part]) => `; ${grouped(part)} ${ORIGINS[origin]}`).join("");
    const layers: [number, string][] = [
      [1, colourOf(box.name)],
      [addedWeight / weight, ADDED_COLOUR],
    ];
    yield drawn(box, base, `${grouped(weight)} ${unit}, ${percent(weight, totals[ROOT])}${origins}`, layers);
  }
  yield "</svg>\n";
}

function withoutMarks({ tree: marked, plainNames, origins }: NameTree): {
  tree: CallTree;
  added: Map<NodeId, Map<number, number>>;
} {
  const tree = new CallTree();
  const added = new Map<NodeId, Map<number, number>>();
  const firstLabels = new Map<string, number>();
  const plainLabels = plainNames.map((name, label) => remember(firstLabels, name, () => label));
  const totals = marked.totals();
  const merged = new Int32Array(marked.size);
  for (let node = 1; node < marked.size; node++) {
    const origin = origins[marked.label(node)];
    merged[node] = tree.child(merged[marked.parent(node)], plainLabels[marked.label(node)]);
    tree.self.add(merged[node], marked.self.get(node));
    if (!isAdded(origin)) continue;
    const shares = remember(added, merged[node], () => new Map<number, number>());
    shares.set(origin, (shares.get(origin) ?? 0) + totals[node]);
  }
  return { tree, added };
}

/** A warm colour that depends only on the name, so that graphs can be compared. */
function colourOf(name: string): string {
  if (CAUSE_ROOT.test(name)) return CAUSE_COLOUR;
  let hash = 0;
  for (let at = 0; at < Math.min(name.length, 200); at++)
    hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193) >>> 0;
  return `rgb(${240 + (hash % 16)},${150 + ((hash >>> 8) % 70)},${80 + ((hash >>> 16) % 40)})`;
}
