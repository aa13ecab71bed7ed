import type { Image } from "../../binary/frames.ts";
import type { SampleRow } from "../../import/capture/sample-log.ts";
import { NO_STACK, type StackId, StackTable } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import { MAX_TABLE_BYTES, noteLine } from "../../import/perf-data/fix-notes.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import { highHalf, lowHalf } from "../../util/address.ts";
import { InputError } from "../../util/errors.ts";
import type { Results } from "../results.ts";
import { Draft, isAdded, type Judgement, Link, type Verdict } from "../verify/judgement.ts";
import type { ChainSource, UserChain } from "./records.ts";
import { storeJudgement } from "./stored-judgement.ts";

/** A line number that no table has, so the sample reads back as one whose notes are lost. */
const NO_LINE = 2 ** 31 - 1;

interface Repaired {
  stack: StackId;
  length: number;
  kernel: StackId;
  addedToKernel: number;
  note: number;
  verdict: Verdict;
  hasAddedFrames: boolean;
  lacksBinary: boolean;
}

/** In samples. */
export interface FixTally {
  verdicts: Record<Verdict, number>;
  withAddedFrames: number;
  /** Too deep for a record. */
  cut: number;
  /** Their stack copies are dropped without having been unwound to the end. */
  copiesWithoutBinary: number;
  withoutNotes: number;
}

/** Pairs the samples of the second reading with the rows that the first one logged, and gives their repaired chains. */
export class RepairedChains implements ChainSource, UserChain {
  length = 0;
  note = 0;
  addedToKernel = 0;
  readonly noteLines = new Map<string, number>();
  readonly tally: FixTally = {
    verdicts: { whole: 0, plausible: 0, broken: 0, unknown: 0 },
    ...{ withAddedFrames: 0, cut: 0, copiesWithoutBinary: 0, withoutNotes: 0 },
  };
  private noteBytes = 0;
  /** Apart from the profile's own, where repair would take them for observations. */
  private readonly stacks = new StackTable();
  private readonly byTrace = new Map<TraceId, Repaired>();
  private readonly rows: Iterator<SampleRow>;
  private stack = NO_STACK;
  private kernel = NO_STACK;
  private biases: ReadonlyMap<Image, number> = new Map();

  constructor(private readonly results: Results) {
    this.rows = results.capture.log.rows();
  }

  next(sample: Sample, room: number): UserChain {
    const { results, tally } = this;
    const row = this.rowOf(sample);
    const trace = results.repaired.traceOf(row);
    let repaired = this.byTrace.get(trace);
    if (!repaired || repaired.length + repaired.addedToKernel > room) {
      const stack = results.repaired.judgementOf(trace);
      const userRoom = room - addedToKernel(stack);
      const fits = stack.length - stack.firstUser <= userRoom;
      repaired = this.keep(fits ? stack : cutTo(stack, Math.max(userRoom, 0)));
      if (fits) this.byTrace.set(trace, repaired);
      else tally.cut++;
    }
    tally.verdicts[repaired.verdict]++;
    if (repaired.hasAddedFrames) tally.withAddedFrames++;
    if (repaired.lacksBinary && sample.stackSize > 0) tally.copiesWithoutBinary++;
    if (repaired.note === NO_LINE) tally.withoutNotes++;
    this.stack = repaired.stack;
    this.length = repaired.length;
    this.kernel = repaired.kernel;
    this.addedToKernel = repaired.addedToKernel <= room ? repaired.addedToKernel : 0;
    this.note = repaired.note;
    this.biases = results.capture.tasks[row.task].biases;
    return this;
  }

  skip(sample: Sample): void {
    this.tally.verdicts[this.results.recorded.judgementOf(this.rowOf(sample).trace).verdict]++;
  }

  write(view: DataView, start: number): void {
    this.writeStack(this.stack, view, start);
  }

  writeKernel(view: DataView, start: number): void {
    this.writeStack(this.kernel, view, start);
  }

  private writeStack(stack: StackId, view: DataView, start: number): void {
    const { frames } = this.results.capture;
    let image: Image | undefined;
    let bias = 0;
    for (let node = stack, at = start; node !== NO_STACK; node = this.stacks.parent(node), at += 8) {
      const frame = this.stacks.frame(node);
      if (frames.image(frame) !== image) {
        image = frames.image(frame);
        bias = this.biases.get(image) ?? 0;
      }
      const address = frames.offset(frame) + bias;
      const exact = Number.isSafeInteger(address) ? undefined : frames.halves(frame, bias);
      view.setInt32(at, exact ? exact[0] : lowHalf(address), true);
      view.setInt32(at + 4, exact ? exact[1] : highHalf(address), true);
    }
  }

  private rowOf(sample: Sample): SampleRow {
    const { done, value: row } = this.rows.next();
    if (done || row.timeLow !== sample.timeLow) throw new InputError("the input changed while it was being read");
    return row;
  }

  private keep(judgement: Judgement): Repaired {
    const { length, firstUser, frames, origins, verdict, problems } = judgement;
    const stackOf = (start: number, end: number): StackId =>
      frames.slice(start, end).reduceRight((parent, frame) => this.stacks.push(parent, frame, 0), NO_STACK);
    const added = addedToKernel(judgement);
    const lacksBinary = problems.some(({ cause }) => /^(missing-binary|wrong-binary|unsupported-)/.test(cause));
    return {
      stack: stackOf(firstUser, length),
      length: length - firstUser,
      kernel: added > 0 ? stackOf(0, firstUser) : NO_STACK,
      addedToKernel: added,
      note: this.noteOf(judgement),
      verdict,
      hasAddedFrames: origins.slice(0, length).some(isAdded),
      lacksBinary,
    };
  }

  private noteOf(judgement: Judgement): number {
    const line = noteLine(storeJudgement(this.results.capture.frames, judgement));
    if (!this.noteLines.has(line) && this.noteBytes + line.length <= MAX_TABLE_BYTES) {
      this.noteLines.set(line, this.noteLines.size);
      this.noteBytes += line.length;
    }
    return this.noteLines.get(line) ?? NO_LINE;
  }
}

function addedToKernel({ origins, firstUser }: Judgement): number {
  return origins.slice(0, firstUser).filter(isAdded).length;
}

/** Keeps the innermost user frames, and marks the stack as broken if that loses its root. */
function cutTo(stack: Judgement, userFrames: number): Judgement {
  const length = stack.firstUser + userFrames;
  const cut = Object.assign(new Draft(), stack, {
    length,
    links: stack.links.map((link, at) => (at === length - 1 ? Link.None : link)),
    problems: stack.problems.filter(({ at }) => at < length),
    root: stack.root < length ? stack.root : -1,
  });
  if (cut.root < 0) cut.note("max-stack", length - 1, "broken", "end");
  return cut;
}
