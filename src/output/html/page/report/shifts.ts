import { SMALLEST_SHIFT } from "../../../../profile/diagnosis.ts";
import type { View } from "../../../../profile/profile.ts";
import { Position, VIEWS } from "../../../../profile/profile.ts";
import { rowsWhere } from "../../../../profile/tables.ts";
import { percent } from "../../../../util/text.ts";
import { bar, type Content, el } from "../dom.ts";
import { functionTable } from "../function-rows.ts";
import { latest } from "../store.ts";
import type { Column } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import type {} from "./stacks.ts";
import { pageFunctionOf } from "./stacks.ts";

/** In percentage points. A trifling change never fills its bar. */
const LEAST_FULL_BAR = 5;

/** A function's inclusive weight in each view, and the difference in percentage points. */
type Shift = Record<View, number> & { fn: number; points: number };

export function shiftsTab(store: ReportStore): Tab<Selection> {
  const shiftsOf = latest(shiftsIn);
  return {
    id: "shifts",
    label: "What repair changed",
    keys: ["scope", "found", "sort"],
    content: ({ scope }) => {
      const shifts = shiftsOf(scope);
      if (shifts.length === 0) return el("p", "empty", "Repair changes no function's total share.");
      return functionTable(store, shifts, figures(scope, shifts), "Change", viewOf);
    },
  };
}

/** A function that only one view has can only be lit there. */
function viewOf({ recorded, repaired }: Shift): { view?: string } {
  return recorded === 0 ? { view: "repaired" } : repaired === 0 ? { view: "recorded" } : {};
}

function shiftsIn(scope: Scope): Shift[] {
  const { stacks, profile } = scope;
  const [recorded, repaired] = VIEWS.map((view) => scope.sumsIn(view, false));
  // The start-up code beyond a root is in every stack, and no conclusion rests on it.
  const { position } = profile.judgedFrames;
  const startUp = new Set(
    [...rowsWhere(position.length, (judged) => (position[judged] & Position.StartUp) !== 0)].map(
      (judged) => stacks.shownAt(judged)[0]?.id,
    ),
  );
  return [...new Map([...recorded, ...repaired]).values()]
    .map(({ place: { functionId: id } }) => {
      const [was, is] = [recorded, repaired].map((sums) => sums.get(id)?.total ?? 0);
      return { id, fn: pageFunctionOf(id), recorded: was, repaired: is, points: (100 * (is - was)) / scope.whole };
    })
    .filter(
      ({ id, fn, points }) =>
        Math.abs(points) >= SMALLEST_SHIFT && stacks.tree.functions[fn].module !== "" && !startUp.has(id),
    );
}

function figures({ whole: total }: Scope, shifts: Shift[]): Column<Shift>[] {
  const size = ({ points }: Shift): number => Math.abs(points);
  const largest = shifts.reduce((most, shift) => Math.max(most, size(shift)), LEAST_FULL_BAR);
  const share = (heading: string, view: View): Column<Shift> => ({
    heading,
    className: "number",
    cell: (shift) => percent(shift[view], total),
    order: (shift) => shift[view],
  });
  const change = (shift: Shift): Content => el("b", "", `${shift.points > 0 ? "+" : "−"}${size(shift).toFixed(1)}`);
  return [
    share("Recorded", "recorded"),
    share("Repaired", "repaired"),
    {
      heading: "Change",
      className: "number",
      cell: change,
      order: size,
      hint: "Of the total share, in percentage points",
    },
    {
      heading: "",
      className: "picture-cell",
      cell: (shift) => bar([[shift.points > 0 ? "added" : "refuted", size(shift)]], largest),
    },
  ];
}
