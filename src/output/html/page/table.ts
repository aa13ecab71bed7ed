import { remember } from "../../../util/memo.ts";
import { grouped } from "../../../util/text.ts";
import { button, type Content, el, fill, keyed, withAttributes } from "./dom.ts";
import type { StoreOf } from "./store.ts";

const [FIRST_ROWS, MORE_ROWS] = [100, 200];

export interface Column<Row> {
  heading: string;
  className: string;
  cell(row: Row): Content;
  /** Makes it sortable. Numbers sort largest first, and text from A. */
  order?(row: Row): number | string;
  hint?: string;
}

/** `rows` come in the order of the column headed `sortedBy`. The row that `isWanted` is listed however late it comes. */
export function table<Row>(
  store: StoreOf<unknown>,
  rows: Row[],
  columns: Column<Row>[],
  { sortedBy, isWanted }: { sortedBy: string; isWanted?: (row: Row) => boolean },
): HTMLElement {
  const [, minus, id] = /^(-?)(.*)$/s.exec(store.shown.sort) ?? [];
  const asked = columns.find((column) => column.order && idOf(column) === id);
  const active = asked ?? columns.find(({ heading }) => heading === sortedBy);
  const isReversed = asked !== undefined && minus === "-";
  const sorted = sortedRows(rows, active?.order, isReversed);
  const head = columns.map((column) => {
    const { heading, className, order, hint } = column;
    const sort = (): void => store.set({ sort: (column === active && !isReversed ? "-" : "") + idOf(column) });
    const cell = el("th", className, order ? keyed(`sort ${heading}`, button("", sort, heading)) : heading);
    const isAscending = rows.length > 0 && (typeof order?.(rows[0]) === "string") !== isReversed;
    if (column === active) withAttributes(cell, { "aria-sort": isAscending ? "ascending" : "descending" });
    return hint ? withAttributes(cell, { title: hint }) : cell;
  });
  const lineOf = (row: Row): HTMLElement => {
    const cells = columns.map(({ className, cell }) => el("td", className, cell(row)));
    return el("tr", "", cells);
  };
  const body = el("tbody", "");
  const lines = new Map<Row, HTMLElement>();
  let count = FIRST_ROWS;
  const more = button("control rest", () => {
    count += MORE_ROWS;
    list();
  });
  const list = (): void => {
    const listed = sorted.filter((row, at) => at < count || isWanted?.(row));
    // The rows that are there stay, so that the browser lays out only the new ones.
    for (const line of [...body.children].slice(Math.max(count - MORE_ROWS, 0))) line.remove();
    body.append(...listed.slice(body.children.length).map((row) => remember(lines, row, lineOf)));
    const left = sorted.length - listed.length;
    fill(more, `Show more: ${grouped(left)} left`).hidden = left === 0;
  };
  list();
  return el("div", "scroller", el("table", "", el("thead", "", el("tr", "", head)), body), more);
}

function idOf({ heading }: { heading: string }): string {
  return heading.toLowerCase();
}

function sortedRows<Row>(rows: Row[], order: Column<Row>["order"], isReversed: boolean): Row[] {
  if (!order) return rows;
  const compare = (a: number | string, b: number | string): number =>
    typeof a === "number" ? Number(b) - a : a === b ? 0 : a < b ? -1 : 1;
  return rows
    .map((row) => ({ row, key: order(row) }))
    .sort((a, b) => (isReversed ? -1 : 1) * compare(a.key, b.key))
    .map(({ row }) => row);
}
