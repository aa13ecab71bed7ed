import { VERDICTS } from "../../../../profile/verdicts.ts";
import { counted, grouped, percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import type { PageEvent } from "../../data.ts";
import { type Content, el, swatch } from "../dom.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { Selection } from "./selection.ts";
import type { View } from "./stacks.ts";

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
  const { event, stacks } = scope;
  const { rows, outcomes } = stacks.data;
  const depthOf = (row: number): number => stacks.depths[stacks.leaves[view][row]];
  const deepest = scope.rows.reduce((most, row) => Math.max(most, depthOf(row)), 0);
  const span = Math.ceil(1.04 * Math.max(deepest + 1, event?.limit?.depth ?? 0, LEAST_SPAN));
  const step = Math.ceil(span / MAX_BINS);
  const bins = Array.from({ length: Math.ceil(span / step) }, () => VERDICTS.map(() => 0));
  for (const row of scope.rows) {
    const { verdict } = outcomes[rows.outcomes[row]][view];
    bins[Math.floor(depthOf(row) / step)][VERDICTS.indexOf(verdict)] += scope.weights[row];
  }
  const tallest = Math.max(...bins.map(sum), 1);
  const at = (depth: number, className: string, ...content: Content[]): HTMLElement => {
    const element = el("span", className, content);
    element.style.left = `${(100 * (depth + 0.5)) / (bins.length * step)}%`;
    return element;
  };
  const tickStep = 2 ** Math.ceil(Math.log2(span / 9));
  const ticks = Array.from({ length: Math.ceil(span / tickStep) }, (_, index) => index * tickStep);
  const limit = event?.limit;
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

function copyNote(event: PageEvent | undefined): Content {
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
