import { button, type Content, el, fill, setPressed } from "./dom.ts";
import type { Choices, StoreOf } from "./store.ts";

export interface Tab<Shown> {
  /** Its value in the URL. */
  id: string;
  label: string;
  /** What its content depends on. */
  keys: (keyof (Shown & Choices))[];
  content(shown: Shown & Choices): Content;
}

/** Only the open tab is worked out. */
export function tabs<Shown>(store: StoreOf<Shown>, list: Tab<Shown>[]): HTMLElement {
  const pane = el("div", "");
  const open = (): Tab<Shown> => list.find(({ id }) => id === store.shown.table) ?? list[0];
  const buttons = list.map((tab) => {
    const element = button("", () => store.set({ table: tab === list[0] ? "" : tab.id }), tab.label);
    store.watch(["table"], () => setPressed(element, tab === open()));
    store.watch(["table", ...tab.keys], (shown) => {
      if (tab === open()) fill(pane, tab.content(shown)).className = `pane ${tab.id}`;
    });
    return element;
  });
  return el("section", "card tables", el("nav", "tabs", buttons), pane);
}
