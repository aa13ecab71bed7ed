/** The menus that choose the samples. Their figures follow the rest of the selection. */

import type { Thread } from "../../../../profile/profile.ts";
import { filterProfile } from "../../../../profile/subset.ts";
import { threadKey, threadName } from "../../../../query/shown-frames.ts";
import { amountsOf, eventsFor, needsWaits } from "../../../../query/weights.ts";
import { remember } from "../../../../util/memo.ts";
import { counted, percent } from "../../../../util/text.ts";
import type { Content } from "../dom.ts";
import { el, fill, withAttributes } from "../dom.ts";
import type { Choices } from "../store.ts";
import { NO_PLACE } from "../store.ts";
import { WEIGHT_NAMES } from "./offers.ts";
import type { ReportStore, Selection } from "./selection.ts";
import { chosenThreads, threadChoice } from "./threads.ts";

type Option = [value: string, label: string];

/** The others are offered by name. */
const MAX_THREADS = 200;

export function menus(store: ReportStore): Content {
  return [
    menu(
      store,
      "event",
      eventOptions,
      ({ eventIndex }) => String(eventIndex),
      (event) => ({ event, weight: "" }),
    ),
    // A place lies under its thread, but means the same in another event or weight.
    menu(
      store,
      "thread",
      threadOptions,
      ({ thread }) => thread,
      (thread) => ({ ...NO_PLACE, thread }),
    ),
    menu(
      store,
      "weight",
      weightOptions,
      ({ scope }) => scope.weight,
      (weight) => ({ weight, table: "", sort: "" }),
    ),
  ];
}

function menu(
  store: ReportStore,
  label: string,
  optionsOf: (shown: Selection & Choices) => Option[],
  chosenIn: (shown: Selection & Choices) => string,
  choose: (value: string) => Partial<Choices>,
): HTMLElement {
  const select = withAttributes(el("select", "control"), { "aria-label": label });
  select.addEventListener("change", () => store.set(choose(select.value)));
  store.watch(["scope"], (shown) => {
    const [options, chosen] = [optionsOf(shown), chosenIn(shown)];
    fill(
      select,
      options.map(([value, label]) => Object.assign(el("option", "", label), { value, selected: value === chosen })),
    );
    select.hidden = options.length < 2;
  });
  return select;
}

function eventOptions({ offers, scope: { inTime, choices, weight } }: Selection): Option[] {
  if (offers.events.length < 2 || needsWaits(weight)) return [];
  const { event, count } = (choices.threads ? filterProfile(inTime, choices.threads.filter) : inTime).traces;
  return offers.events.map(({ name, indexes }, at) => {
    const samples = count.reduce((sum, own, trace) => sum + (indexes.includes(event[trace]) ? own : 0), 0);
    return [String(at), `${name} (${counted(samples, "sample")})`];
  });
}

function threadOptions({ scope, thread: chosen, offers, eventIndex }: Selection & Choices): Option[] {
  const { inTime, weight, stacks, choices } = scope;
  const { threads } = inTime;
  const events = needsWaits(weight) ? eventsFor(inTime, weight) : (offers.events[eventIndex]?.indexes ?? []);
  const [{ event, thread }, amounts] = [inTime.traces, amountsOf(inTime.traces, weight)];
  const weights = new Float64Array(threads.length);
  for (let trace = 0; trace < amounts.length; trace++)
    if (events.includes(event[trace])) weights[thread[trace]] += amounts[trace];
  const all = weights.reduce((sum, own) => sum + own, 0);
  /** The first row of each group, with the group's share. Heaviest first. */
  const grouped = (rows: number[], keyOf: (thread: Thread) => string): { rows: number[]; weight: number }[] => {
    const groups = new Map<string, { rows: number[]; weight: number }>();
    for (const row of rows) {
      const group = remember(groups, keyOf(threads[row]), () => ({ rows: [] as number[], weight: 0 }));
      group.rows.push(row);
      group.weight += weights[row];
    }
    return [...groups.values()].sort((a, b) => b.weight - a.weight);
  };
  const optionOf = (kind: "" | "all", { rows, weight }: { rows: number[]; weight: number }): Option => {
    const value = threadChoice(kind, rows[0]);
    return [value, `${chosenThreads(inTime, value)?.words} (${percent(weight, all)})`];
  };
  const present = [...new Set(stacks.profile.traces.thread)].sort((a, b) => a - b);
  const each = grouped(present, threadKey);
  if (each.length < 2) return [];
  const names = grouped(present, threadName).slice(0, MAX_THREADS);
  const listed = each.slice(0, MAX_THREADS);
  const options = names.flatMap((name) => {
    const own = listed.filter(({ rows }) => threadName(threads[rows[0]]) === threadName(threads[name.rows[0]]));
    const isAlone = own[0]?.rows.length === name.rows.length;
    return [
      ...(names.length > 1 && !isAlone ? [optionOf("all", name)] : []),
      ...own.map((group) => optionOf("", group)),
    ];
  });
  const fromTimeline: Option[] =
    choices.threads && !options.some(([value]) => value === chosen) ? [[chosen, choices.threads.words]] : [];
  return [["", "All threads"], ...fromTimeline, ...options];
}

function weightOptions({ offers, eventIndex, scope }: Selection): Option[] {
  const isTime = scope.stacks.profile.events[offers.events[eventIndex]?.indexes[0]]?.periodUnit === "nanoseconds";
  return [...new Set([...offers.weightsOf(eventIndex), scope.weight])].map((weight) => [
    weight,
    `By ${weight === "period" && isTime ? "CPU time" : WEIGHT_NAMES[weight]}`,
  ]);
}
