/** bcc's `profile`, `offcputime` and `stackcount`, and their twins in libbpf-tools: frames, a thread, then a number. */
import { remember } from "../../../util/memo.ts";
import { byLine, type ParseContext, type TextForm } from "../form.ts";
import { ELISION, FENCE } from "../lines.ts";
import { isSentence } from "../paste/pasted-line.ts";
import { isUnbalanced, NARROWEST, unwrap } from "../paste/unwrap.ts";
import { hasFrameLayout } from "../perf/frame-line.ts";
import { ELIDED, MAX_DEPTH, NO_TASK, type PrintedFrame, type Task, UNTIMED } from "../printed.ts";
import { FrameLines, withoutBytes } from "./frame-line.ts";

const THREAD = /^\s*(?:- +(.{0,40}?) ?\((-?\d{1,10})\)|(\S.{0,20}) \[(\d{1,10})\])$/;
const VALUE = /^\s*(\d{1,15})$/;
const DELIMITER = /^\s*--$/;
const NOISE = /^\s*(?:\^C|Detaching\.\.\.|\d\d:\d\d:\d\d)$/;
const RATE = /^\s*Sampling (?:at (\d{1,9}) Hertz|every (\d{1,20}) events)/;
const OFF_CPU = /^\s*Tracing off-CPU time \(us\)/;
const COUNTING = /^\s*Tracing \d+ functions for "(.*)"/;
/** A mail may have lost the banner and kept the command. */
const OFF_CPU_COMMAND = /^\s*(?:\S*[$#] +)?(?:sudo +)?\S*\boffcputime(?:-\w+|\.py)?(?: +[-\d]|$)/;
/** The libbpf-tools' offcputime once printed no banner, but its own code is on each kernel stack. */
const OFF_CPU_PROGRAM = /bpf_prog_[0-9a-f]{16}_\w*sched_switch/;
const OFF_CPU_TIME = { name: "offcpu-time", period: 1000 };
/** offwaketime joins two threads' stacks, which no one stack can stand for. */
const TWO_THREADS = /^\s*(?:waker|target): /;

const indentOf = (text: string): number => text.search(/\S/);
const isBanner = (text: string): boolean => RATE.test(text) || OFF_CPU.test(text) || COUNTING.test(text);

function isSign(line: string, at: number, lines: string[]): boolean {
  if (isBanner(line)) return true;
  // perf may print an address alone, and it may have no letter in it.
  if (!VALUE.test(line) || at === 0 || hasFrameLayout(line)) return false;
  const above = lines[at - 1];
  return THREAD.test(above) || (indentOf(above) > 0 && indentOf(above) < indentOf(line) && !isSentence(above));
}

export const BCC: TextForm = {
  // Frames with addresses look like perf's, so one block counts for more than its lines.
  signs: (lines) => lines.filter(isSign).length * 64,

  mend: (lines) =>
    unwrap(lines, {
      stands: (line) => THREAD.test(line) || VALUE.test(line) || NOISE.test(line) || DELIMITER.test(line),
      completionOf(first) {
        if (isBanner(first))
          return /(?:end|secs)\.$/.test(first) ? undefined : (joined) => /(?:end|secs)\.$/.test(joined);
        if (!/^\s/.test(first) || VALUE.test(first)) return undefined;
        return (joined, next) => /^\s/.test(next) && joined.length > NARROWEST && !isUnbalanced(joined);
      },
    }),

  parser: (context) => byLine(new Blocks(context)),
};

interface Held {
  text: string;
  number: number;
}

/** Lines are frames only if a value follows them. */
class Blocks {
  private readonly frames = new FrameLines();
  private readonly tasks = new Map<string, Task>();
  private held: Held[] = [];
  private event: { name: string; period: number } | undefined;

  constructor(private readonly context: ParseContext) {
    context.events.printed.tool = "bcc";
  }

  add(text: string, number: number): void {
    if (VALUE.test(text) && this.block(text, number)) return;
    if (text === "" || this.banner(text) || NOISE.test(text) || FENCE.test(text)) this.finish();
    else if (this.held.push({ text, number }) > MAX_DEPTH) this.finish();
  }

  finish(): void {
    for (const { text, number } of this.held.splice(0)) if (!ELISION.test(text)) this.context.unread(text, number);
  }

  private banner(text: string): boolean {
    const [rate, hertz, period] = RATE.exec(text) ?? [];
    const counted = COUNTING.exec(text)?.[1];
    if (rate) this.event = { name: "cpu-clock", period: Number(period ?? Math.round(1e9 / (Number(hertz) || 1))) };
    else if (counted) this.event = { name: `probe:${counted}`, period: 1 };
    else if (OFF_CPU.test(text) || OFF_CPU_COMMAND.test(text)) this.event = OFF_CPU_TIME;
    else return false;
    return true;
  }

  private block(value: string, number: number): boolean {
    const { held } = this;
    if (held.some(({ text }) => OFF_CPU_PROGRAM.test(text))) this.event ??= OFF_CPU_TIME;
    const { event } = this;
    const thread = THREAD.exec(held.at(-1)?.text ?? "");
    const end = held.length - (thread ? 1 : 0);
    const start = this.firstFrame(end);
    const lines = held.slice(start, end);
    const isLaidOut = lines.length > 0 && indentOf(lines[0].text) > 0 && indentOf(lines[0].text) < indentOf(value);
    const isBlock = thread ?? (isLaidOut || (event && (lines.length > 0 || indentOf(value) > 0)));
    if (!isBlock || held.some(({ text }) => TWO_THREADS.test(text))) return false;
    held.length = start;
    this.finish();
    const { events, sink, summary } = this.context;
    const index = events.eventIndex(event?.name);
    events.sawChain(index);
    summary.countsMicroseconds ||= event === OFF_CPU_TIME;
    if (Number(value) === 0) return true;
    sink.sample({
      form: "bcc",
      line: lines[0]?.number ?? number,
      task: thread ? this.taskOf(thread) : NO_TASK,
      event: index,
      ...UNTIMED,
      period: event?.period ?? 1,
      count: Number(value),
      frames: this.framesOf(lines),
      hasChain: true,
      doubtful: thread || event || lines.length > 2 ? undefined : "stack",
    });
    return true;
  }

  /** Prose may stand right above a stack. Frames are indented alike, unless all indentation was lost. */
  private firstFrame(end: number): number {
    const { held } = this;
    const indent = indentOf(held[end - 1]?.text ?? "");
    let start = end;
    for (let at = end - 1; at >= 0; at--) {
      const { text } = held[at];
      if (isSentence(text) && !ELISION.test(text)) {
        if (indent === 0) break;
      } else if (indentOf(text) === indent) start = at;
    }
    return start;
  }

  private framesOf(lines: Held[]): PrintedFrame[] {
    const frames = lines.map(({ text, number }) => {
      const isGap = ELISION.test(text);
      if (!isGap && !isSentence(text)) return this.frames.parse(text);
      if (!isGap) this.context.unread(text, number);
      return ELIDED;
    });
    const split = lines.findIndex(({ text }) => DELIMITER.test(text));
    if (split < 0) return frames;
    return [
      ...this.frames.placed(frames.slice(0, split), "kernel"),
      ...this.frames.placed(frames.slice(split + 1), "user"),
    ];
  }

  /** `profile` prints the process's id and `offcputime` the thread's. */
  private taskOf([line, name, id, otherName, otherId]: string[]): Task {
    return remember(this.tasks, line, () => ({
      ...NO_TASK,
      comm: withoutBytes(name ?? otherName),
      tid: Number(id ?? otherId),
    }));
  }
}
