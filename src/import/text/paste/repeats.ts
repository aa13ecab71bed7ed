/** Tells an excerpt that a reply quotes again from samples that merely have the same stack. */
import { remember } from "../../../util/memo.ts";
import { ELIDED, NO_TASK, type TextSample } from "../printed.ts";
import type { PastedLine } from "./pasted-line.ts";

/** Bounds the comparing of a text that is made to have many passages. */
const MOST_COMPARISONS = 2_000_000;

/** Runs of samples with no prose between them, at one depth of quoting. */
export function passagesOf(
  samples: TextSample[],
  lines: PastedLine[],
  isProse: (number: number) => boolean,
): TextSample[][] {
  const passages: TextSample[][] = [];
  let [from, depth, heading] = [0, -1, ""];
  for (const sample of samples.toSorted((a, b) => a.line - b.line)) {
    const prose: number[] = [];
    while (from < sample.line) if (isProse(++from)) prose.push(from);
    const above = prose.length > 0 ? lines[prose[prose.length - 1] - 1].text : heading;
    const isHeading = sample.form === "bpftrace" && prose.length === 1 && areAlike(above, heading);
    if (lines[sample.line - 1].depth !== depth || (prose.length > 0 && !isHeading)) passages.push([]);
    passages[passages.length - 1].push(sample);
    [depth, heading] = [lines[sample.line - 1].depth, above];
  }
  return passages;
}

/** Whether one `printf` could have made both lines, as a script does that prints something before each stack. */
function areAlike(one: string, other: string): boolean {
  const [a, b] = [one, other].map((text) => text.replace(/\b(?:0x)?[\da-f]*\d\w*/g, "0").split(/[\s=]+/));
  return other !== "" && a.length === b.length && a.some((word, at) => word === b[at]);
}

/** The samples that only quote others. The fullest passages are kept, since a reply may come first and be trimmed. */
export function findRepeats(passages: TextSample[][]): Set<TextSample> {
  const repeats = new Set<TextSample>();
  if (passages.length < 2) return repeats;
  const size = (passage: TextSample[]): number => passage.reduce((sum, sample) => sum + sizeOf(sample), 0);
  const [texts, kept] = [new Map<TextSample, string>(), new Map<string, TextSample[]>()];
  const textOf = (sample: TextSample): string => remember(texts, sample, framesOf);
  let comparisons = 0;
  for (const passage of passages.toSorted((a, b) => size(b) - size(a))) {
    const quoted = new Set<TextSample>();
    const quoting = passage.filter((sample) => {
      const original = kept
        .get(headOf(sample))
        ?.find((other) => ++comparisons < MOST_COMPARISONS && !quoted.has(other) && quotes(sample, other, textOf));
      return original && quoted.add(original);
    });
    // Without a time, a sample that is like an earlier one proves nothing, unless all its neighbours are too.
    for (const sample of quoting) if (quoting.length === passage.length || hasTime(sample)) repeats.add(sample);
    for (const sample of passage.filter((sample) => !repeats.has(sample))) {
      for (const head of new Set([headOf(sample), ""])) remember(kept, head, () => []).push(sample);
    }
  }
  return repeats;
}

function quotes(sample: TextSample, other: TextSample, textOf: (sample: TextSample) => string): boolean {
  const isTrimmed = sample.frames.includes(ELIDED);
  if (sample.count !== other.count && !isTrimmed) return false;
  if (textOf(sample) === textOf(other)) return true;
  // A tool that adds stacks up prints each one whole, and one may well be part of another.
  const mayBePart = isTrimmed || sample.form.startsWith("perf ") || sample.count === 1;
  return (
    mayBePart &&
    textOf(sample)
      .split(GAP)
      .every((part) => textOf(other).includes(part))
  );
}

const GAP = "\n...\n";
const hasTime = ({ timeLow, timeHigh }: TextSample): boolean => timeLow !== 0 || timeHigh !== 0;
const sizeOf = (sample: TextSample): number => sample.frames.length + Number(sample.task !== NO_TASK);

/** Empty for frames that were quoted without their first line. */
function headOf({ task, timeLow, timeHigh }: TextSample): string {
  return task === NO_TASK && timeLow === 0 ? "" : `${task.tid} ${timeLow} ${timeHigh}`;
}

function framesOf({ frames }: TextSample): string {
  return frames
    .map((frame) => (frame === ELIDED ? GAP : `\n${frame.low} ${frame.symbol}+${frame.symbolOffset}\n`))
    .join("");
}
