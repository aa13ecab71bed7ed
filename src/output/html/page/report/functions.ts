/** The table that `top` prints, for the selected samples. */
import { percent } from "../../../../util/text.ts";
import { isTrusted } from "../../../../verify/judgement.ts";
import { amountOf } from "../../../export/amounts.ts";
import { type Outcome, Tone } from "../../data.ts";
import { bar, button, type Content, el, setPressed, withAttributes } from "../dom.ts";
import { NO_KEY } from "../flame/tree.ts";
import { functionTable } from "../function-rows.ts";
import { latest } from "../store.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import type { View } from "./stacks.ts";

interface Row {
  fn: number;
  self: number;
  /** The stacks that show it, and those together with the incomplete ones that could hide it. */
  total: number;
  most: number;
}

const TOTAL_HINT =
  "The share of stacks that show the function. The upper end adds the broken and unknown stacks that could hide it.";

export function functionsTab(store: ReportStore): Tab<Selection> {
  const rowsOf = latest(functionRows);
  return {
    id: "functions",
    label: "Functions",
    keys: ["scope", "stacksView", "found", "sort", "inlined"],
    content: ({ scope, stacksView, inlined }) => [
      scope.stacks.functions.some(({ kind }) => kind === "inlined") && inlinedButton(store),
      functionTable(store, rowsOf(scope, stacksView, inlined !== ""), figures(scope), "Self"),
    ],
  };
}

function inlinedButton(store: ReportStore): HTMLElement {
  const element = button("control option", () => store.toggle("inlined", "1"), "Inlined");
  setPressed(element, store.shown.inlined !== "");
  return withAttributes(element, { title: "List inlined functions too, and give them their own self time" });
}

function functionRows(scope: Scope, view: View, withInlined: boolean): Row[] {
  const { stacks } = scope;
  const { functions, functionOf, levels } = stacks;
  const isComplete = (outcome: Outcome): boolean => isTrusted(outcome[view].verdict);
  const isBelieved = stacks.byFrameView(({ tone }) => +(tone !== Tone.Refuted && tone !== Tone.Heading));
  const keyOf = (node: number): number =>
    isBelieved(node) && (withInlined || levels[node] === 0) ? functionOf[node] : NO_KEY;
  const showing = (self: Float64Array): Float64Array =>
    stacks.inclusive(stacks.totalsOf(self), functions.length, keyOf);
  const selfOfNode = scope.selfIn(view);
  const [totals, inComplete] = [showing(selfOfNode), showing(scope.selfWhere(view, isComplete))];
  const incomplete = scope.weightOf((outcome) => !isComplete(outcome));
  const selves = new Float64Array(functions.length);
  for (let node = 1; node < stacks.size; node++)
    selves[functionOf[withInlined ? node : node - levels[node]]] += selfOfNode[node];
  return [...totals.keys()]
    .filter((fn) => totals[fn] > 0)
    .map((fn) => ({ fn, self: selves[fn], total: totals[fn], most: inComplete[fn] + incomplete }))
    .sort((a, b) => b.total - a.total);
}

function figures({ total: all, unit }: Scope): Column<Row>[] {
  const share = (weight: number, className = ""): Content =>
    withAttributes(el("span", className, percent(weight, all)), { title: amountOf(weight, unit) });
  const upTo = ({ total, most }: Row): Content => percent(most, all) !== percent(total, all) && ["to ", share(most)];
  const picture = ({ self, total, most }: Row): Content =>
    bar(
      [
        ["own", self],
        ["confirmed", total - self],
        ["maybe", most - total],
      ],
      all,
    );
  return [
    {
      heading: "Self",
      className: "number",
      cell: ({ self }) => share(self, self > 0 ? "" : "muted"),
      order: ({ self }) => self,
    },
    {
      heading: "Total",
      className: "number",
      cell: ({ total }) => share(total),
      order: ({ total }) => total,
      hint: TOTAL_HINT,
    },
    { heading: "", className: "most muted", cell: upTo },
    { heading: "", className: "picture-cell", cell: picture },
  ];
}
