import type { ParseContext } from "../form.ts";
import { ELIDED, NO_TASK, type PrintedFrame, printedFrame, pushFrame, type TextSample } from "../printed.ts";
import type { Line, UnsureLine } from "./classify.ts";
import { DeferredSamples } from "./deferred-samples.ts";
import { doubtOf } from "./doubts.ts";
import { DumpedSample, WaitingDumps } from "./dump.ts";
import type { SampleLine } from "./sample-line.ts";
import { readSideRecord } from "./side-records.ts";

const DEFERRED_CHAIN = /^ DEFERRED CALLCHAIN \[cookie: ([0-9a-f]+)\]/;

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

  private number = 0;
  private firstLine = 0;
  private readonly deferred = new DeferredSamples((sample) => this.context.sink.sample(sample));
  private readonly waiting = new WaitingDumps();

  constructor(private readonly context: ParseContext) {}

  get underTrace(): boolean {
    return this.head?.form === "perf trace";
  }

  add(line: Line, number: number): void {
    this.number = number;
    if (line.kind === "frame") this.frameLine(line.frame, line.alone);
    else if (line.kind === "blank") this.blank();
    else if (line.kind === "unsure") this.unsure(line, number);
    else if (line.kind === "elision") this.elision();
    else if (line.kind === "sample") this.start(line.head, line.sampled);
    else if (line.kind === "entry" || line.kind === "detail") this.addToDump(line);
    else this.endWith(line);
  }

  /** Hands on whatever sample is open. */
  finish(): void {
    this.dropCandidate();
    const { head, dumped, sampled, frames } = this;
    // perf trace prints a call that blocks twice, and its chain comes with the second line.
    const unfinished = this.underTrace && frames.length === 0 && head?.rest.endsWith("...");
    const printed = frames.length > 0 || !sampled ? frames : [sampled];
    const cookie = head && head.event === undefined && DEFERRED_CHAIN.exec(head.rest)?.[1];
    if (cookie) this.deferred.answer(cookie, frames);
    else if (dumped?.cookie) this.waiting.add(dumped, dumped.cookie);
    else if (dumped) this.emitDumped(dumped, printed);
    // perf ends each chain with a blank line, even an empty one.
    else if (head && !unfinished)
      this.emit(head, head.event, printed, frames.length > 0 || (!sampled && this.blanks > 0));
    this.head = this.sampled = this.dumped = undefined;
    this.frames = [];
    this.doubleSpaced = this.skippedLine = false;
  }

  /** At the end of the text. */
  end(): void {
    this.finish();
    this.waiting.giveUp();
    while (this.nextAnswered()) this.finish();
    this.deferred.giveUp();
  }

  private addToDump(line: Line & { kind: "entry" | "detail" }): void {
    for (const dumped of [this.dumped, ...this.waiting.answered]) {
      if (line.kind === "entry") dumped?.entry(line.index, line.frame);
      else dumped?.detail(line.text);
    }
  }

  private endWith(line: Line): void {
    const { events, sink } = this.context;
    this.finish();
    while (this.nextAnswered()) this.finish();
    if (line.kind === "comment") events.comment(line.text);
    if (line.kind === "record") {
      this.firstLine = this.number;
      this.dumped = DumpedSample.of(line);
      if (!this.dumped && line.text.startsWith("SAMPLE(")) this.context.unread(line.text, this.number);
      this.waiting.answer(line.text);
    }
    if (line.kind === "record" || line.kind === "side-record") readSideRecord(line.text, events.info, sink);
  }

  /** Opens the next dumped sample that has been given its user chain. */
  private nextAnswered(): boolean {
    this.dumped = this.waiting.answered.shift();
    return this.dumped !== undefined;
  }

  private start(head: SampleLine, sampled: PrintedFrame | undefined, line = this.number): void {
    // In a dump, perf script prints each sample again after its record.
    if (this.dumped && !this.head) this.dropCandidate();
    else {
      this.finish();
      this.nextAnswered();
      this.firstLine = line;
    }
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
    const { candidate } = this;
    if (candidate?.line.head) {
      this.candidate = undefined;
      this.start(candidate.line.head, undefined, candidate.number);
    } else if (alone && (!this.head || this.head === NO_HEAD) && this.frames.length === 0) {
      this.start(NO_HEAD, frame);
      return;
    }
    if (!this.head) this.start(NO_HEAD, undefined);
    this.push(frame);
  }

  private push(frame: PrintedFrame): void {
    if (this.blanks > 0 && this.frames.length === 0 && this.head !== NO_HEAD) this.doubleSpaced = true;
    if (this.skippedLine && this.frames.length > 0) this.frames.push(ELIDED);
    pushFrame(this.frames, frame);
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
    else if (head && this.context.events.knows(head.event) && (head.task.tid >= 0 || line.sampled))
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
    this.context.unread(text, number);
  }

  private emitDumped(dumped: DumpedSample, printed: PrintedFrame[]): void {
    const { task, time, period } = dumped;
    const event = this.head?.event;
    const { events } = this.context;
    if (dumped.hasStackCopy) events.info.events[events.eventIndex(event)].userStacks = "dwarf";
    const fields = { form: "perf script -D", task, ...time, period, certain: true } as const;
    this.emit(fields, event, dumped.bestFrames(printed), dumped.hasChain);
  }

  private emit(
    head: Omit<SampleLine, "form" | "event" | "rest"> & Pick<TextSample, "form">,
    eventName: string | undefined,
    frames: PrintedFrame[],
    hasChain: boolean,
  ): void {
    const { form, task, timeLow, timeHigh, period } = head;
    const { events, sink } = this.context;
    const event = events.eventIndex(eventName);
    if (hasChain) events.sawChain(event);
    const doubtful =
      head.certain && task.tid >= 0 && hasChain ? undefined : doubtOf(task, head.certain, eventName, frames);
    const line = this.firstLine;
    const sample = { form, line, task, event, timeLow, timeHigh, period, count: 1, frames, hasChain, doubtful };
    if (!this.deferred.hold(sample)) sink.sample(sample);
  }
}
