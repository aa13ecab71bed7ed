/** Where all the time of the selection went, sampled or not. */

import { filterProfile } from "../../../../profile/subset.ts";
import { waitTotals } from "../../../../query/thread-times.ts";
import { needsWaits } from "../../../../query/weights.ts";
import { percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import type { Content } from "../dom.ts";
import { bar, el, swatch } from "../dom.ts";
import { WEIGHT_NAMES } from "./offers.ts";
import type { Scope } from "./scope.ts";

type Part = [className: string, label: string, weight: number];

export function timeHeadline({ whole, unit, weight, subject }: Scope): HTMLElement {
  const isCpuTime = weight === "period" && unit === "nanoseconds" && !subject.isOffCpu;
  const what = isCpuTime
    ? "of CPU time"
    : needsWaits(weight)
      ? `of ${WEIGHT_NAMES[weight]}, over all threads`
      : `of ${subject.event?.name}`;
  return el("h2", "headline", el("strong", "", amountOf(whole, unit)), " ", el("span", "", what));
}

export function timeSplit(scope: Scope): Content {
  const { subject, whole, total, inTime, choices } = scope;
  const inKernel = subject.stacks.selfWhere(({ space }) => space === "kernel");
  const spaces: Part[] = [
    ["own", "user", total - inKernel],
    ["confirmed", "kernel", inKernel],
    ["maybe", "no sample", whole - total],
  ];
  const waits = waitTotals(choices.threads ? filterProfile(inTime, choices.threads.filter) : inTime);
  const states: Part[] = [
    ["running", "running", waits?.running ?? 0],
    ["queued", "queued", waits?.runnable ?? 0],
    ["asleep", "asleep", waits?.blocked ?? 0],
  ];
  const life = states.reduce((sum, [, , weight]) => sum + weight, 0);
  return [
    !subject.isOffCpu && splitRow("Spent in", spaces, whole),
    waits?.running !== undefined && splitRow("Threads", states, life),
  ];
}

export function unsampledNotes({ unsampled, whole }: Scope): Content {
  return unsampled.map(({ reason, total, title, cure }) =>
    el(
      "details",
      "warning",
      el("summary", "", `${percent(total, whole)} has no sample: ${reason}`),
      el("p", "what", `${title}. ${cure}.`),
    ),
  );
}

export function splitRow(label: string, all: Part[], whole: number, isShown = true): HTMLElement {
  const parts = all.filter(([, , weight]) => weight > 0);
  const shares = parts.map(([className, name, weight]) =>
    el("li", "", swatch(className), el("b", "", percent(weight, whole)), ` ${name}`),
  );
  return el(
    "div",
    isShown ? "view shown" : "view",
    el("h3", "", label),
    bar(
      parts.map(([className, , weight]) => [className, weight]),
      whole,
    ),
    el("ul", "legend", shares),
  );
}
