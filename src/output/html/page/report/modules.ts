import { percent } from "../../../../util/text.ts";
import { type FrameView, type PageData, Tone } from "../../data.ts";
import { bar, type Content, el, withAttributes } from "../dom.ts";
import { NO_KEY } from "../flame/tree.ts";
import { fileName } from "../names.ts";
import { type Column, table } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import type { View } from "./stacks.ts";

type Row = PageData["modules"][number] & { total: number; broken: number };

const BINARY_TROUBLE: Partial<Record<Row["binary"], string>> = {
  missing: "not found",
  wrong: "wrong file",
  foreign: "other architecture",
};

export function modulesTab(store: ReportStore): Tab<Selection> {
  return {
    id: "modules",
    label: "Modules",
    keys: ["scope", "stacksView", "sort"],
    content: ({ scope, stacksView }) => table(store, rowsOf(scope, stacksView), columns(scope), { sortedBy: "Total" }),
  };
}

function rowsOf(scope: Scope, view: View): Row[] {
  const { stacks } = scope;
  const { modules } = stacks.data;
  const totals = stacks.totalsOf(scope.selfIn(view));
  const weightsWhere = (counts: (frameView: FrameView) => boolean | undefined): Float64Array =>
    stacks.inclusive(
      totals,
      modules.length,
      stacks.byFrameView((frameView) => (counts(frameView) ? (frameView.module ?? NO_KEY) : NO_KEY)),
    );
  const [present, broken] = [weightsWhere(({ tone }) => tone !== Tone.Refuted), weightsWhere(({ breaks }) => breaks)];
  return modules
    .map((module, at) => ({ ...module, total: present[at], broken: broken[at] }))
    .filter((row) => row.total + row.broken > 0);
}

function columns(scope: Scope): Column<Row>[] {
  const unknown = (): Content => el("span", "muted", "unknown");
  const name = ({ path, buildId, binary }: Row): Content => [
    withAttributes(el("code", "", fileName(path)), { title: buildId ? `${path}, build id ${buildId}` : path }),
    BINARY_TROUBLE[binary] && el("code", "tag error", BINARY_TROUBLE[binary]),
  ];
  const framePointers = ({ framePointers: share }: Row): Content =>
    share === null ? unknown() : el("div", "meter", bar([["confirmed", share]], 100), `${share}%`);
  return [
    { heading: "Module", className: "wraps", cell: name, order: ({ path }) => fileName(path) },
    {
      heading: "Frame pointers",
      className: "",
      cell: framePointers,
      hint: "The share of its stack-using functions that keep one",
    },
    {
      heading: "Unwind tables",
      className: "",
      cell: ({ unwindTables: has }) => (has === null ? unknown() : has ? "yes" : "no"),
    },
    { heading: "Symbols", className: "", cell: ({ symbols }) => symbols },
    {
      heading: "Total",
      className: "number",
      cell: ({ total }) => percent(total, scope.total),
      order: ({ total }) => total,
      hint: "The stacks with a believed frame in it",
    },
    {
      heading: "Broken",
      className: "number",
      cell: ({ broken }) => el("span", broken > 0 ? "is-broken" : "", percent(broken, scope.total)),
      order: ({ broken }) => broken,
      hint: "The stacks that broke in it",
    },
  ];
}
