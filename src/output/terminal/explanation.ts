import type { SourceFrame } from "../../binary/symbolize/symbolizer.ts";
import type { Task } from "../../import/capture/capture.ts";
import { CAUSES } from "../../judge/causes/index.ts";
import { addressOf, sourceFramesAt } from "../../judge/described.ts";
import type { Results } from "../../judge/results.ts";
import { EVIDENCE, Evidence, type Judgement, ORIGINS, Origin } from "../../judge/verify/judgement.ts";
import { conclusionAt, frameFacts } from "../../query/check/evidence.ts";
import { counted, printable } from "../../util/text.ts";
import { shortModule, shortName } from "./layout.ts";
import { paintFor } from "./report.ts";
import { type Style, wrap } from "./style.ts";

const INDENT = " ".repeat(5);
/** After this many false frames, the rest are only counted. */
const DEBRIS_SHOWN = 4;

export function renderExplanation(results: Results, stack: Judgement, task: Task, title: string, style: Style): string {
  const { verdict, causes, length, soundLength } = stack;
  const lines = [`${printable(title)}: ${style.bold(paintFor(verdict, style)(verdict))}`];
  for (const cause of causes) lines.push(`  ${style.bold(cause)}: ${CAUSES[cause].title}`);
  lines.push("");
  const end = Math.min(length, soundLength + DEBRIS_SHOWN);
  const isFolded = (at: number): boolean =>
    at < soundLength && results.names.isHidden(stack.frames[at]) && !stack.problems.some((one) => one.at === at);
  for (let at = 0; at < end; at++) {
    const first = at;
    if (isFolded(at)) {
      while (isFolded(at + 1)) at++;
      lines.push(style.dim(`${INDENT}... ${counted(at + 1 - first, "frame")} of the runtime`));
      continue;
    }
    lines.push(...frameLines(results, stack, at, task, style));
    while (at + 1 < soundLength && repeatsQuietly(stack, at + 1)) at++;
    if (at > first) lines.push(style.dim(`${INDENT}... the same frame ${counted(at - first, "more time")}`));
  }
  if (end < length)
    lines.push(style.dim(`${INDENT}... and ${counted(length - end, "more frame")}, none of them believed`));
  return `${lines.join("\n")}\n`;
}

/** Direct recursion, where a frame has nothing to add to the one before it. */
function repeatsQuietly({ frames, links, origins, problems }: Judgement, at: number): boolean {
  const isSame = frames[at] === frames[at - 1] && links[at - 1] === links[at - 2] && origins[at] === origins[at - 1];
  return isSame && !problems.some((problem) => problem.at === at);
}

function frameLines(results: Results, stack: Judgement, at: number, task: Task, style: Style): string[] {
  const frame = stack.frames[at];
  const sources = at < stack.soundLength ? sourceFramesAt(results, stack, at, true) : [];
  const room = style.width - INDENT.length;
  const name = shortName(results.names.label(frame), room - 40);
  const module = shortModule(results.capture.frames.module(frame).path);
  const head = `${`#${at}`.padEnd(INDENT.length)}${style.bold(name)}  ${style.dim(`${addressOf(results, frame, task) ?? ""}  ${module}`)}`;
  if (at < stack.firstUser && !results.sites.kernel() && stack.evidence[at] === Evidence.Unchecked) return [head];

  const { instruction, rule, framePointer } = frameFacts(results, frame);
  const field = (label: string, text: string | undefined): string[] =>
    text ? [`${INDENT}${style.blue(label.padEnd(8))}${text}`] : [];
  const physical = sources.at(-1);
  const evidence = stack.evidence[at];
  const paint =
    evidence === Evidence.Confirmed ? style.green : evidence === Evidence.Refuted ? style.red : style.yellow;
  const origin = stack.origins[at] === Origin.Recorded ? "" : `, ${ORIGINS[stack.origins[at]]}`;
  const conclusion = wrap(`${EVIDENCE[evidence]}${origin}: ${conclusionAt(results, stack, at)}`, room - 3);
  const marks = new Set(
    stack.problems.filter((problem) => problem.at === at).map(({ cause }) => `${cause}: ${CAUSES[cause].mark}`),
  );
  return [
    head,
    ...sources
      .slice(0, -1)
      .flatMap((source) =>
        field("inlined", `${shortName(source.name ?? "unknown", room - 40)}  ${style.dim(placeOf(source))}`),
      ),
    ...field("source", physical && placeOf(physical)),
    ...field(
      "call",
      instruction?.replace(/<(.*)>$/s, (_, callee) => `<${shortName(callee, room - 32)}>`),
    ),
    ...field("rule", rule),
    ...field("frame", framePointer),
    ...conclusion.map((line, index) => `${INDENT}${paint(`${index ? "  " : "=>"} ${line}`)}`),
    ...[...marks].map((mark) => `${INDENT}${style.bold(style.red(`!! ${mark}`))}`),
  ];
}

function placeOf({ file, line }: SourceFrame): string {
  return file ? `${shortName(file, 60)}${line ? `:${line}` : ""}` : "";
}
