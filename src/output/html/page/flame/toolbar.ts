import { button, el, fill, setPressed, withAttributes } from "../dom.ts";
import { NO_FOCUS, NO_PLACE, type StoreOf } from "../store.ts";
import type { Focus } from "./focus.ts";
import { MAX_MATCHES } from "./matches.ts";
import { stepThroughMatches } from "./steps.ts";

export function invert(store: StoreOf<Focus>): void {
  store.set({ ...NO_PLACE, inverted: store.shown.inverted ? "" : "1" });
}

export function toolbar(store: StoreOf<Focus>, status: HTMLElement): HTMLElement {
  const inverted = button("control", () => invert(store), "Inverted");
  const reset = button("control", () => store.set(NO_FOCUS), "Reset");
  store.watch(["inverted", "zoom", "frame", "search", "finding", "function", "wait"], (shown) => {
    setPressed(inverted, shown.inverted !== "");
    reset.disabled = !(shown.zoom || shown.frame || shown.search || shown.finding || shown.function || shown.wait);
  });
  return el("div", "toolbar", inverted, status, stepper(store), searchBox(store), reset);
}

function searchBox(store: StoreOf<Focus>): HTMLElement {
  const input = withAttributes(el("input", "control search"), {
    type: "search",
    placeholder: "Search: text or /regex/",
    "aria-label": "Search",
    spellcheck: false,
  });
  input.addEventListener("input", () => {
    const [old, search] = [store.shown.search, input.value];
    // Typing on is one search, and replacing the text another.
    if (!search.startsWith(old) && !old.startsWith(search)) store.gesture = undefined;
    store.set({ search, function: "", frame: "", wait: "", waker: "" }, "search");
  });
  store.watch(["search"], ({ search }) => {
    if (input.value !== search) input.value = search;
  });
  return input;
}

function stepper(store: StoreOf<Focus>): HTMLElement {
  const arrow = (by: 1 | -1, text: string, label: string, key: string): HTMLElement =>
    withAttributes(
      button("", () => stepThroughMatches(store, by), text),
      { "aria-label": label, title: `${label} (${key})` },
    );
  const position = el("span", "position");
  const [back, on] = [arrow(-1, "‹", "Previous match", "Shift+Enter"), arrow(1, "›", "Next match", "Enter")];
  const element = el("div", "control stepper", back, position, on);
  store.watch(["matches", "chosen"], ({ matches, chosen }) => {
    const boxes = matches?.boxes ?? [];
    const at = chosen.box ? boxes.indexOf(chosen.box) : -1;
    element.hidden = boxes.length === 0;
    fill(position, `${at < 0 ? "–" : at + 1} of ${boxes.length}${boxes.length === MAX_MATCHES ? "+" : ""}`);
  });
  return element;
}
