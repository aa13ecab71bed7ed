import type { Task } from "../../import/capture/capture.ts";
import type { SampleRow } from "../../import/capture/sample-log.ts";
import { judgementOfSample, sourceFramesAt, timeOf } from "../../judge/described.ts";
import type { Results } from "../../judge/results.ts";
import { threadName } from "../../judge/sample-groups.ts";
import { type Judgement, Origin } from "../../judge/verify/judgement.ts";
import type { EventInfo } from "../../profile/recording-info.ts";
import { InputError } from "../../util/errors.ts";
import { counted, printable } from "../../util/text.ts";
import { ByteRun } from "./chunks.ts";
import { FrameText } from "./frame-text.ts";
import { type ExportSettings, marked } from "./settings.ts";

/** A row of `perf report` text is printed once for each sample that it stands for. */
const MAX_COPIES = 10_000_000;

/** What `perf script` prints by default, less a tracepoint's own fields. */
export function* script(results: Results, settings: ExportSettings): Generator<Uint8Array> {
  const { log, tasks, traces, info } = results.capture;
  refuseTooManyCopies(results);
  const out = new ByteRun();
  const eventWidth = info.events.reduce((width, { name }) => Math.max(width, name.length), 0);
  const eventNames = info.events.map(({ name }) => printable(name).padStart(eventWidth));
  let event: EventInfo;
  const frames = new FrameText((stack, at) => chainLines(results, stack, at, event, settings));
  for (const row of log.rows()) {
    const stack = judgementOfSample(results, row, settings.repair);
    const eventIndex = traces.event(row.trace);
    event = info.events[eventIndex];
    const isChain = event.userStacks !== "none" || event.kernelStacks || stack.length > 1;
    const start = lineStart(tasks[row.task], row, isChain);
    for (let left = row.weight, periodLeft = row.period; left > 0; left--) {
      const period = Math.ceil(periodLeft / left);
      periodLeft -= period;
      out.addText(`${start}${String(period).padStart(10)} ${eventNames[eventIndex]}: ${isChain ? "\n" : ""}`);
      if (isChain) frames.write(stack, eventIndex, out);
      else if (stack.length > 0) out.addText(loneAddress(results, stack, tasks[row.task], settings));
      out.addText("\n");
      if (out.isFull) yield out.take();
    }
  }
  yield out.take();
}

function refuseTooManyCopies({ capture }: Results): void {
  if (capture.samples <= MAX_COPIES) return;
  let copies = 0;
  for (const { weight } of capture.log.rows()) copies += weight - 1;
  if (copies > MAX_COPIES)
    throw new InputError(
      `script would repeat this report's rows for ${counted(capture.samples, "sample")}: use folded`,
    );
}

function lineStart(task: Task, row: SampleRow, isChain: boolean): string {
  const comm = printable(threadName(task)).padStart(isChain ? 0 : 16);
  const cpu = row.cpu < 0 ? "" : `[${String(row.cpu).padStart(3, "0")}] `;
  const time = timeOf(row).padStart(10, "0");
  return `${comm} ${String(task.tid).padStart(5)} ${cpu}${time.slice(0, -9).padStart(5)}.${time.slice(-9, -3)}: `;
}

/** As perf does, gives offsets in the file, and steps back into the call only where it unwinds a stack copy. */
function chainLines(
  results: Results,
  stack: Judgement,
  at: number,
  event: EventInfo,
  settings: ExportSettings,
): string {
  const { frames } = results.capture;
  const frame = stack.frames[at];
  const isPlaced = frames.module(frame).kind !== "unmapped" && frames.printed.get(frame)?.address !== "unplaced";
  const back = event.userStacks === "dwarf" && at >= stack.firstUser && isPlaced ? frames.role(frame) : 0;
  return frameLines(results, stack, at, settings, -back, frames.role(frame) - back)
    .map((line) => `\t${line}\n`)
    .join("");
}

function loneAddress(results: Results, stack: Judgement, task: Task, settings: ExportSettings): string {
  return ` ${frameLines(results, stack, 0, { ...settings, inline: false }, results.capture.bias(stack.frames[0], task), 0)[0]}`;
}

function frameLines(
  results: Results,
  stack: Judgement,
  at: number,
  { inline, marks }: ExportSettings,
  bias: number,
  pastLookup: number,
): string[] {
  const { frames } = results.capture;
  const frame = stack.frames[at];
  const hasAddress = frames.hasAddress(frame);
  const address = (hasAddress ? frames.hexDigits(frame, bias) : "0").padStart(16);
  const symbol = results.names.symbol(frame);
  // A return address that was planted at a function's first byte is named for that function, even a step back.
  const distance = symbol && hasAddress ? `+0x${Math.max(symbol.distance + pastLookup, 0).toString(16)}` : "";
  // As in perf's text, whose readers take a function's tier and file from its name.
  const asRuntimeNamed = results.names.codeName(frame) && results.sites.of(frame).jit?.symbol;
  return sourceFramesAt(results, stack, at, inline).map(({ name, inlined }) => {
    const shown = marked(asRuntimeNamed ?? (name || "[unknown]"), marks ? stack.origins[at] : Origin.Recorded);
    return printable(`${address} ${shown}${name ? distance : ""} (${inlined ? "inlined" : frames.module(frame).path})`);
  });
}
