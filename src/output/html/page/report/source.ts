/** What `annotate` prints, for the chosen function and the selected samples. */

import type { FunctionCode } from "../../../../profile/function-code.ts";
import type { Amounts, AnnotatedInstruction, AnnotatedLine, Annotation } from "../../../../query/annotation.ts";
import { annotate } from "../../../../query/annotation.ts";
import { basename, percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import { briefName } from "../../../export/brief-names.ts";
import { sourceWarnings } from "../../../export/source-words.ts";
import { button, el, keyed, scrollWithin, setPressed, withAttributes } from "../dom.ts";
import type { Tab } from "../tabs.ts";
import type { ReportStore, Selection } from "./selection.ts";

/** More rows than this are cut to those near a sample. */
const [LONG_LISTING, CONTEXT_ROWS, MOST_ROWS] = [400, 3, 1500];
const NO_CODE: FunctionCode = { sources: [], routines: [] };
const SKID = "A slow instruction is usually the one just before that which is charged.";

export function sourceTab(store: ReportStore): Tab<Selection> {
  return {
    id: "source",
    label: "Source",
    keys: ["scope", "stacksView", "fn", "chosen", "instructions"],
    content: ({ scope, stacksView, fn, chosen, data, instructions: asked }) => {
      const id = scope.stacks.functionIdOf(chosen.box?.fn ?? fn ?? 0);
      if (id === undefined)
        return el("p", "empty", "Choose a function or a frame, to see what each of its lines costs.");
      const code = data.code?.[id];
      const annotation = annotate(scope.subjectIn(stacksView, true), id, code ?? NO_CODE);
      const { lines, instructions, total, withoutLine } = annotation;
      if (total === 0) return el("p", "empty", "None of the selected samples has this function.");
      const showsInstructions = instructions.length > 0 && (asked !== "" || lines.length === 0);
      const notes = [
        `${briefName(annotation.function)}: ${amountOf(total, scope.unit)}, which the shares below are of.`,
        !code &&
          (data.code
            ? "Its code was not embedded, as it is not among the hottest."
            : "For the text, write the page with stackproof view --source."),
        ...(showsInstructions ? [SKID] : code ? sourceWarnings(annotation).map((warning) => `${warning}.`) : []),
        lines.length === 0
          ? "It has no source lines, which takes debug information (-g)."
          : withoutLine.total > 0 && `${percent(withoutLine.total, total)} is at no known line.`,
      ];
      const toggle = keyed(
        "instructions",
        button("control option", () => store.toggle("instructions", "1"), "Instructions"),
      );
      setPressed(toggle, showsInstructions);
      const listing = showsInstructions ? instructionRows(annotation) : lineRows(annotation);
      const head = el(
        "thead",
        "",
        el("tr", "", el("th", "number", "Self"), el("th", "number", "Total"), el("th", "", ""), el("th", "", "")),
      );
      const scroller = el(
        "div",
        "scroller",
        el("p", "listing-note muted", notes.filter(Boolean).join(" ")),
        listing.length > 0 && el("table", "listing", head, el("tbody", "", listing)),
      );
      requestAnimationFrame(() => {
        const hottest = scroller.querySelector(".hottest");
        if (hottest) scrollWithin(hottest.nextElementSibling?.nextElementSibling ?? hottest, ".scroller");
      });
      return [instructions.length > 0 && lines.length > 0 && toggle, scroller];
    },
  };
}

function lineRows(annotation: Annotation): HTMLElement[] {
  const headingOf = ({ file, inlined }: AnnotatedLine): string =>
    inlined ? `${briefName(inlined)}, inlined from ${file}` : file;
  return listed(annotation.lines, annotation.total, headingOf, ({ line, text }) => [String(line), text ?? ""]);
}

function instructionRows({ instructions, total }: Annotation): HTMLElement[] {
  const targets = new Set(instructions.map(({ jumpsTo }) => jumpsTo));
  const headingOf = ({ routine, file, line }: AnnotatedInstruction): string =>
    file && line ? `${basename(file)}:${line}` : briefName(routine);
  return listed(instructions, total, headingOf, ({ address, text, jumpsTo }) => {
    const jump = jumpsTo === undefined ? " " : BigInt(jumpsTo) <= BigInt(address) ? "↑" : "↓";
    return [`${targets.has(address) ? "▸ " : ""}${address}`, `${jump} ${text}`];
  });
}

function listed<Row extends Amounts>(
  rows: Row[],
  whole: number,
  headingOf: (row: Row) => string,
  cellsOf: (row: Row) => [place: string, text: string],
): HTMLElement[] {
  const isNearSample = (at: number): boolean =>
    rows.slice(Math.max(at - CONTEXT_ROWS, 0), at + CONTEXT_ROWS + 1).some(({ total }) => total >= least);
  const totals = rows
    .map(({ total }) => total)
    .filter((total) => total > 0)
    .sort((a, b) => b - a);
  const least = totals[Math.min(totals.length, Math.floor(MOST_ROWS / (2 * CONTEXT_ROWS + 1))) - 1];
  const shown = [...rows.keys()].filter((at) => rows.length <= LONG_LISTING || isNearSample(at)).slice(0, MOST_ROWS);
  const hottest = rows.find(({ total }) => total === totals[0]);
  const share = (weight: number): HTMLElement => el("td", "number", weight > 0 && percent(weight, whole));
  const divider = (text: string): HTMLElement =>
    el("tr", "divider-row", withAttributes(el("td", "muted", text), { colspan: 4 }));
  return shown.flatMap((at, index) => {
    const [row, previous] = [rows[at], rows[shown[index - 1]]];
    const [place, text] = cellsOf(row);
    const line = el(
      "tr",
      row === hottest ? "hottest" : "",
      share(row.self),
      share(row.total),
      el("td", "number muted mono", place),
      el("td", "code mono", text.replaceAll("\t", "    ")),
    );
    line.style.setProperty("--heat", String(row.total / totals[0]));
    const heading =
      !previous || headingOf(previous) !== headingOf(row) ? headingOf(row) : at > shown[index - 1] + 1 && "⋮";
    return heading ? [divider(heading), line] : [line];
  });
}
