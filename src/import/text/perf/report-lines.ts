/** The lines of `perf report --stdio`: entries, each with a call graph under it as a tree, flat or folded. */
import { InputError } from "../../../util/errors.ts";
import { MAX_DEPTH } from "../printed.ts";

/** One event's part of a report. */
export interface ReportSection {
  event?: string;
  samples?: number;
  totalPeriod?: number;
  /** Titles in lower case, with where each column starts. */
  columns: { title: string; start: number; end: number }[];
  entries: ReportEntry[];
}

export interface ReportEntry {
  line: number;
  /** Percentages. They differ only under `--children`. */
  total: number;
  self: number;
  hasChildrenColumn: boolean;
  /** From `-n`. */
  samples?: number;
  comm?: string;
  tid?: number;
  module?: string;
  symbol?: string;
  kernel: boolean;
  branches: Branch[];
}

/** A run of frames that all its samples share, in the order printed. */
export interface Branch {
  /** Absent on a lone root, which has all of its entry's weight. */
  value?: number;
  isPercentage: boolean;
  names: string[];
  branches: Branch[];
}

const MAX_NAMES = 4_000_000;
/** Each branch repeats the frames above it when it is made into a stack. */
const MAX_REPEATED_NAMES = 10_000_000;
const MAX_NESTING = 2000;
export const ENTRY = /^\s*(?:[+-] +)?(\d{1,4}[.,]\d\d)%(?: +(\d{1,4}[.,]\d\d)%)?(?= {2,}\S| .*\[[.kguH]\] )/;
const SYMBOL = /\[([.kguH])\] (.*)$/;
export const BRANCH = /^([\s|]*)(?:--(\d{1,20}(?:[.,]\d+)?)(%?)--|---) ?(.*)$/;
const FLAT = /^\s+(?:(\d{1,20}[.,]\d\d)(%)|([1-9]\d{0,19}))$/;
const FOLDED = /^(\d{1,20}(?:[.,]\d\d)?)(%?) (\S.*)$/;
const SAMPLES = /^#? ?(?:Samples|Events): (\d{1,9})([KMG]?)(?: +of events? '(.*)'| +(\S+)$|$)/;
const TOTAL_PERIOD = /Event count \(approx\.\): (\d{1,20})/;
const TITLES = /^#?\s*(?:Overhead|Children)(?: {2}| (?:Command|Self|Samples)\b)/;
const SCALE: Record<string, number> = { "": 1, K: 1e3, M: 1e6, G: 1e9 };

const decimal = (text: string): number => Number(text.replace(",", "."));

export class ReportLines {
  readonly sections: ReportSection[] = [];
  private entry: ReportEntry | undefined;
  /** The branches that a deeper line can extend, with the column of each one's dashes. */
  private open: { column: number; branch: Branch; depthAbove: number }[] = [];
  private titles = "";
  private nameCount = 0;
  private repeatedNames = 0;

  /** Whether the next line may belong to an entry, and so must come here first. */
  get active(): boolean {
    return this.entry !== undefined;
  }

  /** Gives false for a line that is no part of a report. */
  add(line: string, number: number): boolean {
    if (this.entry && this.graphLine(this.entry, line)) return true;
    const percentages = ENTRY.exec(line);
    if (percentages) this.startEntry(line, number, percentages);
    else this.entry = undefined;
    return percentages !== null || this.heading(line);
  }

  private section(): ReportSection {
    if (this.sections.length === 0) this.sections.push({ columns: [], entries: [] });
    return this.sections[this.sections.length - 1];
  }

  private heading(line: string): boolean {
    const samples = SAMPLES.exec(line);
    if (samples) {
      const [, count, scale, quoted, bare] = samples;
      this.sections.push({ event: quoted ?? bare, samples: Number(count) * SCALE[scale], columns: [], entries: [] });
    }
    const period = TOTAL_PERIOD.exec(line);
    if (period) this.section().totalPeriod = Number(period[1]);
    if (TITLES.test(line)) this.titles = line;
    if (this.titles && /^# \.[. ]*$/.test(line)) {
      this.section().columns = [...line.matchAll(/\.+/g)].slice(0, 64).map(({ 0: dots, index }) => ({
        title: this.titles
          .slice(index, index + dots.length)
          .trim()
          .toLowerCase(),
        start: index,
        end: index + dots.length,
      }));
    }
    return samples !== null || period !== null || this.titles === line;
  }

  private startEntry(line: string, number: number, [matched, total, self]: string[]): void {
    const symbol = SYMBOL.exec(line);
    const fields = this.fields(line) ?? guessFields(line.slice(matched.length, symbol?.index), symbol !== null);
    const thread = /^(\d{1,10}):(.*)$/.exec(fields.get("pid:command") ?? "");
    this.count(1);
    this.entry = {
      line: number,
      total: decimal(total),
      self: decimal(self ?? total),
      hasChildrenColumn: self !== undefined,
      samples: Number(/^\d{1,15}$/.exec(fields.get("samples") ?? "")?.[0]) || undefined,
      comm: thread?.[2] ?? fields.get("command"),
      tid: thread ? Number(thread[1]) : undefined,
      module: fields.get("shared object"),
      symbol: symbol?.[2].split("  ")[0],
      kernel: symbol?.[1] === "k",
      branches: [],
    };
    this.section().entries.push(this.entry);
    this.open = [];
  }

  private fields(line: string): Map<string, string> | undefined {
    const { columns } = this.section();
    const symbolAt = SYMBOL.exec(line)?.index;
    const symbolColumn = columns.find(({ title }) => title === "symbol");
    // Wrapping, or a web page, can take the spaces out of a line.
    if (columns.length === 0 || (symbolAt ?? Infinity) < (symbolColumn?.start ?? 0) - 1) return undefined;
    // It can also cut the heading short, and then the last column is not the rest of the line.
    const end =
      symbolAt === undefined || symbolColumn ? line.length : Math.min(columns[columns.length - 1].end, symbolAt);
    const fields = new Map(
      columns.map(({ title, start }, at) => [title, line.slice(start, columns[at + 1]?.start ?? end).trim()]),
    );
    const beyond = line.slice(end, symbolAt).trim().split(/ {2,}/).at(-1);
    return beyond && !fields.has("shared object") ? fields.set("shared object", beyond) : fields;
  }

  private graphLine(entry: ReportEntry, line: string): boolean {
    const name = line.replace(/^[\s|]+/, "");
    if (name === "") {
      if (line === "") this.open = [];
      return true;
    }
    const branch = BRANCH.exec(line);
    const flat = this.open.length === 0 ? FLAT.exec(line) : null;
    const folded = FOLDED.exec(line);
    if (branch && /^\s|^\|/.test(line)) this.startBranch(entry, branch[1].length, branch[2], branch[3], [branch[4]]);
    else if (flat) this.startBranch(entry, 0, flat[1] ?? flat[3], flat[2], []);
    else if (folded && !line.includes("  ")) this.startBranch(entry, 0, folded[1], folded[2], folded[3].split(";"));
    else if (this.open.length === 0 || name === line || ENTRY.test(line)) return false;
    else {
      this.count(1);
      if (this.open[this.open.length - 1].branch.names.push(name) > MAX_DEPTH) throw tooLarge();
    }
    return true;
  }

  private startBranch(
    entry: ReportEntry,
    column: number,
    value: string | undefined,
    unit: string,
    names: string[],
  ): void {
    while (this.open.length > 0 && this.open[this.open.length - 1].column >= column) this.open.pop();
    const branch = { value: value ? decimal(value) : undefined, isPercentage: unit === "%", names, branches: [] };
    // Under --children, an entry with no samples of its own only repeats what other entries show.
    const isKept = entry.self > 0 || !entry.hasChildrenColumn;
    const parent = this.open.at(-1);
    if (isKept) (parent?.branch ?? entry).branches.push(branch);
    const depthAbove = parent ? parent.depthAbove + parent.branch.names.length : 0;
    this.repeatedNames += isKept ? depthAbove : 0;
    if (this.open.push({ column, branch, depthAbove }) > MAX_NESTING || this.repeatedNames > MAX_REPEATED_NAMES)
      throw tooLarge();
    this.count(names.length);
  }

  private count(names: number): void {
    if (this.entry?.self === 0 && this.entry.hasChildrenColumn && this.open.length > 0) return;
    this.nameCount += names;
    if (this.nameCount > MAX_NAMES) throw tooLarge();
  }
}

function tooLarge(): InputError {
  return new InputError("this perf report is too large to read: give the output of perf script instead");
}

/** Without a heading, the columns are taken to be perf's usual ones. */
function guessFields(text: string, hasSymbol: boolean): Map<string, string> {
  const wide = text.trim().split(/ {2,}/).filter(Boolean);
  const words = wide.length === 1 ? wide[0].split(" ") : wide;
  const fields = new Map<string, string>();
  if (words.length > 2 && /^\d+$/.test(words[0])) fields.set("samples", words[0]);
  if (hasSymbol && words.length > 0) fields.set("shared object", words[words.length - 1]);
  if (hasSymbol && words.length > 1) fields.set("command", words[words.length - 2]);
  return fields;
}
