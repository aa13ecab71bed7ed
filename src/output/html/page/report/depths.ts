import type { ProfileEvent, View } from "../../../../profile/profile.ts";
import { NONE } from "../../../../profile/profile.ts";
import { VERDICTS } from "../../../../profile/verdicts.ts";
import { counted, grouped, percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import type {} from "../../data.ts";
import { type Content, el, swatch } from "../dom.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { Selection } from "./selection.ts";
import type {} from "./stacks.ts";

const MAX_BINS = 140;
const LEAST_SPAN = 16;

export const DEPTHS_TAB: Tab<Selection> = {
  id: "depths",
  label: "Stack depths",
  keys: ["scope", "stacksView"],
  content: ({ scope, stacksView }) => histogram(scope, stacksView),
};

/** The samples by their number of physical frames. */
function histogram(scope: Scope, view: View): Content {
  const { stacks, profile, traces, weights } = scope;
  const { event } = scope.subject;
  const [leaves, depths] = [scope.leavesIn(view), new Int32Array(stacks.tree.size)];
  for (let node = 1; node < depths.length; node++)
    depths[node] =
      depths[stacks.tree.parents[node]] + Number(stacks.judged[node] !== NONE && stacks.levels[node] === 0);
  const deepest = traces.reduce((most, trace) => Math.max(most, depths[leaves[trace]]), 0);
  const span = Math.ceil(1.04 * Math.max(deepest + 1, event?.depthLimit?.depth ?? 0, LEAST_SPAN));
  const step = Math.ceil(span / MAX_BINS);
  const bins = Array.from({ length: Math.ceil(span / step) }, () => VERDICTS.map(() => 0));
  for (const trace of traces) {
    const { verdict } = profile.outcomes[profile.traces[`${view}Outcome`][trace]];
    bins[Math.floor(depths[leaves[trace]] / step)][VERDICTS.indexOf(verdict)] += weights[trace];
  }
  const tallest = Math.max(...bins.map(sum), 1);
  const at = (depth: number, className: string, ...content: Content[]): HTMLElement => {
    const element = el("span", className, content);
    element.style.left = `${(100 * (depth + 0.5)) / (bins.length * step)}%`;
    return element;
  };
  const tickStep = 2 ** Math.ceil(Math.log2(span / 9));
  const ticks = Array.from({ length: Math.ceil(span / tickStep) }, (_, index) => index * tickStep);
  const limit = event?.depthLimit;
  return [
    el(
      "div",
      "bins",
      bins.map((counts, bin) =>
        column(scope, counts, tallest, step > 1 ? `${bin * step} to ${(bin + 1) * step - 1}` : `${bin}`),
      ),
      el("span", "peak muted", percent(tallest, scope.total)),
      limit && at(limit.depth, "limit", el("b", "", `${limit.assumed ? "default limit" : "limit"} ${limit.depth}`)),
    ),
    el(
      "div",
      "ticks muted",
      ticks.map((depth) => at(depth, "", String(depth))),
    ),
    el(
      "ul",
      "legend",
      VERDICTS.map((verdict) => el("li", "", swatch(verdict), verdict)),
      el("li", "", `The deepest has ${counted(deepest, "frame")}, inlined ones aside.`, copyNote(event)),
    ),
  ];
}

function copyNote(event: ProfileEvent | undefined): Content {
  return (
    !!event?.dumpSize && ` The limit is the stack copy's ${grouped(event.dumpSize)} bytes, not a number of frames.`
  );
}

function column({ unit }: Scope, counts: number[], tallest: number, depths: string): HTMLElement {
  const parts = counts.map((count, verdict) => {
    const part = el("i", VERDICTS[verdict]);
    part.style.height = `${(100 * count) / tallest}%`;
    return count > 0 && part;
  });
  return Object.assign(el("div", "bin", parts), { title: `Depth ${depths}: ${amountOf(sum(counts), unit)}` });
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}
