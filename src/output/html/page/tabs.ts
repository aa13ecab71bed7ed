import { button, type Content, el, refill, setPressed } from "./dom.ts";
import type { Choices, StoreOf } from "./store.ts";

export interface Tab<Shown> {
  /** Its value in the URL. */
  id: string;
  label: string;
  /** What its content depends on. */
  keys: (keyof (Shown & Choices))[];
  content(shown: Shown & Choices): Content;
}

/** Only the open tab is worked out. `firstOf` names the one that is open until another is chosen. */
export function tabs<Shown>(
  store: StoreOf<Shown>,
  list: Tab<Shown>[],
  firstOf = (_: Shown): string => list[0].id,
): HTMLElement {
  const pane = el("div", "");
  const open = (): Tab<Shown> =>
    list.find(({ id }) => id === store.shown.table) ??
    (list.find(({ id }) => id === firstOf(store.shown)) as Tab<Shown>);
  const buttons = list.map((tab) => {
    const element = button("", () => store.set({ table: tab.id }), tab.label);
    store.watch(["table", "weight"], () => setPressed(element, tab === open()));
    store.watch(["table", "weight", ...tab.keys], (shown) => {
      if (tab === open()) refill(pane, tab.content(shown)).className = `pane ${tab.id}`;
    });
    return element;
  });
  return el("section", "card tables", el("nav", "tabs", buttons), pane);
}
