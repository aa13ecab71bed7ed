import type { Cause } from "../../../../profile/causes.ts";
import { hasFlag } from "../../../../profile/frames.ts";
import type { Blame, View } from "../../../../profile/profile.ts";
import { NONE } from "../../../../profile/profile.ts";
import { EVIDENCE, ORIGINS, Origin } from "../../../../profile/verdicts.ts";
import { hexDigitsOf } from "../../../../query/shown-frames.ts";
import { remember } from "../../../../util/memo.ts";
import { basename, counted, percent } from "../../../../util/text.ts";
import { briefName } from "../../../export/brief-names.ts";
import { shortName } from "../../../terminal/layout.ts";
import type { Content } from "../dom.ts";
import { button, el, swatch, withAttributes } from "../dom.ts";
import type { Narrator } from "../flame/explorer.ts";
import type { Look } from "../flame/focus.ts";
import type { Box, Graph } from "../flame/graph.ts";
import type { Matches } from "../flame/matches.ts";
import { having, type Scope } from "./scope.ts";
import type { Stacks } from "./stacks.ts";
import { breakdown, TONE_CLASSES } from "./tones.ts";

const MAX_SPOTS = 6;
const CALLEE_WIDTH = 80;

/** One address in a box's function, with one conclusion. */
interface Spot {
  /** One of its nodes. */
  node: number;
  weight: number;
}

/** What is known of each box in a graph. With a cause, only the samples that had it are lit. */
export class Evidence implements Narrator {
  readonly note: string | undefined;
  readonly amount: string;
  readonly whole: number;
  /** By node: the weight that had the cause and ends there, and the same as the graph's weights are laid out. */
  private readonly affected: Float64Array | undefined;
  private readonly lit: Float64Array;
  private readonly looks = new Map<Box, Look>();
  private samples: Float64Array | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly view: View,
    private readonly graph: Graph,
    cause: Cause | undefined,
    private readonly flip: () => void,
  ) {
    this.amount = scope.inWords(scope.total, scope.samples);
    this.whole = scope.whole;
    this.lit = graph.weights;
    if (!cause) return;
    const hasCause = having(scope.profile, cause);
    this.note = hasCause ? `none of these had ${cause}` : `${cause} is about the recording, so nothing is lit`;
    if (!hasCause || scope.weightOf(hasCause) === 0) return;
    this.affected = scope.selfWhere(view, hasCause);
    this.lit = graph.spread(this.affected);
    this.note = `${percent(scope.weightOf(hasCause), scope.total)} had ${cause}`;
  }

  fullWidthOf({ weight }: Box): number {
    return weight;
  }

  remarkOn({ weight, isUnder }: Matches, lit: readonly boolean[]): Content {
    const { scope, affected } = this;
    if (weight > 0 && affected) {
      const common = affected.reduce((sum, own, node) => sum + own * isUnder[node], 0);
      return `${common > 0 ? percent(common, scope.total) : "none"} in common`;
    }
    const other = this.view === "repaired" ? "recorded" : "repaired";
    const elsewhere = weight === 0 && this.graph.tree.weightWith(scope.selfIn(other), lit);
    return (
      !!elsewhere &&
      button(
        "pointer",
        this.flip,
        `${percent(elsewhere, scope.whole)} ${other === "repaired" ? "once repaired" : "as recorded"}`,
      )
    );
  }

  lookOf(box: Box): Look {
    return remember(this.looks, box, () => {
      const { stacks } = this.scope;
      const parts = TONE_CLASSES.map((colour) => ({ colour, weight: 0, lit: 0 }));
      let gaps = 0;
      for (let at = 0; at < box.nodes.length; at++) {
        const [node, source] = [box.nodes[at], box.sources[at]];
        const part = parts[stacks.toneAt(node)];
        part.weight += this.graph.weights[source];
        part.lit += this.lit[source];
        if (stacks.blamesAt(node).some(isGap)) gaps += this.graph.weights[source];
      }
      return { parts: parts.filter(({ weight }) => weight > 0), gaps };
    });
  }

  figuresOf(box: Box): Content {
    const { scope } = this;
    this.samples ??= this.graph.spread(scope.selfWhere(this.view, undefined, scope.profile.traces.count));
    const amount = scope.inWords(box.weight, box.sumOf(this.samples));
    const unsampled = scope.unsampled.find(({ reason }) => scope.stacks.unsampledNodes[reason] === box.nodes[0]);
    return [
      el("p", "size", el("b", "", percent(box.weight, Math.max(scope.whole, box.weight))), ` ${amount}`),
      breakdown(this.lookOf(box), box.weight),
      unsampled && el("p", "warning", `${unsampled.title}. ${unsampled.cure}.`),
    ];
  }

  detailsOf(box: Box): Content {
    const spots = this.spotsOf(box);
    const rest = spots.length - MAX_SPOTS;
    return [
      spots.slice(0, MAX_SPOTS).map((spot) => describe(this.scope.stacks, spot, box.weight)),
      rest > 0 && el("p", "muted", `and ${counted(rest, "more place")} in this function`),
    ];
  }

  /** Heaviest first, except that the heaviest of each colour comes before any second one. */
  private spotsOf({ nodes, sources }: Box): Spot[] {
    const { stacks } = this.scope;
    const spots = new Map<number, Spot>();
    for (const [at, node] of nodes.entries()) {
      if (stacks.judged[node] !== NONE)
        remember(spots, stacks.judged[node], () => ({ node, weight: 0 })).weight += this.graph.weights[sources[at]];
    }
    const ranked = [...spots.values()].sort((a, b) => b.weight - a.weight);
    const leaders = new Map<string, Spot>();
    for (const spot of ranked)
      remember(leaders, `${stacks.toneAt(spot.node)} ${stacks.blamesAt(spot.node).some(isGap)}`, () => spot);
    return [...new Set([...leaders.values(), ...ranked])];
  }
}

/** It shows that the frame's caller is missing. */
function isGap({ kind, verdict }: Blame): boolean {
  return verdict === "broken" && (kind === "gap" || kind === "end");
}

function describe(stacks: Stacks, { node, weight }: Spot, total: number): HTMLElement {
  const { profile } = stacks;
  const { judgedFrames, frames, texts } = profile;
  const [judged, level] = [stacks.judged[node], stacks.levels[node]];
  const [frame, origin, shown] = [judgedFrames.frame[judged], judgedFrames.origin[judged], stacks.shownAt(judged)];
  const field = (label: string, value: string | false | undefined, short = value): Content =>
    value && [el("dt", "", label), withAttributes(el("dd", "mono", short), { title: value })];
  const { file, line } = shown[level];
  const source = file && line ? `${file}:${line}` : (file ?? "");
  const { kind, path } = profile.modules[frames.module[frame]];
  const digits = !hasFlag(profile, frame, "NoAddress") && `0x${hexDigitsOf(profile, frame)}`;
  const isOffset = !hasFlag(profile, frame, "Unplaced") && (kind === "file" || kind === "vdso");
  const standing = EVIDENCE[judgedFrames.evidence[judged]] + (origin === Origin.Recorded ? "" : `, ${ORIGINS[origin]}`);
  const marks = new Map(profile.blames[judgedFrames.blames[judged]].map(({ cause, mark }) => [cause, mark]));
  return el(
    "article",
    "spot",
    el(
      "header",
      "",
      swatch(TONE_CLASSES[stacks.toneAt(node)]),
      el("b", "", standing),
      el("span", "muted", percent(weight, total)),
    ),
    el("p", "", texts[judgedFrames.conclusion[judged]]),
    [...marks].map(([cause, mark]) => el("p", "mark", `${cause}: ${mark}`)),
    el(
      "dl",
      "",
      level > 0 && field("inlined in", briefName(shown[0].name)),
      field(
        "call",
        texts[frames.instruction[frame]].replace(/<(.*)>$/s, (_, callee) => `<${shortName(callee, CALLEE_WIDTH)}>`),
      ),
      field("rule", texts[frames.rule[frame]]),
      field("frame", texts[frames.framePointer[frame]]),
      field("source", source, basename(source)),
      kind !== "unmapped" && field("module", path, basename(path) + (isOffset && digits ? ` +${digits}` : "")),
      !isOffset && field("address", digits),
    ),
  );
}
