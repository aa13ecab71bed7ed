import type { Cause } from "../../../../profile/causes.ts";
import { remember } from "../../../../util/memo.ts";
import { counted, percent } from "../../../../util/text.ts";
import { briefName } from "../../../export/brief-names.ts";
import { type FrameView, type PageData, Tone } from "../../data.ts";
import { type Content, el, swatch } from "../dom.ts";
import type { Narrator } from "../flame/explorer.ts";
import type { Look } from "../flame/focus.ts";
import type { Box, Graph } from "../flame/graph.ts";
import { fileName } from "../names.ts";
import type { Scope } from "./scope.ts";
import type { View } from "./stacks.ts";
import { breakdown, TONE_CLASSES } from "./tones.ts";

const MAX_SPOTS = 6;

/** One address in a box's function, with one conclusion. */
interface Spot {
  frameView: FrameView;
  level: number;
  weight: number;
}

/** What is known of each box in a graph. With a cause, only the samples that had it are lit. */
export class Evidence implements Narrator {
  readonly note: string | undefined;
  readonly amount: string;
  private readonly lit: Float64Array;
  private readonly looks = new Map<Box, Look>();
  private samples: Float64Array | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly view: View,
    private readonly graph: Graph,
    cause: Cause | undefined,
  ) {
    this.amount = scope.inWords(scope.total, scope.samples);
    this.lit = graph.weights;
    if (!cause) return;
    const hasCause = scope.stacks.having(cause);
    this.note = hasCause ? `none of these had ${cause}` : `${cause} is about the recording, so nothing is lit`;
    if (!hasCause || scope.weightOf(hasCause) === 0) return;
    this.lit = graph.spread(scope.selfWhere(view, hasCause));
    this.note = `${percent(this.lit[0], scope.total)} had ${cause}`;
  }

  lookOf(box: Box): Look {
    return remember(this.looks, box, () => {
      const { stacks } = this.scope;
      const parts = TONE_CLASSES.map((colour) => ({ colour, weight: 0, lit: 0 }));
      let gaps = 0;
      for (let at = 0; at < box.nodes.length; at++) {
        const [node, source] = [box.nodes[at], box.sources[at]];
        const { tone, gap } = box.parent ? stacks.frameViewOf(node) : { tone: Tone.Heading, gap: false };
        parts[tone].weight += this.graph.weights[source];
        parts[tone].lit += this.lit[source];
        if (gap && stacks.levels[node] === 0) gaps += this.graph.weights[source];
      }
      return { parts: parts.filter(({ weight }) => weight > 0), gaps };
    });
  }

  figuresOf(box: Box): Content {
    const { scope } = this;
    this.samples ??= this.graph.spread(scope.selfWhere(this.view, () => true, scope.stacks.data.rows.weights.samples));
    const amount = scope.inWords(box.weight, box.sumOf(this.samples));
    return [
      el("p", "size", el("b", "", percent(box.weight, scope.total)), ` ${amount}`),
      breakdown(this.lookOf(box), box.weight),
    ];
  }

  detailsOf(box: Box): Content {
    const spots = this.spotsOf(box);
    const rest = spots.length - MAX_SPOTS;
    return [
      spots.slice(0, MAX_SPOTS).map((spot) => describe(this.scope.stacks.data, spot, box.weight)),
      rest > 0 && el("p", "muted", `and ${counted(rest, "more place")} in this function`),
    ];
  }

  /** Heaviest first, except that the heaviest of each colour comes before any second one. */
  private spotsOf({ nodes, sources }: Box): Spot[] {
    const { stacks } = this.scope;
    const spots = new Map<FrameView, Spot>();
    for (const [at, node] of nodes.entries()) {
      const frameView = stacks.frameViewOf(node);
      if (frameView.tone === Tone.Heading) continue;
      const spot = remember(spots, frameView, () => ({ frameView, level: stacks.levels[node], weight: 0 }));
      spot.weight += this.graph.weights[sources[at]];
    }
    const ranked = [...spots.values()].sort((a, b) => b.weight - a.weight);
    const leaders = new Map<string, Spot>();
    for (const spot of ranked) remember(leaders, `${spot.frameView.tone} ${spot.frameView.gap}`, () => spot);
    return [...new Set([...leaders.values(), ...ranked])];
  }
}

function describe({ texts, functions }: PageData, { frameView, level, weight }: Spot, total: number): HTMLElement {
  const text = (id = 0): string => texts[id];
  const field = (label: string, value: string | undefined, shown = value): Content =>
    value && [el("dt", "", label), Object.assign(el("dd", "mono", shown), { title: value })];
  const { name, module } = functions[frameView.functions[0]];
  const source = text(frameView.places?.[level]);
  return el(
    "article",
    "spot",
    el(
      "header",
      "",
      swatch(TONE_CLASSES[frameView.tone]),
      el("b", "", text(frameView.standing)),
      el("span", "muted", percent(weight, total)),
    ),
    el("p", "", text(frameView.conclusion)),
    frameView.blames?.map(({ cause, mark }) => el("p", "mark", `${cause}: ${texts[mark]}`)),
    el(
      "dl",
      "",
      level > 0 && field("inlined in", briefName(name)),
      field("call", text(frameView.instruction)),
      field("rule", text(frameView.rule)),
      field("frame", text(frameView.framePointer)),
      field("source", source, fileName(source)),
      field("module", module, fileName(module) + (frameView.offset ? ` +0x${frameView.offset}` : "")),
      field("address", frameView.address && `0x${frameView.address}`),
    ),
  );
}
