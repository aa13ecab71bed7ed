/** The menus that choose the samples. Their figures follow the rest of the selection. */
import { remember } from "../../../../util/memo.ts";
import { counted, percent } from "../../../../util/text.ts";
import { type Content, el, fill, withAttributes } from "../dom.ts";
import { NO_PLACE } from "../store.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore } from "./selection.ts";

type Option = [value: string, label: string];

export function menus(store: ReportStore): Content {
  return [
    menu(store, "event", eventOptions, ({ eventIndex }) => String(eventIndex)),
    menu(store, "thread", threadOptions, () => store.shown.thread),
    menu(store, "weight", weightOptions, ({ weight }) => weight),
  ];
}

function menu(
  store: ReportStore,
  key: "event" | "thread" | "weight",
  optionsOf: (scope: Scope) => Option[],
  chosenIn: (scope: Scope) => string,
): HTMLElement {
  const select = withAttributes(el("select", "control"), { "aria-label": key });
  // A place lies under its thread, but means the same in another event or weight.
  select.addEventListener("change", () => store.set({ ...(key === "thread" && NO_PLACE), [key]: select.value }));
  store.watch(["scope"], ({ scope }) => {
    const options = optionsOf(scope);
    fill(
      select,
      options.map(([value, label]) =>
        Object.assign(el("option", "", label), { value, selected: value === chosenIn(scope) }),
      ),
    );
    select.hidden = options.length < 2;
  });
  return select;
}

function eventOptions({ stacks: { data }, hasThread }: Scope): Option[] {
  const { rows, outcomes, events } = data;
  const samples = events.map(() => 0);
  for (const [row, outcome] of rows.outcomes.entries()) {
    if (hasThread[rows.threads[row]]) samples[outcomes[outcome].event] += rows.weights.samples[row];
  }
  const sampled = new Set(outcomes.map(({ event }) => event));
  return [...sampled]
    .sort((a, b) => a - b)
    .map((event) => [String(event), `${events[event].name} (${counted(samples[event], "sample")})`]);
}

function threadOptions({ stacks: { data }, eventIndex, weights }: Scope): Option[] {
  const { rows, outcomes, threads } = data;
  if (threads.length < 2) return [];
  const byThread = threads.map(() => 0);
  for (const [row, outcome] of rows.outcomes.entries()) {
    if (outcomes[outcome].event === eventIndex) byThread[rows.threads[row]] += weights[row];
  }
  const sum = (members: number[]): number => members.reduce((total, thread) => total + byThread[thread], 0);
  const all = sum([...threads.keys()]);
  const byName = new Map<string, number[]>();
  for (const [index, { name }] of threads.entries()) remember(byName, name, () => []).push(index);
  const options = [...byName].flatMap(([name, members]): Option[] => {
    const each = members.map(
      (at): Option => [String(at), `${name}: ${threads[at].tid ?? "unlisted threads"} (${percent(byThread[at], all)})`],
    );
    const together: Option = [`all-${members[0]}`, `${name}: all threads (${percent(sum(members), all)})`];
    return members.length > 1 && byName.size > 1 ? [together, ...each] : each;
  });
  return [["", "All threads"], ...options];
}

/** With even periods, every weight draws the same picture. */
function weightOptions({ event }: Scope): Option[] {
  return event?.isUneven
    ? Object.keys(event.units).map((weight) => [weight, weight === "blocked" ? "By time blocked" : `By ${weight}`])
    : [];
}
