import type { Style } from "../../../output/terminal/style.ts";
import { counted, printableJson } from "../../../util/text.ts";
import { SourceText, shownLine, shownPath } from "../source-text.ts";
import type { Call } from "./calls.ts";
import { ENTRY, type Fork, NO_RETURN, RETURN } from "./forks.ts";
import type { Findings } from "./inquiry.ts";
import { callNumbers, headline, jsonArguments, jsonValue, resultOf, shownCall, shownValue } from "./values.ts";
import type { Watch } from "./watch.ts";

const [FIRST_LINES, LAST_LINES, MAX_BARE_LINES] = [20, 40, 200];
const MAX_FORKS = 10;

const MARKS: Record<number, string> = { [ENTRY]: "(entry)", [RETURN]: "(return)", [NO_RETURN]: "(no return)" };

export function callAsJson(call: Call, watch: Watch): string {
  return printableJson({
    call: call.number,
    tid: call.tid,
    ret: jsonValue(resultOf(call, watch), watch.result),
    args: jsonArguments(call, watch),
    statements: call.lines.map((index) => watch.lines[index]),
  });
}

export class WhyReport {
  private readonly source = new SourceText();
  private readonly gutter: number;

  constructor(
    private readonly watch: Watch,
    private readonly style: Style,
  ) {
    this.gutter = 1 + String(Math.max(0, ...watch.lines.map(({ line }) => line))).length;
  }

  render(findings: Findings, when: string | undefined, limit: number): string {
    const { matching, others, undecided } = findings;
    const total = matching.length + others + undecided;
    const hidden = matching.length - limit;
    const blocks = [
      [this.style.bold(headline(this.watch.name, matching.length, total, when))],
      ...matching.slice(0, limit).map((call) => this.call(call)),
      ...(hidden > 0 ? [[`... and ${counted(hidden, "more call")}; --limit or --json shows them`]] : []),
      ...(others > 0 ? this.partings(findings) : []),
    ];
    return `${blocks.map((lines) => lines.map((line) => line.trimEnd()).join("\n")).join("\n\n")}\n`;
  }

  private call(call: Call): string[] {
    const { watch, style } = this;
    const title = `${style.yellow(`call ${call.number}`)}: ${style.bold(`${shownCall(call, watch)} ${this.outcome(call)}`)} ${style.dim(`in thread ${call.tid}`)}`;
    if (call.lines.every((index) => this.source.at(watch.lines[index]) === ""))
      return [title, ...this.numbersOnly(call.lines)];
    const skipped = call.lines.length - FIRST_LINES - LAST_LINES;
    if (skipped <= 1) return [title, ...this.listing(call.lines)];
    const gap = this.margin("", `... ${counted(skipped, "more line")}`);
    return [
      title,
      ...this.listing(call.lines.slice(0, FIRST_LINES)),
      gap,
      ...this.listing(call.lines.slice(-LAST_LINES)),
    ];
  }

  /** For when the source is not at hand. */
  private numbersOnly(indexes: number[]): string[] {
    const runs: [file: string, lines: number[]][] = [];
    for (const { file, line } of indexes.slice(-MAX_BARE_LINES).map((index) => this.watch.lines[index])) {
      if (runs.at(-1)?.[0] !== file) runs.push([file, []]);
      runs.at(-1)?.[1].push(line);
    }
    const skipped = indexes.length - MAX_BARE_LINES;
    const rows = runs.map(([file, lines]) => `  ${this.style.cyan("-->")} ${shownPath(file)}: ${lines.join(" ")}`);
    return skipped > 0 ? [`  ... ${counted(skipped, "earlier line")}`, ...rows] : rows;
  }

  private outcome(call: Call): string {
    if (call.result === undefined) return "was not seen to return";
    const value = resultOf(call, this.watch);
    return value === undefined ? "returned" : `returned ${shownValue(value, this.watch.result)}`;
  }

  private margin(label: string, text: string): string {
    return `${this.style.cyan(`${label.padStart(this.gutter)} |`)} ${text}`;
  }

  /** Source lines, under a heading wherever the file changes. `notes` go beside the lines. */
  private listing(indexes: number[], notes: string[] = []): string[] {
    const texts = indexes.map((index) => (index < 0 ? MARKS[index] : this.source.at(this.watch.lines[index])));
    const width = Math.max(...texts.map((text) => text.length));
    let file: string | undefined;
    return indexes.flatMap((index, at) => {
      const place = this.watch.lines[index];
      const heading =
        place && place.file !== file
          ? [`${" ".repeat(this.gutter - 1)}${this.style.cyan("-->")} ${shownPath(place.file)}`]
          : [];
      file = place?.file ?? file;
      return [
        ...heading,
        this.margin(String(place?.line ?? ""), notes[at] ? `${texts[at].padEnd(width)}  ${notes[at]}` : texts[at]),
      ];
    });
  }

  private partings({ usual, matching }: Findings): string[][] {
    const { forks, alike } = usual.forksOf(matching);
    const rest = forks.slice(MAX_FORKS).flatMap((fork) => fork.calls);
    const note = (text: string): string[] => [`${this.style.cyan("note")}: ${text}`];
    return [
      ...forks.slice(0, MAX_FORKS).map((fork) => this.parting(fork)),
      ...(rest.length
        ? [note(`${callNumbers(rest)} part ways in ${counted(forks.length - MAX_FORKS, "other place")}`)]
        : []),
      ...(alike.length
        ? [
            note(
              `${callNumbers(alike)} took only steps that other calls took too; the difference is in the data, in a function that it calls, or in code with no line of its own`,
            ),
          ]
        : []),
    ];
  }

  private parting({ after, taken, calls, others }: Fork): string[] {
    const { style } = this;
    const where = after === ENTRY ? "at the start" : `after ${shownLine(this.watch.lines[after])}`;
    const verb = calls.length === 1 ? "parts" : "part";
    const notes = [
      "",
      style.red(`<- ${callNumbers(calls)}`),
      ...others.map(([, count]) => style.green(`<- ${counted(count, "other call")}`)),
    ];
    return [
      `${style.red("fork")}: ${style.bold(`${callNumbers(calls)} ${verb} ways with the others ${where}`)}`,
      ...this.listing([after, taken, ...others.map(([line]) => line)], notes),
    ];
  }
}
