import type { ParseContext } from "../form.ts";
import { LONGEST_COMM, NO_TASK, type TextSample, type TextSink } from "../printed.ts";
import type { PastedLine } from "./pasted-line.ts";
import { findRepeats, passagesOf } from "./repeats.ts";

const SENTENCE_END = /[a-z][,.?!]$| [a-z]+ [a-z]+:$/;

/** Holds back all that is read from a short text, until it is known what in it is prose or quotes the rest. */
export class Excerpt implements TextSink {
  private readonly held: (TextSample | (() => void))[] = [];
  private readonly unreadLines = new Set<number>();
  readonly mapping: TextSink["mapping"] = (record) => this.held.push(() => this.context.sink.mapping(record));
  readonly comm: TextSink["comm"] = (...fields) => this.held.push(() => this.context.sink.comm(...fields));
  readonly fork: TextSink["fork"] = (...fields) => this.held.push(() => this.context.sink.fork(...fields));
  readonly sample: TextSink["sample"] = (sample) => this.held.push(sample);
  readonly unread: ParseContext["unread"] = (_, number) => this.unreadLines.add(number);

  constructor(
    private readonly lines: PastedLine[],
    private readonly context: ParseContext,
  ) {}

  bytes(): Uint8Array {
    return Buffer.from(this.lines.map(({ text }) => `${text}\n`).join(""));
  }

  finish(): void {
    const { lines, unreadLines } = this;
    const { events, sink, summary, unread } = this.context;
    const isProse = (number: number): boolean => unreadLines.has(number) && /\p{L}{2}/u.test(lines[number - 1].text);
    const all = this.held.filter((item) => typeof item !== "function");
    const startsWithProse = ({ doubtful, line, task }: TextSample): boolean =>
      !!doubtful && (SENTENCE_END.test(lines[line - 1].text) || (task.comm?.length ?? 0) > LONGEST_COMM);
    const hasProse = [...unreadLines].some(isProse) || all.some(startsWithProse);
    const samples = hasProse ? this.believed(all) : all;
    const repeats = findRepeats(passagesOf(samples, lines, isProse));
    const kept = new Set(samples.filter((sample) => !repeats.has(sample)));
    if (repeats.size > 0) summary.repeats = [...repeats].reduce((sum, { count }) => sum + count, 0);
    if (kept.size < all.length || hasProse) events.keepOnlyEventsOf(kept);
    for (const number of [...unreadLines].sort((a, b) => a - b))
      unread(lines[number - 1].text, lines[number - 1].number);
    for (const item of this.held) {
      if (typeof item === "function") item();
      else if (kept.has(item)) sink.sample(item);
    }
  }

  private believed(samples: TextSample[]): TextSample[] {
    for (const sample of samples) {
      if (sample.doubtful) this.unreadLines.add(sample.line);
      if (sample.doubtful !== "first line") continue;
      sample.task = NO_TASK;
      sample.event = this.context.events.eventIndex(undefined);
      this.context.events.sawChain(sample.event);
    }
    const believed = samples.filter(({ doubtful }) => doubtful !== "stack");
    // One line with no frames is mentioned, not profiled.
    return believed.length === 1 && believed[0].frames.length === 0 ? [] : believed;
  }
}
