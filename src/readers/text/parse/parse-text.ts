import type { RecordingInfo } from "../../../input/records.ts";
import { InputError } from "../../../util/errors.ts";
import { counted } from "../../../util/text.ts";
import { classify, type Line } from "./classify.ts";
import { isHexListing } from "./dump.ts";
import { HeadCache } from "./head-cache.ts";
import { LineCache } from "./line-cache.ts";
import { cleanLine, type LineReader, MAX_LINE_BYTES, splitLines } from "./lines.ts";
import type { TextSample, TextSink, TextSummary } from "./printed.ts";
import { ReportLines, type ReportSection } from "./report-lines.ts";
import { ReportStacks } from "./report-stacks.ts";
import { SampleAssembler } from "./sample-assembler.ts";
import { TextInfo } from "./text-info.ts";

const FORMS =
  "stackproof reads perf.data, and the text of perf script, perf script -D, perf trace with call chains, " +
  "and perf report --stdio with call graphs";
const SHOWN_LENGTH = 120;
const TAB = 9;

/** Reads any of perf's text forms, or several among prose. Throws `InputError` if the text holds no stack. */
export async function parseText(
  chunks: AsyncIterable<Uint8Array>,
  info: RecordingInfo,
  sink: TextSink,
): Promise<TextSummary> {
  const parser = new TextParser(info, sink);
  await splitLines(chunks, parser);
  return parser.finish();
}

class TextParser implements LineReader, TextSink {
  private readonly summary: TextSummary = { unreadLines: 0 };
  private readonly events: TextInfo;
  private readonly samples: SampleAssembler;
  private readonly report = new ReportLines();
  private readonly scriptLines = new LineCache<Line>();
  private readonly heads = new HeadCache();
  private traceLines: LineCache<Line> | undefined;
  private lineNumber = 0;
  private sampleCount = 0;
  private sawFrame = false;
  private firstLineHasReturns = false;
  readonly mapping: TextSink["mapping"] = (record) => this.sink.mapping(record);
  readonly comm: TextSink["comm"] = (...fields) => this.sink.comm(...fields);
  readonly fork: TextSink["fork"] = (...fields) => this.sink.fork(...fields);

  constructor(
    private readonly info: RecordingInfo,
    private readonly sink: TextSink,
  ) {
    this.events = new TextInfo(info);
    this.samples = new SampleAssembler(this.events, this, (text, number) => {
      this.summary.unreadLines++;
      this.summary.firstUnread ??= { number, text: text.trim().slice(0, SHOWN_LENGTH) };
    });
  }

  line(bytes: Buffer, view: DataView, start: number, end: number): void {
    if (this.lineNumber++ === 0) this.firstLineHasReturns = bytes.subarray(start, end - 2).includes("\r");
    if (end - start > MAX_LINE_BYTES) {
      this.samples.skip(bytes.toString("utf8", start, start + SHOWN_LENGTH), this.lineNumber);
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

  sample(sample: TextSample): void {
    if (this.sampleCount++ === 0) this.info.format = sample.form;
    this.sawFrame ||= sample.frames.length > 0;
    this.sink.sample(sample);
  }

  finish(): TextSummary {
    if (this.lineNumber === 1 && this.firstLineHasReturns) {
      throw new InputError("its lines end in carriage returns alone: convert them with tr '\\r' '\\n'");
    }
    this.samples.finish();
    const sections = this.report.sections;
    if (sections.some(({ entries }) => entries.some(({ branches }) => branches.length > 0))) {
      for (const section of sections) this.emitReport(section);
    }
    if (!this.sawFrame) throw new InputError(`no stacks found${this.likelyReason()}: ${FORMS}`);
    return this.summary;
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
    if (offered && this.report.add(text)) return undefined;
    const line = classify(text, this.samples.underTrace);
    if (offered || (line.kind !== "unsure" && line.kind !== "comment") || !this.report.add(text)) return line;
    this.samples.finish();
    return undefined;
  }

  private emitReport(section: ReportSection): void {
    if (section.entries.length === 0) return;
    const event = this.events.eventIndex(section.event);
    this.events.sawChain(event);
    if (section.entries.some((entry) => entry.self > 0 && entry.samples === undefined)) {
      this.summary.estimatedFrom = section.samples === undefined ? "percentages" : "total";
    }
    for (const stack of new ReportStacks(section).stacks()) {
      this.sample({ form: "perf report", event, timeLow: 0, timeHigh: 0, hasChain: true, ...stack });
    }
  }

  private likelyReason(): string {
    if (this.sampleCount > 0)
      return ` in ${counted(this.sampleCount, "sample")} (record with -g, and print the ip field)`;
    if (this.report.sections.some(({ entries }) => entries.length > 0)) return " in this report (record with -g)";
    return this.summary.firstUnread?.text.includes("\0") ? " (this is binary data, or UTF-16 and not UTF-8)" : "";
  }
}

function isRepeatable(line: Line): boolean {
  if (line.kind === "unsure") return line.frame !== undefined || line.addition !== undefined;
  return line.kind === "frame" || line.kind === "entry" || line.kind === "blank";
}
