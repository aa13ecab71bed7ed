/** `thread;outer;inner count`, as flame graph tools read it. */
import { remember } from "../../../util/memo.ts";
import { byLine, type ParseContext, type TextForm } from "../form.ts";
import { ELISION, FENCE } from "../lines.ts";
import { isSentence } from "../paste/pasted-line.ts";
import { isUnbalanced, NARROWEST, unwrap } from "../paste/unwrap.ts";
import {
  ELIDED,
  hexHalves,
  NO_TASK,
  type PrintedFrame,
  printedFrame,
  pushFrame,
  type Task,
  UNTIMED,
} from "../printed.ts";
import { FrameLines, IN_KERNEL } from "./frame-line.ts";

const COUNT = / (\d{1,15})(?:\.0+)?$/;
/** A sentence has a space after its semicolon or several plain words, a program an `=`, and a differential two counts. */
const NOT_FOLDED = /^\s|; |;;|;[a-z]+ [a-z]+ [a-z](?:[^;:(<]|: )*(?:;|$)|;[^;:(<[]*\s=\s|;$| [\d.]+$/i;
/** A first field like these is a function. Any other is taken for the thread's name, as most tools put that first. */
const FUNCTION = /^(?:_start|main|start_thread|_*clone3?|__libc_start_\w+|0x[0-9a-f]+)$|::|_\[k\]$|^.{40}/;
/** bcc's `burn+0x16 [meter]`. */
const WITH_MODULE = /^(?:(.+)\+(0x[0-9a-f]{1,12})|\[unknown\]) \[([^[\]]+)\]$/;
const NO_STACK = "[no stack]";
/** How `stacks` names a thread that has no name. */
const NAMELESS = /^(?:\[unknown\]|:(\d{1,10}))$/;

/** The fields and the count. */
function parse(line: string): [stack: string, count: number] | undefined {
  const count = COUNT.exec(line.slice(-40));
  const stack = count && line.slice(0, -count[0].length).trimStart();
  return count && stack && !NOT_FOLDED.test(stack) ? [stack, Number(count[1])] : undefined;
}

const isSign = (line: string): boolean => line.includes(";") && parse(line) !== undefined;

export const FOLDED: TextForm = {
  signs: (lines) =>
    lines.filter((line, at) => isSign(line) || (line.includes(";") && isSign(`${line} ${lines[at + 1]}`))).length,

  mend: (lines) =>
    unwrap(lines, {
      stands: () => false,
      completionOf(first) {
        const isWhole = (joined: string): boolean => isSign(joined) && !isUnbalanced(joined);
        if (first.includes(";"))
          return isWhole(first) || first.includes("; ") || isSentence(` ${first}`) ? undefined : isWhole;
        // A thread's name may have a space, and all the rest of the line none.
        if (!/^\S{0,13}[^\s:.,]$/.test(first)) return undefined;
        return (joined) => joined.indexOf(" ", first.length + 1) > NARROWEST && isWhole(joined);
      },
    }),

  parser: (context) => byLine(new FoldedLines(context)),
};

class FoldedLines {
  private readonly lines = new FrameLines();
  private readonly frames = new Map<string, PrintedFrame>();
  private readonly tasks = new Map<string, Task>();

  constructor(private readonly context: ParseContext) {
    context.events.printed.tool = "unknown";
  }

  add(text: string, line: number): void {
    const { events, sink, unread } = this.context;
    const [stack, count] = parse(text) ?? [];
    if (stack === undefined || count === undefined || (!stack.includes(";") && /\s/.test(stack))) {
      if (text !== "" && !FENCE.test(text) && !ELISION.test(text) && !text.startsWith("#")) unread(text, line);
      return;
    }
    const fields = stack.split(";");
    const task = FUNCTION.test(fields[0]) ? NO_TASK : this.taskOf(fields.shift() as string);
    const event = events.eventIndex(undefined);
    events.sawChain(event);
    const doubtful = stack.includes(";") ? undefined : "stack";
    const frames = this.framesOf(fields);
    if (count > 0)
      sink.sample({ form: "folded", line, task, event, ...UNTIMED, count, frames, hasChain: true, doubtful });
  }

  finish(): void {}

  /** bcc's `-d` puts `-` between the user's frames and the kernel's. */
  private framesOf(fields: string[]): PrintedFrame[] {
    const frames: PrintedFrame[] = [];
    let kernel: PrintedFrame[] | undefined;
    for (const field of fields.toReversed()) {
      if (field === "-") kernel ??= frames.splice(0);
      else if (field !== NO_STACK)
        pushFrame(
          frames,
          remember(this.frames, field, () => this.frameOf(field)),
        );
    }
    // A driver's name looks like a program's, but whatever the kernel calls is the kernel's.
    const outermost = frames.findLastIndex((frame) => frame.kernel);
    if (frames.some(({ module }, at) => module && at < outermost)) kernel ??= frames.splice(0, outermost + 1);
    return kernel ? [...this.lines.placed(kernel, "kernel"), ...this.lines.placed(frames, "user")] : frames;
  }

  /** A name is kept as it is: whatever made the line has already chosen what to show. */
  private frameOf(field: string): PrintedFrame {
    if (/^\[(?:\.\.\.|Missed (?:User|Kernel) Stack)\]$/.test(field)) return ELIDED;
    const kernel = field.endsWith(IN_KERNEL);
    const name = kernel ? field.slice(0, -IN_KERNEL.length) : field;
    const address = /^0x([0-9a-f]{1,16})$/.exec(name)?.[1];
    if (address) return printedFrame({ ...hexHalves(address), kernel });
    const [, inModule, within, module] = WITH_MODULE.exec(name) ?? [];
    if (module) {
      const place = module === "kernel" ? { kernel: true } : { kernel, module };
      return printedFrame({ ...(inModule && { symbol: inModule, symbolOffset: Number(within) }), ...place });
    }
    const offset = /^([\w.$]+)\+(0x[0-9a-f]{1,12}|\d{1,12})$/.exec(name);
    const symbol = name === "[unknown]" ? undefined : (offset?.[1] ?? name);
    return printedFrame({ symbol, symbolOffset: offset ? Number(offset[2]) : undefined, kernel });
  }

  private taskOf(comm: string): Task {
    const nameless = NAMELESS.exec(comm);
    return remember(this.tasks, comm, () => ({
      ...NO_TASK,
      ...(nameless ? { tid: Number(nameless[1] ?? -1) } : { comm }),
    }));
  }
}
