import type { Amounts, AnnotatedInstruction, AnnotatedLine, Annotation } from "../../query/annotation.ts";
import { groupsOf } from "../../util/memo.ts";
import { basename, counted, percent, printable } from "../../util/text.ts";
import { amountIn, moduleLabel, prose } from "./figures.ts";
import { joinBlocks } from "./layout.ts";
import type { Style } from "./style.ts";

export interface AnnotationView {
  /** Leave nothing out of a long function. */
  full?: boolean;
}

/** A listing with more rows shows only what is near a row with this share of the function. */
const [LONG_SOURCE, LONG_ASSEMBLY, LEAST_SHARE, HOT_SHARE] = [60, 120, 0.005, 0.1];
const [CONTEXT_LINES, CONTEXT_INSTRUCTIONS] = [2, 4];
const LEAST_INLINED_SHARE = 0.02;
/** How many lines to list where there is no text for them. */
const BARE_LINES = 8;
const SHARE_WIDTH = 6;
const TAB = "    ";
const MARGIN = " ".repeat(2 * SHARE_WIDTH + 1);
const HEADING = `${"self".padStart(SHARE_WIDTH)} ${"total".padStart(SHARE_WIDTH)}`;
const SKID =
  "A sample is taken once an instruction has finished, so a slow one, such as a load that misses the cache, is usually " +
  "just before the one that is charged, or is the jump that led there. ↑ and ↓ are jumps, and ▸ is where one lands.";

export function renderAnnotation(annotation: Annotation, view: AnnotationView, style: Style): string {
  const { function: name, module, self, total, profileTotal, unit, event, lines, instructions } = annotation;
  const listing = new Listing(annotation, view, style);
  const groups = groupsOf(lines, ({ file, inlined }) => `${file}\n${inlined}`).map((rows) => listing.source(rows));
  const routines = groupsOf(instructions, ({ routine }) => routine).map((rows) => listing.assembly(rows));
  const unplaced =
    lines.length > 0 ? annotation.withoutLine.total : instructions.length > 0 ? annotation.withoutInstruction.total : 0;
  const notes = [
    unplaced > 0 && `${percent(unplaced, total)} is at no known ${lines.length > 0 ? "line" : "instruction"}.`,
    listing.isCut && "What has few samples is left out; --full shows it.",
    instructions.length > 0 && SKID,
  ];
  const share = `${percent(total, profileTotal)} of the profile, and ${percent(self, profileTotal)} in its own code`;
  const what = annotation.weight === "period" || annotation.weight === "samples" ? `of ${event}` : annotation.weight;
  return joinBlocks([
    [
      style.bold(printable(`${name}  ${moduleLabel(module)}`.trim())),
      ...prose(`${amountIn(unit, total)} ${what}: ${share}. Shares below are of this function's total.`, style),
    ],
    ...groups,
    ...routines,
    notes.flatMap((note) => (note ? prose(note, style).map(style.dim) : [])),
  ]);
}

const shownText = (text: string): string => printable(text.replaceAll("\t", TAB)).trimEnd();

class Listing {
  isCut = false;

  constructor(
    private readonly annotation: Annotation,
    private readonly view: AnnotationView,
    private readonly style: Style,
  ) {}

  source(rows: AnnotatedLine[]): string[] {
    const { annotation, style } = this;
    const [{ file, inlined }] = rows;
    if (inlined && !this.view.full && rows.every(({ self }) => self < LEAST_INLINED_SHARE * annotation.total)) {
      this.isCut = true;
      return [];
    }
    const width = String(rows.at(-1)?.line).length;
    const isUnverified = annotation.sources.some((each) => each.file === file && each.state === "unverified");
    const title = `${inlined ? `${inlined}, inlined from ` : ""}${file}${isUnverified ? " (may have changed)" : ""}`;
    const hasText = rows.some(({ text }) => text !== null);
    const shown = hasText ? this.worthShowing(rows, LONG_SOURCE, CONTEXT_LINES) : this.heaviest(rows, BARE_LINES);
    const body = shown.flatMap((row, at) => [
      ...(at > 0 && row.text !== null && row.line > shown[at - 1].line + 1
        ? [style.dim(`${MARGIN}  ${"⋮".padStart(width)}`)]
        : []),
      `${this.shares(row)}  ${style.dim(String(row.line).padStart(width))}  ${shownText(row.text ?? "")}`.trimEnd(),
    ]);
    return [style.dim(`${HEADING}  ${printable(title)}`), ...body];
  }

  assembly(rows: AnnotatedInstruction[]): string[] {
    const { annotation, style } = this;
    const indexes = new Map(rows.map((row, at) => [row, at]));
    const targets = new Set(rows.map(({ jumpsTo }) => jumpsTo));
    const texts = new Map(annotation.lines.map(({ file, line, text }) => [`${file}:${line}`, text]));
    const out = [style.dim(`${HEADING}  instructions in ${printable(rows[0].routine)}`)];
    let [next, lastPlace] = [0, ""];
    const skipTo = (index: number): void => {
      if (index > next) out.push(style.dim(`${MARGIN}  ⋮ ${counted(index - next, "instruction")}`));
      next = index + 1;
    };
    for (const row of this.worthShowing(rows, LONG_ASSEMBLY, CONTEXT_INSTRUCTIONS)) {
      const { address, text, file, line, inlined, jumpsTo } = row;
      skipTo(indexes.get(row) as number);
      const place = file && line ? `${file}:${line}` : "";
      if (place && place !== lastPlace) {
        const source = texts.get(place)?.trim() ?? (inlined ? `in ${inlined}` : "");
        out.push(style.cyan(`${MARGIN}  ${shownText(`${basename(place)}  ${source}`)}`));
      }
      lastPlace = place;
      const jump = jumpsTo === undefined ? " " : BigInt(jumpsTo) <= BigInt(address) ? "↑" : "↓";
      out.push(
        `${this.shares(row)}  ${targets.has(address) ? "▸" : " "} ${style.dim(address)} ${jump} ${printable(text)}`,
      );
    }
    skipTo(rows.length);
    return out;
  }

  private worthShowing<Row extends Amounts>(rows: Row[], long: number, context: number): Row[] {
    if (this.view.full || rows.length <= long) return rows;
    const heaviest = rows.reduce((most, { total }) => Math.max(most, total), 0);
    const least = Math.min(LEAST_SHARE * this.annotation.total, heaviest);
    const shown = rows.filter((_, at) =>
      rows.slice(Math.max(at - context, 0), at + context + 1).some(({ total }) => total >= least),
    );
    this.isCut ||= shown.length < rows.length;
    return shown;
  }

  private heaviest<Row extends Amounts>(rows: Row[], most: number): Row[] {
    if (this.view.full || rows.length <= most) return rows;
    const kept = new Set(rows.toSorted((a, b) => b.total - a.total).slice(0, most));
    this.isCut = true;
    return rows.filter((row) => kept.has(row));
  }

  private shares({ self, total }: Amounts): string {
    const whole = this.annotation.total;
    const cell = (weight: number): string => {
      const text = (weight > 0 ? percent(weight, whole) : "").padStart(SHARE_WIDTH);
      return weight >= HOT_SHARE * whole ? this.style.bold(text) : text;
    };
    return `${cell(self)} ${cell(total)}`;
  }
}
