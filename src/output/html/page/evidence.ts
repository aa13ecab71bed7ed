import { counted, percent } from "../../../util/text.ts";
import { briefName } from "../../export/brief-names.ts";
import { type FrameView, type PageData, Tone } from "../data.ts";
import { button, type Content, el } from "./dom.ts";
import type { Box, Graph } from "./graph.ts";
import { fileName } from "./names.ts";
import { breakdown, explainedLegend, swatch, TONE_CLASSES } from "./tones.ts";

const MAX_PLACES = 6;
const KEYS = [
  ["← ↑ → ↓", "choose"],
  ["Enter", "zoom"],
  ["Esc", "reset"],
  ["/", "search"],
  ["R", "repair"],
  ["I", "invert"],
  ["T", "theme"],
];

/** One place in a box's function, with one conclusion. */
interface Place {
  frameView: FrameView;
  level: number;
  samples: number;
}

export function guide(): Content {
  const keys = KEYS.map(([key, action]) => el("li", "", el("kbd", "", key), action));
  return [
    el("h3", "", "Which frames are true"),
    el("p", "muted", "Click a frame for its evidence. Double-click to zoom."),
    explainedLegend(),
    el("ul", "keys", keys),
  ];
}

export function evidenceOf(graph: Graph, box: Box, zoom: () => void): Content {
  const name = graph.nameOf(box);
  const places = sitesOf(graph, box);
  const rest = places.length - MAX_PLACES;
  return [
    el("div", "title", el("h3", "mono", briefName(name)), button("control", zoom, "Zoom")),
    briefName(name) !== name && el("details", "", el("summary", "", "Full name"), el("p", "mono", name)),
    breakdown(box, graph.root.samples),
    places.slice(0, MAX_PLACES).map((place) => describe(graph.stacks.data, place, box.samples)),
    rest > 0 && el("p", "muted", `and ${counted(rest, "more place")} in this function`),
  ];
}

/** Most samples first, except that the commonest of each colour comes before any second one. */
function sitesOf({ stacks, weights }: Graph, { nodes, sources, parent }: Box): Place[] {
  const places = new Map<FrameView, Place>();
  for (const [at, node] of parent ? nodes.entries() : []) {
    const frameView = stacks.data.frameViews[stacks.frameViews[node]];
    const place = places.get(frameView) ?? { frameView, level: stacks.levels[node], samples: 0 };
    place.samples += weights[sources[at]];
    if (frameView.tone !== Tone.Heading) places.set(frameView, place);
  }
  const ranked = [...places.values()].sort((a, b) => b.samples - a.samples);
  const leaders = new Map<string, Place>();
  for (const place of ranked) {
    const kind = `${place.frameView.tone} ${place.frameView.gap}`;
    if (!leaders.has(kind)) leaders.set(kind, place);
  }
  return [...new Set([...leaders.values(), ...ranked])];
}

function describe({ texts, names }: PageData, { frameView, level, samples }: Place, total: number): HTMLElement {
  const text = (id = 0): string => texts[id];
  const field = (label: string, value: string | undefined, shown = value): Content =>
    value && [el("dt", "", label), Object.assign(el("dd", "mono", shown), { title: value })];
  const [source, module] = [text(frameView.places?.[level]), text(frameView.module)];
  return el(
    "article",
    "place",
    el(
      "header",
      "",
      swatch(TONE_CLASSES[frameView.tone]),
      el("b", "", text(frameView.standing)),
      el("span", "muted", percent(samples, total)),
    ),
    el("p", "", text(frameView.conclusion)),
    frameView.marks?.map((mark) => el("p", "mark", texts[mark])),
    el(
      "dl",
      "",
      level > 0 && field("inlined in", briefName(names[frameView.names[0]])),
      field("call", text(frameView.instruction)),
      field("rule", text(frameView.rule)),
      field("frame", text(frameView.framePointer)),
      field("source", source, fileName(source)),
      field("module", module, fileName(module) + (frameView.offset ? ` +0x${frameView.offset}` : "")),
      field("address", frameView.address && `0x${frameView.address}`),
    ),
  );
}
