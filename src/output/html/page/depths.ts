import { counted, grouped } from "../../../util/text.ts";
import { VERDICTS } from "../../../verify/judgement.ts";
import type { PageEvent } from "../data.ts";
import { type Content, card, el, fill } from "./dom.ts";
import type { Stacks } from "./stacks.ts";
import type { State, Store } from "./state.ts";
import { swatch } from "./tones.ts";

const MAX_BINS = 140;
const LEAST_SPAN = 16;

export function depthChart(stacks: Stacks, store: Store): HTMLElement {
  const chart = el("div", "depth-chart");
  store.watch(["event", "thread"], (state) => fill(chart, histogram(stacks, state)));
  const legend = el(
    "ul",
    "legend",
    VERDICTS.map((verdict) => el("li", "", swatch(verdict), verdict)),
  );
  return card(
    "depths",
    "Stack depths",
    "Samples by their number of frames as recorded, inlined ones aside.",
    chart,
    legend,
  );
}

function histogram(stacks: Stacks, state: State): Content {
  const event: PageEvent | undefined = stacks.data.events[stacks.eventOf(state)];
  let deepest = 0;
  stacks.forEachRow(state, (row) => {
    deepest = Math.max(deepest, stacks.depths[row]);
  });
  const span = Math.ceil(1.04 * Math.max(deepest + 1, event?.limit?.depth ?? 0, LEAST_SPAN));
  const step = Math.ceil(span / MAX_BINS);
  const bins = Array.from({ length: Math.ceil(span / step) }, () => VERDICTS.map(() => 0));
  stacks.forEachRow(state, (row, samples, { verdict }) => {
    bins[Math.floor(stacks.depths[row] / step)][VERDICTS.indexOf(verdict)] += samples;
  });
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
        column(counts, tallest, step > 1 ? `${bin * step} to ${(bin + 1) * step - 1}` : `${bin}`),
      ),
      el("span", "peak muted", counted(tallest, "sample")),
      limit && at(limit.depth, "limit", el("b", "", `${limit.assumed ? "default limit" : "limit"} ${limit.depth}`)),
    ),
    el(
      "div",
      "ticks muted",
      ticks.map((depth) => at(depth, "", String(depth))),
    ),
    el("p", "muted", `The deepest has ${counted(deepest, "frame")}.`, copyNote(event)),
  ];
}

function copyNote(event: PageEvent | undefined): Content {
  return (
    !!event?.dumpSize && ` The limit is the stack copy's ${grouped(event.dumpSize)} bytes, not a number of frames.`
  );
}

function column(counts: number[], tallest: number, depths: string): HTMLElement {
  const parts = counts.map((count, verdict) => {
    const part = el("i", VERDICTS[verdict]);
    part.style.height = `${(100 * count) / tallest}%`;
    return count > 0 && part;
  });
  return Object.assign(el("div", "bin", parts), { title: `Depth ${depths}: ${counted(sum(counts), "sample")}` });
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}
