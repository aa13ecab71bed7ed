import { counted } from "../../../util/text.ts";
import type { PageData } from "../data.ts";
import { button, el, setPressed, withAttributes } from "./dom.ts";
import type { Stacks } from "./stacks.ts";
import type { State, Store } from "./state.ts";

export const NO_PLACE = { zoom: "", frame: "" };
export const NO_FOCUS = { ...NO_PLACE, search: "", finding: "" };

export function invert(store: Store): void {
  store.set({ ...NO_PLACE, inverted: store.state.inverted ? "" : "1" });
}

export function toolbar(stacks: Stacks, store: Store): HTMLElement {
  const recorded = button("", () => store.set({ view: "" }), "As recorded");
  const repaired = button("", () => store.set({ view: "repaired" }), "Repaired");
  const inverted = button("control", () => invert(store), "Inverted");
  const reset = button("control", () => store.set(NO_FOCUS), "Reset");
  const search = withAttributes(el("input", "control search"), {
    type: "search",
    placeholder: "Search: text or /regex/",
    "aria-label": "Search",
    spellcheck: false,
  });
  search.addEventListener("input", () => store.set({ search: search.value }));
  store.watch(["view", "inverted", "zoom", "frame", "search", "finding"], (state) => {
    setPressed(recorded, state.view !== "repaired");
    setPressed(repaired, state.view === "repaired");
    setPressed(inverted, state.inverted !== "");
    reset.disabled = !(state.zoom || state.frame || state.search || state.finding);
    if (search.value !== state.search) search.value = state.search;
  });
  const events = stacks.data.events.flatMap(({ name, samples }, index): Choice[] =>
    samples > 0 ? [[String(index), `${name} (${counted(samples, "sample")})`]] : [],
  );
  return el(
    "div",
    "toolbar",
    el("div", "switch", recorded, repaired),
    inverted,
    events.length > 1 && menu(store, "event", events, (state) => String(stacks.eventOf(state))),
    stacks.data.threads.length > 1 && menu(store, "thread", threadChoices(stacks.data), ({ thread }) => thread),
    search,
    reset,
  );
}

type Choice = [value: string, label: string];

function menu(store: Store, key: "event" | "thread", choices: Choice[], chosen: (state: State) => string): HTMLElement {
  const options = choices.map(([value, label]) => Object.assign(el("option", "", label), { value }));
  const select = withAttributes(el("select", "control", options), { "aria-label": key });
  select.addEventListener("change", () => store.set({ ...NO_PLACE, [key]: select.value }));
  store.watch([key], (state) => {
    select.value = chosen(state);
  });
  return select;
}

function threadChoices({ threads }: PageData): Choice[] {
  const byName = new Map<string, Choice[]>();
  for (const [index, { name, tid, samples }] of threads.entries()) {
    const choices = byName.get(name) ?? [[`all-${index}`, `${name}: all threads`]];
    choices.push([String(index), `${name}: ${tid ?? "unlisted threads"} (${counted(samples, "sample")})`]);
    byName.set(name, choices);
  }
  const needsAll = (choices: Choice[]): boolean => choices.length > 2 && byName.size > 1;
  return [["", "All threads"], ...[...byName.values()].flatMap((choices) => choices.slice(needsAll(choices) ? 0 : 1))];
}
