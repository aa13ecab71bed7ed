import { hasFlag, judgedFramesOf } from "../../profile/frames.ts";
import { Position, type Profile, type Thread, type View } from "../../profile/profile.ts";
import { EVIDENCE, Evidence, ORIGINS, Origin } from "../../profile/verdicts.ts";
import { addressOf } from "../../query/samples.ts";
import { functionsAt, type ShownFunction } from "../../query/shown-frames.ts";
import { counted, printable } from "../../util/text.ts";
import { shortModule, shortName } from "./layout.ts";
import { paintFor } from "./report.ts";
import { type Style, wrap } from "./style.ts";

const INDENT = " ".repeat(5);
/** After this many false frames, the rest are only counted. */
const DEBRIS_SHOWN = 4;

export interface Explaining {
  title: string;
  view: View;
  hideRuntime?: boolean;
}

/** The evidence for each frame of a trace. */
export function renderExplanation(
  profile: Profile,
  trace: number,
  { title, view, hideRuntime }: Explaining,
  style: Style,
): string {
  const { traces, judgedFrames } = profile;
  const { verdict, causes } = profile.outcomes[traces[`${view}Outcome`][trace]];
  const stack = judgedFramesOf(profile, traces[`${view}Stack`][trace]);
  const believed = stack.filter((judged) => !(judgedFrames.position[judged] & Position.Disbelieved)).length;
  const lines = [`${printable(title)}: ${style.bold(paintFor(verdict, style)(verdict))}`];
  for (const cause of causes) lines.push(`  ${style.bold(cause)}: ${printable(profile.causeTitles[cause] ?? "")}`);
  lines.push("");
  const end = Math.min(stack.length, believed + DEBRIS_SHOWN);
  const isQuiet = (at: number): boolean => at < believed && judgedFrames.blames[stack[at]] === 0;
  const isFolded = (at: number): boolean =>
    !!hideRuntime && isQuiet(at) && hasFlag(profile, judgedFrames.frame[stack[at]], "Runtime");
  for (let at = 0; at < end; at++) {
    const first = at;
    if (isFolded(at)) {
      while (isFolded(at + 1)) at++;
      lines.push(style.dim(`${INDENT}... ${counted(at + 1 - first, "frame")} of the runtime`));
      continue;
    }
    lines.push(...frameLines(profile, stack[at], at, profile.threads[traces.thread[trace]], style));
    while (isQuiet(at + 1) && repeats(profile, stack[at], stack[at + 1])) at++;
    if (at > first) lines.push(style.dim(`${INDENT}... the same frame ${counted(at - first, "more time")}`));
  }
  if (end < stack.length)
    lines.push(style.dim(`${INDENT}... and ${counted(stack.length - end, "more frame")}, none of them believed`));
  return `${lines.join("\n")}\n`;
}

/** Direct recursion, where a frame has nothing to add to the one before it. */
function repeats({ judgedFrames: { frame, origin, conclusion } }: Profile, inner: number, outer: number): boolean {
  return [frame, origin, conclusion].every((column) => column[inner] === column[outer]);
}

function frameLines(profile: Profile, judged: number, at: number, thread: Thread, style: Style): string[] {
  const { judgedFrames, frames, texts } = profile;
  const [frame, evidence, position] = [
    judgedFrames.frame[judged],
    judgedFrames.evidence[judged],
    judgedFrames.position[judged],
  ];
  const sources = functionsAt(profile, judged, { inline: !(position & Position.Disbelieved) });
  const physical = sources[sources.length - 1];
  const room = style.width - INDENT.length;
  const module = shortModule(profile.modules[frames.module[frame]].path);
  const head = `${`#${at}`.padEnd(INDENT.length)}${style.bold(shortName(physical.symbol ?? physical.name, room - 40))}  ${style.dim(`${addressOf(profile, frame, thread) ?? ""}  ${module}`)}`;
  const [instruction, rule, framePointer] = [frames.instruction, frames.rule, frames.framePointer].map(
    (column) => texts[column[frame]],
  );
  if (position & Position.Kernel && evidence === Evidence.Unchecked && !rule) return [head];

  const field = (label: string, text: string | undefined): string[] =>
    text ? [`${INDENT}${style.blue(label.padEnd(8))}${printable(text)}`] : [];
  const paint =
    evidence === Evidence.Confirmed ? style.green : evidence === Evidence.Refuted ? style.red : style.yellow;
  const origin = judgedFrames.origin[judged] === Origin.Recorded ? "" : `, ${ORIGINS[judgedFrames.origin[judged]]}`;
  const conclusion = wrap(
    `${EVIDENCE[evidence]}${origin}: ${printable(texts[judgedFrames.conclusion[judged]])}`,
    room - 3,
  );
  const marks = new Set(
    profile.blames[judgedFrames.blames[judged]].map(({ cause, mark }) => printable(`${cause}: ${mark}`)),
  );
  return [
    head,
    ...sources
      .slice(0, -1)
      .flatMap((source) =>
        field("inlined", shortName(source.symbol ?? "unknown", room - 40)).map(
          (line) => `${line}  ${style.dim(placeOf(source))}`,
        ),
      ),
    ...field("source", placeOf(physical)),
    ...field(
      "call",
      instruction.replace(/<(.*)>$/s, (_, callee) => `<${shortName(callee, room - 32)}>`),
    ),
    ...field("rule", rule),
    ...field("frame", framePointer),
    ...conclusion.map((line, index) => `${INDENT}${paint(`${index ? "  " : "=>"} ${line}`)}`),
    ...[...marks].map((mark) => `${INDENT}${style.bold(style.red(`!! ${mark}`))}`),
  ];
}

function placeOf({ file, line }: ShownFunction): string {
  return file ? `${shortName(file, 60)}${line ? `:${line}` : ""}` : "";
}
