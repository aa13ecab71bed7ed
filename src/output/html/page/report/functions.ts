/** The table that `top` prints, for the selected samples. */
import { percent } from "../../../../util/text.ts";
import { amountOf, shareRange } from "../../../export/amounts.ts";
import { bar, button, type Content, el, setPressed, withAttributes } from "../dom.ts";
import { functionTable } from "../function-rows.ts";
import { latest } from "../store.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import { type Sums, sumsIn } from "./sums.ts";

const TOTAL_HINT = "The stacks that show the function";
const RANGE_HINT = "Where the true total lies, since incomplete stacks could hide the function";

export function functionsTab(store: ReportStore): Tab<Selection> {
  const rowsOf = latest((...inputs: Parameters<typeof sumsIn>) => sumsIn(...inputs).sort((a, b) => b.total - a.total));
  return {
    id: "functions",
    label: "Functions",
    keys: ["scope", "stacksView", "found", "sort", "inlined"],
    content: ({ scope, stacksView, inlined }) => [
      scope.stacks.functions.some(({ kind }) => kind === "inlined") && inlinedButton(store),
      functionTable(store, rowsOf(scope, stacksView, inlined !== ""), figures(scope), scope.isWait ? "Total" : "Self"),
    ],
  };
}

function inlinedButton(store: ReportStore): HTMLElement {
  const element = button("control option", () => store.toggle("inlined", "1"), "Inlined");
  setPressed(element, store.shown.inlined !== "");
  return withAttributes(element, { title: "List inlined functions too, and give them their own self time" });
}

function figures({ total: all, unit, isWait }: Scope): Column<Sums>[] {
  const share = (weight: number): Content =>
    withAttributes(el("span", weight > 0 ? "" : "muted", percent(weight, all)), { title: amountOf(weight, unit) });
  const range = ({ least, most }: Sums): Content =>
    percent(least, all) !== percent(most, all) && shareRange([least, most], all);
  const picture = ({ self, least, most }: Sums): Content =>
    bar(
      [
        ["own", self],
        ["confirmed", least - self],
        ["maybe", most - Math.max(least, self)],
      ],
      all,
    );
  return [
    { heading: "Self", className: "number", cell: ({ self }) => share(self), order: ({ self }) => self },
    {
      heading: "Total",
      className: "number",
      cell: ({ total }) => share(total),
      order: ({ total }) => total,
      hint: TOTAL_HINT,
    },
    { heading: "Range", className: "number muted", cell: range, hint: RANGE_HINT },
    {
      heading: isWait ? "Time" : "",
      className: isWait ? "number" : "picture-cell",
      cell: isWait ? ({ total }) => amountOf(total, unit) : picture,
    },
  ];
}
