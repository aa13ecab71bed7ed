import type { Shift } from "../../../diagnose/inclusive-shares.ts";
import type { Report } from "../../../diagnose/report-types.ts";
import { grouped, percent } from "../../../util/text.ts";
import { briefName, fitted } from "../../export/brief-names.ts";
import type { PageData } from "../data.ts";
import { bar, button, type Content, card, el, withAttributes } from "./dom.ts";
import { fileName } from "./names.ts";

/** In percentage points, so that a trifling change never fills its bar. */
const LEAST_FULL_BAR = 5;

type Column<Row> = [heading: string, className: string, cell: (row: Row) => Content];

function table<Row>(rows: Row[], columns: Column<Row>[]): HTMLElement {
  const head = el(
    "tr",
    "",
    columns.map(([heading, className]) => el("th", className, heading)),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      "",
      columns.map(([, className, cell]) => el("td", className, cell(row))),
    ),
  );
  return el("div", "scroller", el("table", "", el("thead", "", head), el("tbody", "", body)));
}

export function shiftTable({ repair: { shifts } }: Report, find: (name: string) => void): HTMLElement {
  const title = "What the broken profile got wrong";
  if (shifts.length === 0) return card("shifts", title, "Repair changes no function's inclusive share.");
  const change = ({ recorded, repaired }: Shift): number => repaired - recorded;
  const largest = Math.max(LEAST_FULL_BAR, ...shifts.map((shift) => Math.abs(change(shift))));
  const name = (shift: Shift): Content =>
    withAttributes(
      button("link mono", () => find(shift.function), fitted(briefName(shift.function), 44)),
      {
        title: `${shift.function.slice(0, 500)} in ${shift.module}`,
      },
    );
  const picture = (shift: Shift): Content =>
    bar([[change(shift) > 0 ? "added" : "refuted", Math.abs(change(shift))]], largest);
  return card(
    "shifts",
    title,
    `The functions whose inclusive share of ${shifts[0].event} samples changes most under repair.`,
    table(shifts, [
      ["Function", "name", name],
      ["Recorded", "number", ({ recorded }) => `${recorded.toFixed(1)}%`],
      ["Repaired", "number", ({ repaired }) => `${repaired.toFixed(1)}%`],
      [
        "Change",
        "number",
        (shift) => el("b", "", `${change(shift) > 0 ? "+" : "−"}${Math.abs(change(shift)).toFixed(1)}`),
      ],
      ["", "picture-cell", picture],
    ]),
  );
}

type Module = PageData["modules"][number];

const BINARY_TROUBLE: Partial<Record<Module["binary"], string>> = {
  missing: "not found",
  wrong: "wrong file",
  foreign: "other architecture",
};

export function moduleTable({ modules, report }: PageData): HTMLElement {
  const unknown = (): Content => el("span", "muted", "unknown");
  const name = ({ path, buildId, binary }: Module): Content => [
    withAttributes(el("code", "", fileName(path)), { title: buildId ? `${path}, build id ${buildId}` : path }),
    BINARY_TROUBLE[binary] && el("code", "tag error", BINARY_TROUBLE[binary]),
  ];
  const framePointers = ({ framePointers: share }: Module): Content =>
    share === null ? unknown() : el("div", "meter", bar([["confirmed", share]], 100), `${share}%`);
  const count = (samples: number): Content => [
    grouped(samples),
    el("span", "muted part", percent(samples, report.samples)),
  ];
  return card(
    "modules",
    "Modules",
    "Frame pointers: the share of its stack-using functions that keep one. Broken: the samples that broke in it.",
    table(modules, [
      ["Module", "wraps", name],
      ["Frame pointers", "", framePointers],
      ["Unwind tables", "", ({ unwindTables }) => (unwindTables === null ? unknown() : unwindTables ? "yes" : "no")],
      ["Symbols", "", ({ symbols }) => symbols],
      ["Samples", "number", ({ samples }) => count(samples)],
      ["Broken", "number", ({ broken }) => el("span", broken > 0 ? "is-broken" : "", count(broken))],
    ]),
  );
}
