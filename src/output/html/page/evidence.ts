import { counted, percent } from "../../../util/text.ts";
import { briefName } from "../../export/brief-names.ts";
import { type PageData, type Step, Tone } from "../data.ts";
import { button, type Content, el } from "./dom.ts";
import type { Box, Graph } from "./graph.ts";
import { fileName } from "./names.ts";
import { breakdown, explainedLegend, swatch, TONE_CLASSES } from "./tones.ts";

const MAX_SITES = 6;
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
interface Site {
  step: Step;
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
  const sites = sitesOf(graph, box);
  const rest = sites.length - MAX_SITES;
  return [
    el("div", "title", el("h3", "mono", briefName(name)), button("control", zoom, "Zoom")),
    briefName(name) !== name && el("details", "", el("summary", "", "Full name"), el("p", "mono", name)),
    breakdown(box, graph.root.samples),
    sites.slice(0, MAX_SITES).map((site) => describe(graph.stacks.data, site, box.samples)),
    rest > 0 && el("p", "muted", `and ${counted(rest, "more place")} in this function`),
  ];
}

/** Most samples first, except that the commonest of each colour comes before any second one. */
function sitesOf({ stacks, weights }: Graph, { nodes, sources, parent }: Box): Site[] {
  const sites = new Map<Step, Site>();
  for (const [at, node] of parent ? nodes.entries() : []) {
    const step = stacks.data.steps[stacks.steps[node]];
    const site = sites.get(step) ?? { step, level: stacks.levels[node], samples: 0 };
    site.samples += weights[sources[at]];
    if (step.tone !== Tone.Heading) sites.set(step, site);
  }
  const ranked = [...sites.values()].sort((a, b) => b.samples - a.samples);
  const leaders = new Map<string, Site>();
  for (const site of ranked) {
    const kind = `${site.step.tone} ${site.step.gap}`;
    if (!leaders.has(kind)) leaders.set(kind, site);
  }
  return [...new Set([...leaders.values(), ...ranked])];
}

function describe({ texts, names }: PageData, { step, level, samples }: Site, total: number): HTMLElement {
  const text = (id = 0): string => texts[id];
  const field = (label: string, value: string | undefined, shown = value): Content =>
    value && [el("dt", "", label), Object.assign(el("dd", "mono", shown), { title: value })];
  const [place, module] = [text(step.places?.[level]), text(step.module)];
  return el(
    "article",
    "site",
    el(
      "header",
      "",
      swatch(TONE_CLASSES[step.tone]),
      el("b", "", text(step.standing)),
      el("span", "muted", percent(samples, total)),
    ),
    el("p", "", text(step.conclusion)),
    step.marks?.map((mark) => el("p", "mark", texts[mark])),
    el(
      "dl",
      "",
      level > 0 && field("inlined in", briefName(names[step.names[0]])),
      field("call", text(step.instruction)),
      field("rule", text(step.rule)),
      field("frame", text(step.framePointer)),
      field("source", place, fileName(place)),
      field("module", module, fileName(module) + (step.offset ? ` +0x${step.offset}` : "")),
      field("address", step.address && `0x${step.address}`),
    ),
  );
}
