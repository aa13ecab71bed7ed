import type { Change, DiffRow } from "../../../../query/diff/report.ts";
import { hasChanged, verdictIn } from "../../../../query/diff/report.ts";
import { amountOf, relative } from "../../../export/amounts.ts";
import { changedRows, intervalInWords, listedRows } from "../../../export/verdict-words.ts";
import type { DiffPageData } from "../../diff-data.ts";
import type { Content } from "../dom.ts";
import { el } from "../dom.ts";
import type { Explored } from "../flame/explorer.ts";
import { functionTable } from "../function-rows.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { DiffStore } from "./selection.ts";

interface Row extends Pick<DiffRow, "verdict" | "change"> {
  fn: number;
  before: number;
  after: number;
  /** Rows with a higher one come first, whatever their size. */
  rank: number;
  whole: DiffRow;
}

/** The table that says most about the change comes first. */
export function changeTabs(store: DiffStore, data: DiffPageData): Tab<Explored>[] {
  const { report } = data;
  const listed = new Set(listedRows(report));
  const rowsOf = (column: "self" | "total"): Row[] =>
    report.functions.flatMap((whole, at) => {
      const [{ verdict, change }, before, after] = [
        verdictIn(whole, column, report),
        whole.before[column],
        whole.after[column],
      ];
      const rank = Number(hasChanged(verdict)) + Number(column === "total" && whole.explains);
      return before + after > 0 && listed.has(whole) ? { fn: at + 1, before, after, verdict, change, rank, whole } : [];
    });
  const tab = (id: string, label: string, rows: Row[]): Tab<Explored> => ({
    id,
    label,
    keys: ["found", "sort"],
    content: () => functionTable(store, rows, figures(data, rows), "Change", viewFor),
  });
  const totals = rowsOf("total");
  const main = [
    ...(report.order === "self" ? [tab("self", "In the function itself", rowsOf("self"))] : []),
    tab("total", "With its callees", totals),
  ];
  return [
    ...(changedRows(report).callersFirst ? main.reverse() : main),
    tab(
      "new",
      "New",
      totals.filter(({ before }) => before === 0),
    ),
    tab(
      "gone",
      "Gone",
      totals.filter(({ after }) => after === 0),
    ),
  ];
}

/** A function that only one side has can only be lit there. One with no time of its own may still have callees. */
function viewFor({ whole: { before, after } }: Row): { view?: string } {
  return after.total === 0 ? { view: "before" } : before.total === 0 ? { view: "" } : {};
}

export function verdictTag(verdict: DiffRow["verdict"]): HTMLElement {
  return el("span", `tag ${verdict}`.replace("same", "unchanged"), verdict);
}

/** The interval as a whisker about a line at 0. `reach` is the amount at either edge. */
export function intervalPlot(
  { amount, amountLow, amountHigh }: Change,
  verdict: DiffRow["verdict"],
  reach: number,
): HTMLElement {
  const at = (value: number): number => 50 + 50 * Math.min(Math.max(value / (reach || 1), -1), 1);
  const [whisker, dot] = [el("i", "whisker"), el("i", "dot")];
  Object.assign(whisker.style, { left: `${at(amountLow)}%`, right: `${100 - at(amountHigh)}%` });
  dot.style.left = `${at(amount)}%`;
  return el("div", `interval is-${verdict}`, whisker, dot);
}

function figures({ unit }: DiffPageData, rows: Row[]): Column<Row>[] {
  const reach = rows.reduce((most, { change }) => Math.max(most, -change.amountLow, change.amountHigh), 0);
  const amount = (weight: number): string => (weight ? amountOf(weight, unit).replace(/ (sample|event)s?$/, "") : "0");
  const change = ({ before, after, verdict }: Row): Content =>
    el(hasChanged(verdict) ? "b" : "span", hasChanged(verdict) ? "" : "muted", relative(before, after));
  return [
    { heading: "Before", className: "number", cell: ({ before }) => amount(before), order: ({ before }) => before },
    { heading: "After", className: "number", cell: ({ after }) => amount(after), order: ({ after }) => after },
    {
      heading: "Change",
      className: "number",
      cell: change,
      order: (row) => Math.abs(row.change.amount) + row.rank * reach,
      hint: "Those that are shown to have changed come first",
    },
    { heading: "Verdict", className: "", cell: ({ verdict }) => verdictTag(verdict) },
    { heading: "95% interval", className: "number muted optional", cell: (row) => intervalInWords(row.change, unit) },
    { heading: "", className: "picture-cell", cell: (row) => intervalPlot(row.change, row.verdict, reach) },
  ];
}
