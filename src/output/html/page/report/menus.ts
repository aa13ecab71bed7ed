/** The menus that choose the samples. Their figures follow the rest of the selection. */
import { remember } from "../../../../util/memo.ts";
import { counted, percent } from "../../../../util/text.ts";
import { type Content, el, fill, withAttributes } from "../dom.ts";
import { type Choices, NO_PLACE } from "../store.ts";
import { type Scope, WEIGHT_NAMES } from "./scope.ts";
import type { ReportStore } from "./selection.ts";

type Option = [value: string, label: string];

export function menus(store: ReportStore): Content {
  const hasWeight = (value: string): boolean =>
    store.shown.scope.event?.weights.some(({ weight }) => weight === value) ?? false;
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
      () => store.shown.thread,
      (thread) => ({ ...NO_PLACE, thread }),
    ),
    menu(
      store,
      "weight",
      weightOptions,
      ({ weight }) => weight,
      (weight) => ({ weight, event: hasWeight(weight) ? String(store.shown.scope.eventIndex) : "" }),
    ),
  ];
}

function menu(
  store: ReportStore,
  label: string,
  optionsOf: (scope: Scope) => Option[],
  chosenIn: (scope: Scope) => string,
  choose: (value: string) => Partial<Choices>,
): HTMLElement {
  const select = withAttributes(el("select", "control"), { "aria-label": label });
  select.addEventListener("change", () => store.set(choose(select.value)));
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

/** With even periods, every weight draws the same picture. Waits are offered even if another event times them. */
function weightOptions({ event, weight: chosen, stacks }: Scope): Option[] {
  const own = event?.isUneven ? event.weights.map(({ weight }) => weight) : [chosen];
  const waits = stacks.data.events
    .flatMap(({ weights }) => weights.map(({ weight }) => weight))
    .filter((weight) => weight === "blocked" || weight === "runnable");
  return [...new Set([...own, ...waits])].map((weight) => [weight, `By ${WEIGHT_NAMES[weight]}`]);
}
