import type { FormParser, ParseContext } from "../form.ts";
import { cleanLine, MAX_LINE_BYTES } from "../lines.ts";
import { classify, type Line } from "./classify.ts";
import { isHexListing } from "./dump.ts";
import { HeadCache } from "./head-cache.ts";
import { LineCache } from "./line-cache.ts";
import { ReportLines, type ReportSection } from "./report-lines.ts";
import { ReportStacks } from "./report-stacks.ts";
import { SampleAssembler } from "./sample-assembler.ts";

const TAB = 9;
const SHOWN_BYTES = 120;

/** Reads any of perf's text forms, or several among prose. */
export class PerfParser implements FormParser {
  private readonly samples: SampleAssembler;
  private readonly report = new ReportLines();
  private readonly scriptLines = new LineCache<Line>();
  private readonly heads = new HeadCache();
  private traceLines: LineCache<Line> | undefined;
  private lineNumber = 0;

  constructor(private readonly context: ParseContext) {
    this.samples = new SampleAssembler(context);
  }

  line(bytes: Buffer, view: DataView, start: number, end: number): void {
    this.lineNumber++;
    if (end - start > MAX_LINE_BYTES) {
      this.samples.skip(bytes.toString("utf8", start, start + SHOWN_BYTES), this.lineNumber);
    } else if (!isHexListing(bytes, start, end)) {
      const line = this.report.active ? this.parse(bytes, start, end) : this.cached(bytes, view, start, end);
      if (line) this.samples.add(line, this.lineNumber);
    }
  }

  expectedLines(bytes: Buffer, view: DataView, from: number): number {
    let start = from;
    while (!this.report.active) {
      const cache = this.cache();
      const end = cache.guess(bytes, view, start);
      if (end < 0) break;
      this.samples.add(cache.current, ++this.lineNumber);
      start = end + 1;
    }
    return start;
  }

  finish(): void {
    this.samples.end();
    const { sections } = this.report;
    if (sections.some(({ entries }) => entries.some(({ branches }) => branches.length > 0))) {
      for (const section of sections) this.emitReport(section);
    } else if (sections.some(({ entries }) => entries.length > 0)) this.context.summary.hasBareReport = true;
  }

  private cache(): LineCache<Line> {
    if (!this.samples.underTrace) return this.scriptLines;
    this.traceLines ??= new LineCache();
    return this.traceLines;
  }

  private cached(bytes: Buffer, view: DataView, start: number, end: number): Line | undefined {
    if (bytes[start] !== TAB && this.heads.scan(bytes, start, end)) return this.cachedHead(bytes, start, end);
    const cache = this.cache();
    const known = cache.find(bytes, view, start, end);
    if (known) return known;
    const line = this.parse(bytes, start, end);
    if (line && isRepeatable(line)) cache.add(bytes, start, end, line);
    return line;
  }

  private cachedHead(bytes: Buffer, start: number, end: number): Line | undefined {
    const known = this.heads.find();
    if (known) return known;
    const line = this.parse(bytes, start, end);
    if (line?.kind === "sample") this.heads.add(line);
    return line;
  }

  /** Gives undefined for a line of a report, which is kept until the end. */
  private parse(bytes: Buffer, start: number, end: number): Line | undefined {
    const text = cleanLine(bytes.toString("utf8", start, end));
    const offered = this.report.active;
    if (offered && this.report.add(text, this.lineNumber)) return undefined;
    const line = classify(text, this.samples.underTrace);
    if (offered || (line.kind !== "unsure" && line.kind !== "comment") || !this.report.add(text, this.lineNumber))
      return line;
    this.samples.finish();
    return undefined;
  }

  private emitReport(section: ReportSection): void {
    if (section.entries.length === 0) return;
    const { events, sink, summary } = this.context;
    const event = events.eventIndex(section.event);
    events.sawChain(event);
    if (section.entries.some((entry) => entry.self > 0 && entry.samples === undefined)) {
      summary.estimatedFrom = section.samples === undefined ? "percentages" : "total";
    }
    for (const stack of new ReportStacks(section).stacks()) {
      sink.sample({ form: "perf report", event, timeLow: 0, timeHigh: 0, hasChain: true, ...stack });
    }
  }
}

function isRepeatable(line: Line): boolean {
  if (line.kind === "unsure") return line.frame !== undefined || line.addition !== undefined;
  return line.kind === "frame" || line.kind === "entry" || line.kind === "blank";
}
