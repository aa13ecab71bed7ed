/** The table that `top` prints, for the selected samples. */

import { isStartUp } from "../../../../profile/plumbing.ts";
import type { View } from "../../../../profile/profile.ts";
import type { Sums } from "../../../../query/sums.ts";
import { needsWaits } from "../../../../query/weights.ts";
import { amountOf } from "../../../export/amounts.ts";
import type { Content } from "../dom.ts";
import { bar, button, keyed, setPressed, withAttributes } from "../dom.ts";
import { functionTable } from "../function-rows.ts";
import { latest } from "../store.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import { shareColumns } from "./shares.ts";
import { pageFunctionOf } from "./stacks.ts";

const NARROW_SEARCH_ROWS = 20;

interface Row {
  fn: number;
  sums: Sums;
}

export function functionsTab(store: ReportStore): Tab<Selection> {
  const [rowsOf, inlinedRowsOf] = [latest(rowsIn), latest(rowsIn)];
  const hasInlined = store.shown.scope.stacks.levels.some((level) => level > 0);
  return {
    id: "functions",
    label: "Functions",
    keys: ["scope", "stacksView", "found", "sort", "inlined"],
    content: ({ scope, stacksView, inlined, found }) => {
      const rows = rowsOf(scope, stacksView, inlined !== "");
      const { functions } = scope.stacks.tree;
      // A search finds the graph's inlined functions too. One that is narrow lists those that have no other row.
      const isNarrow = found?.matches && rows.filter(({ fn }) => found.matches[fn]).length <= NARROW_SEARCH_ROWS;
      const withInlined = isNarrow && hasInlined && !inlined ? inlinedRowsOf(scope, stacksView, true) : [];
      const onlyInlined = withInlined.filter(({ fn }) => functions[fn].kind === "inlined");
      const subject = scope.subjectIn(stacksView, inlined !== "");
      const columns = [...shareColumns<Row>(subject), ...sizeColumns(scope)];
      return [
        hasInlined && inlinedButton(store),
        functionTable(store, [...rows, ...onlyInlined], columns, subject.isOffCpu ? "Total" : "Self"),
      ];
    },
  };
}

/** Every wait passes through the same kernel functions, and through the code that starts its thread. */
function rowsIn(scope: Scope, view: View, inline: boolean): Row[] {
  const physical = scope.sumsIn(view, false);
  const all = [...scope.sumsIn(view, inline).values()].filter(({ total }) => total > 0);
  const own = needsWaits(scope.weight)
    ? all.filter(({ place }) => place.space === "user" && !isStartUp(place.function))
    : [];
  return (own.length > 0 ? own : all)
    .sort((a, b) => b.total - a.total || b.depth - a.depth)
    .map((sums) => ({ sums, fn: pageFunctionOf(sums.place.functionId, !physical.has(sums.place.functionId)) }));
}

function inlinedButton(store: ReportStore): HTMLElement {
  const element = keyed(
    "inlined",
    button("control option", () => store.toggle("inlined", "1"), "Inlined"),
  );
  setPressed(element, store.shown.inlined !== "");
  return withAttributes(element, { title: "List inlined functions too, and give them their own self time" });
}

function sizeColumns({ whole, unit, subject }: Scope): Column<Row>[] {
  const column = subject.isOffCpu ? "total" : "self";
  const picture = ({ sums: { self, least, most } }: Row): Content =>
    bar(
      [
        ["own", self],
        ["confirmed", least - self],
        ["maybe", most - Math.max(least, self)],
      ],
      whole,
    );
  return [
    {
      heading: subject.isOffCpu ? "Time" : "Itself",
      className: "number muted",
      cell: ({ sums }) => amountOf(sums[column], unit),
    },
    { heading: "", className: "picture-cell", cell: picture },
  ];
}
