/** Ties the rows of a table of functions to the graph. */

import { briefName } from "../../export/brief-names.ts";
import { button, type Content, el, keyed, scrollWithin, setPressed, withAttributes } from "./dom.ts";
import type { Focus } from "./flame/focus.ts";
import { moduleTag, shrinkingName } from "./names.ts";
import { type Choices, NO_PLACE, type StoreOf } from "./store.ts";
import { type Column, table } from "./table.ts";

/** In pixels: what the table's heading covers. */
const HEADING_ROOM = 28;
const TITLE_ROOM = 500;

export interface FunctionRow {
  fn: number;
}

/** A search narrows the rows. A click on one lights its function, in the view that `viewOf` asks for. */
export function functionTable<Row extends FunctionRow>(
  store: StoreOf<Focus>,
  rows: Row[],
  figures: Column<Row>[],
  sortedBy: string,
  viewOf: (row: Row) => Partial<Choices> = () => ({}),
): Content {
  const { graph, found } = store.shown;
  const { functions } = graph.tree;
  const kept = found?.matches ? rows.filter(({ fn }) => found.matches[fn]) : rows;
  if (kept.length === 0) return el("p", "empty", rows.length > 0 ? "None of these matches the search." : "None.");
  const name = (row: Row): Content => {
    const fn = functions[row.fn];
    const light = (): void =>
      store.toggle("function", String(row.fn), { ...NO_PLACE, wait: "", waker: "", ...viewOf(row) });
    const link = keyed(`function ${row.fn}`, button("link lights mono", light, shrinkingName(fn)));
    mark(withAttributes(link, { value: row.fn, title: fn.name.slice(0, TITLE_ROOM) }), store.shown);
    return el("div", "named", link, moduleTag(fn));
  };
  const order = ({ fn }: Row): string => briefName(functions[fn].name).toLowerCase();
  const columns = [{ heading: "Function", className: "name", cell: name, order }, ...figures];
  const element = table(store, kept, columns, { sortedBy, isWanted: ({ fn }) => fn === store.shown.fn });
  element.addEventListener("click", ({ target }) => {
    const link = (target as Element).closest("tr")?.querySelector<HTMLElement>(".lights");
    if (!link || link.contains(target as Node)) return;
    link.focus();
    link.click();
  });
  return element;
}

/** Marks the rows of the lit function and of the chosen frame, without making the table again. */
export function followGraph(store: StoreOf<Focus>, tables: HTMLElement): void {
  store.watch(["fn", "chosen"], (shown) => {
    for (const link of tables.querySelectorAll<HTMLButtonElement>(".lights")) {
      mark(link, shown);
      if (Number(link.value) === (shown.chosen.box?.fn ?? shown.fn)) scrollWithin(link, ".scroller", HEADING_ROOM);
    }
  });
}

function mark(link: HTMLButtonElement, { fn, chosen }: Focus): void {
  setPressed(link, Number(link.value) === fn);
  link.classList.toggle("here", Number(link.value) === chosen.box?.fn);
}
