import type { DiffRow } from "../../../../query/diff/report.ts";
import { amountOf, relative } from "../../../export/amounts.ts";
import { shadeOf } from "../../../export/changes.ts";
import type { DiffPageData } from "../../diff-data.ts";
import { bar, type Content, el } from "../dom.ts";
import type { Explored } from "../flame/explorer.ts";
import { functionTable } from "../function-rows.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { DiffStore } from "./selection.ts";

interface Row {
  fn: number;
  before: number;
  after: number;
  isReal: boolean;
}

/** The column that the report is in order of comes first. */
export function changeTabs(store: DiffStore, data: DiffPageData): Tab<Explored>[] {
  const { functions, order } = data.report;
  return (order === "self" ? (["self", "total"] as const) : (["total"] as const)).map((column) => {
    const isReal = (row: DiffRow): boolean => (column === order ? row.significant : row.totalSignificant);
    const rows = functions
      .map((row, at) => ({ fn: at + 1, before: row.before[column], after: row.after[column], isReal: isReal(row) }))
      .filter(({ before, after }) => before + after > 0);
    return {
      id: column,
      label: column === "self" ? "In the function itself" : "With its callees",
      keys: ["found", "sort"],
      content: () => functionTable(store, rows, figures(data, rows), "Change", viewFor),
    };
  });
}

/** A function that only one recording has can only be lit there. */
function viewFor({ before, after }: Row): { view?: string } {
  return after === 0 ? { view: "before" } : before === 0 ? { view: "" } : {};
}

function figures({ unit }: DiffPageData, rows: Row[]): Column<Row>[] {
  const size = ({ before, after }: Row): number => Math.abs(after - before);
  const largest = rows.reduce((most, row) => Math.max(most, size(row)), 0);
  const amount = (weight: number): string => (weight ? amountOf(weight, unit).replace(/ (sample|event)s?$/, "") : "0");
  const change = (row: Row): Content =>
    el(
      row.isReal ? "b" : "span",
      row.isReal ? "" : "muted",
      `${["-", "", "+"][1 + Math.sign(row.after - row.before)]}${amount(size(row))}`,
    );
  return [
    { heading: "Before", className: "number", cell: ({ before }) => amount(before), order: ({ before }) => before },
    { heading: "After", className: "number", cell: ({ after }) => amount(after), order: ({ after }) => after },
    {
      heading: "Change",
      className: "number",
      cell: change,
      order: (row) => size(row) + (row.isReal ? largest : 0),
      hint: "Changes beyond noise come first",
    },
    {
      heading: "",
      className: "number",
      cell: ({ before, after, isReal }) => (isReal ? relative(before, after) : el("span", "muted", "noise")),
    },
    {
      heading: "",
      className: "picture-cell",
      cell: (row) => bar([[row.isReal ? shadeOf(row.before, row.after) : "same", size(row)]], largest),
    },
  ];
}
