import { InputError } from "../../../util/errors.ts";
import type { Line, UnsureLine } from "./classify.ts";
import { DumpedSample } from "./dump.ts";
import { ELIDED, NO_TASK, type PrintedFrame, printedFrame, type TextSample, type TextSink } from "./printed.ts";
import type { SampleLine } from "./sample-line.ts";
import { readSideRecord } from "./side-records.ts";
import type { TextInfo } from "./text-info.ts";

export const MAX_DEPTH = 1 << 17;

const NO_HEAD: SampleLine = {
  form: "perf script",
  task: NO_TASK,
  timeLow: 0,
  timeHigh: 0,
  period: 1,
  event: undefined,
  rest: "",
  certain: true,
};

/** Puts samples together from the lines of `perf script`, its `-D` dumps and `perf trace`. */
export class SampleAssembler {
  private head: SampleLine | undefined;
  private sampled: PrintedFrame | undefined;
  private frames: PrintedFrame[] = [];
  private dumped: DumpedSample | undefined;
  /** A line that starts a sample if a frame comes next. */
  private candidate: { line: UnsureLine; number: number } | undefined;
  private blanks = 0;
  /** Some mail and web pages put a blank line after every line. A blank after the first line gives that away. */
  private doubleSpaced = false;
  /** A line that was not understood lies between the last frame and the next, and may have been a frame. */
  private skippedLine = false;

  constructor(
    private readonly info: TextInfo,
    private readonly sink: TextSink,
    private readonly unread: (text: string, number: number) => void,
  ) {}

  get underTrace(): boolean {
    return this.head?.form === "perf trace";
  }

  add(line: Line, number: number): void {
    if (line.kind === "frame") this.frameLine(line.frame, line.alone);
    else if (line.kind === "blank") this.blank();
    else if (line.kind === "unsure") this.unsure(line, number);
    else if (line.kind === "elision") this.elision();
    else if (line.kind === "sample") this.start(line.head, line.sampled);
    else if (line.kind === "entry") this.dumped?.entry(line.index, line.frame);
    else if (line.kind === "detail") this.dumped?.detail(line.text);
    else this.endWith(line);
  }

  /** Hands on whatever sample is open. */
  finish(): void {
    this.dropCandidate();
    const { head, dumped, sampled } = this;
    // perf trace prints a call that blocks twice, and its chain comes with the second line.
    const unfinished = this.underTrace && this.frames.length === 0 && head?.rest.endsWith("...");
    const printed = this.frames.length > 0 || !sampled ? this.frames : [sampled];
    if (dumped) this.emitDumped(dumped, printed);
    else if (head && !unfinished) this.emit(head, head.event, printed, this.frames.length > 0);
    this.head = this.sampled = this.dumped = undefined;
    this.frames = [];
    this.doubleSpaced = this.skippedLine = false;
  }

  private endWith(line: Line): void {
    this.finish();
    if (line.kind === "comment") this.info.comment(line.text);
    if (line.kind === "record") this.dumped = DumpedSample.of(line);
    if (line.kind === "record" || line.kind === "side-record") readSideRecord(line.text, this.info.info, this.sink);
  }

  private start(head: SampleLine, sampled: PrintedFrame | undefined): void {
    // In a dump, perf script prints each sample again after its record.
    if (this.dumped && !this.head) this.dropCandidate();
    else this.finish();
    this.head = head;
    this.sampled = sampled;
    this.blanks = 0;
  }

  private blank(): void {
    this.dropCandidate();
    this.blanks++;
    const mayGoOn = this.blanks === 1 && (this.doubleSpaced || (this.frames.length === 0 && !this.sampled));
    if (this.head && !mayGoOn) this.finish();
  }

  private frameLine(frame: PrintedFrame, alone: boolean): void {
    const candidate = this.candidate?.line;
    if (candidate?.head) {
      this.candidate = undefined;
      this.start(candidate.head, undefined);
    } else if (alone && (!this.head || this.head === NO_HEAD) && this.frames.length === 0) {
      this.start(NO_HEAD, frame);
      return;
    }
    this.head ??= NO_HEAD;
    this.push(frame);
  }

  private push(frame: PrintedFrame): void {
    if (this.blanks > 0 && this.frames.length === 0 && this.head !== NO_HEAD) this.doubleSpaced = true;
    if (this.skippedLine && this.frames.length > 0) this.frames.push(ELIDED);
    if (this.frames.push(frame) > MAX_DEPTH) throw new InputError(`a stack has more than ${MAX_DEPTH} frames`);
    this.skippedLine = false;
    this.blanks = 0;
  }

  private elision(): void {
    this.dropCandidate();
    const betweenSamples = !this.head || (this.frames.length === 0 && (this.sampled || this.blanks > 0));
    if (!betweenSamples && this.frames.at(-1) !== ELIDED) this.push(ELIDED);
  }

  private unsure(line: UnsureLine, number: number): void {
    const { head, frame } = line;
    const isFrame = frame && (this.candidate ? !head : this.head && (this.blanks === 0 || this.doubleSpaced));
    if (line.addition && this.addToLastFrame(line.addition)) return;
    if (isFrame) this.frameLine(frame, false);
    else if (head && this.info.knows(head.event) && (head.task.tid >= 0 || line.sampled))
      this.start(head, line.sampled);
    else if (head && line.sampled?.module !== undefined) this.start(head, line.sampled);
    else {
      this.dropCandidate();
      // In the middle of a chain, only a line with a tid is believed to start another sample.
      if (head && (this.frames.length === 0 ? !this.head || this.blanks > 0 : head.event && head.task.tid >= 0)) {
        this.candidate = { line, number };
      } else this.skip(line.text, number);
    }
  }

  private addToLastFrame({ fields, made }: NonNullable<UnsureLine["addition"]>): boolean {
    const last = this.frames.at(-1) ?? this.sampled;
    if (!last || last === ELIDED || this.skippedLine) return false;
    const frame = made.get(last) ?? printedFrame({ ...last, ...fields });
    made.set(last, frame);
    if (this.frames.length > 0) this.frames[this.frames.length - 1] = frame;
    else this.sampled = frame;
    this.blanks = 0;
    return true;
  }

  private dropCandidate(): void {
    if (this.candidate) this.skip(this.candidate.line.text, this.candidate.number);
    this.candidate = undefined;
  }

  skip(text: string, number: number): void {
    this.skippedLine = true;
    this.unread(text, number);
  }

  private emitDumped(dumped: DumpedSample, printed: PrintedFrame[]): void {
    const { task, time, period } = dumped;
    const event = this.head?.event;
    if (dumped.hasStackCopy) this.info.info.events[this.info.eventIndex(event)].userStacks = "dwarf";
    const fields = { form: "perf script -D", task, ...time, period } as const;
    this.emit(fields, event, dumped.bestFrames(printed), dumped.hasChain);
  }

  private emit(
    { form, task, timeLow, timeHigh, period }: Pick<TextSample, "form" | "task" | "timeLow" | "timeHigh" | "period">,
    eventName: string | undefined,
    frames: PrintedFrame[],
    hasChain: boolean,
  ): void {
    const event = this.info.eventIndex(eventName);
    if (hasChain) this.info.sawChain(event);
    this.sink.sample({ form, task, event, timeLow, timeHigh, period, count: 1, frames, hasChain });
  }
}
