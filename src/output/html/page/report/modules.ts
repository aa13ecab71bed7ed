import type { ModuleSummary } from "../../../../profile/diagnosis.ts";
import type { View } from "../../../../profile/profile.ts";
import type { Sums } from "../../../../query/sums.ts";
import { byModule } from "../../../../query/sums.ts";
import { basename, percent } from "../../../../util/text.ts";
import { bar, type Content, el, withAttributes } from "../dom.ts";
import { NO_KEY } from "../flame/tree.ts";
import { type Column, table } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import { shareColumns } from "./shares.ts";
import type {} from "./stacks.ts";

/** A package of a runtime has no summary. */
type Row = Partial<ModuleSummary> & { path: string; buildId?: string; sums: Sums; broken: number };

const BINARY_TROUBLE: Partial<Record<ModuleSummary["binary"], string>> = {
  missing: "not found",
  wrong: "wrong file",
  foreign: "other architecture",
};

export function modulesTab(store: ReportStore): Tab<Selection> {
  return {
    id: "modules",
    label: "Modules",
    keys: ["scope", "stacksView", "sort"],
    content: ({ scope, stacksView }) =>
      table(store, rowsOf(scope, stacksView), columns(scope, stacksView), { sortedBy: "Total" }),
  };
}

function rowsOf(scope: Scope, view: View): Row[] {
  const { stacks, profile } = scope;
  const { modules, frames, judgedFrames } = profile;
  const brokenIn = (node: number): number =>
    stacks.blamesAt(node).some(({ verdict }) => verdict === "broken")
      ? frames.module[judgedFrames.frame[stacks.judged[node]]]
      : NO_KEY;
  const broken = stacks.tree.inclusive(stacks.tree.totalsOf(scope.selfIn(view)), modules.length, brokenIn);
  return [...scope.subjectIn(view, false).sumBy(byModule)[0]]
    .filter(([, { total }]) => total > 0)
    .map(([path, sums]) => {
      const own = [...modules.keys()].filter((module) => modules[module].path === path);
      const { summary, buildId } = modules[own[0]] ?? {};
      return {
        ...summary,
        path: String(path),
        buildId,
        sums,
        broken: own.reduce((sum, module) => sum + broken[module], 0),
      };
    });
}

function columns(scope: Scope, view: View): Column<Row>[] {
  const unknown = (): Content => el("span", "muted", "unknown");
  const name = ({ path, buildId, binary }: Row): Content => [
    withAttributes(el("code", "", basename(path)), { title: buildId ? `${path}, build id ${buildId}` : path }),
    binary && BINARY_TROUBLE[binary] && el("code", "tag error", BINARY_TROUBLE[binary]),
  ];
  const framePointers = ({ framePointers: share = null }: Row): Content =>
    share === null ? unknown() : el("div", "meter", bar([["confirmed", share]], 100), `${share}%`);
  return [
    { heading: "Module", className: "wraps", cell: name, order: ({ path }) => basename(path) },
    {
      heading: "Frame pointers",
      className: "",
      cell: framePointers,
      hint: "The share of its stack-using functions that keep one",
    },
    {
      heading: "Unwind tables",
      className: "",
      cell: ({ unwindTables: has = null }) => (has === null ? unknown() : has ? "yes" : "no"),
    },
    { heading: "Symbols", className: "", cell: ({ symbols }) => symbols },
    ...shareColumns<Row>(scope.subjectIn(view, false)),
    {
      heading: "Broken",
      className: "number",
      cell: ({ broken }) => el("span", broken > 0 ? "is-broken" : "", percent(broken, scope.total)),
      order: ({ broken }) => broken,
      hint: "The stacks that broke in it",
    },
  ];
}
