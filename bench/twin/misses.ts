import { basename } from "node:path";
import type { FunctionId } from "./address-space.ts";
import { FIGURES, type Figure, type Outcome } from "./score.ts";

const SHOWN = 3;

/** For each figure that judges stackproof: the answer that it judges, and whether it counts successes. */
const JUDGED: Partial<Record<Figure, ["checked" | "repaired" | "fullCopy" | "shortCopy", boolean]>> = {
  "False trust": ["checked", false],
  "False alarm": ["checked", false],
  "Gaps mended": ["repaired", true],
  "Repaired false trust": ["repaired", false],
  "False frames": ["repaired", false],
  "Lost frames": ["repaired", false],
  "64 KiB whole": ["fullCopy", true],
  "8 KiB whole": ["shortCopy", true],
  "8 KiB wrong": ["shortCopy", false],
};

const spelled = (stack: FunctionId[]): string => stack.map((id) => basename(id)).join(" ");

/** A few samples that count against a figure, each beside its true stack. */
export function describeMisses(outcomes: Outcome[], figure: Figure): string {
  const judged = JUDGED[figure];
  if (!judged) return "";
  const [twin, countsSuccesses] = judged;
  const misses = outcomes.filter((outcome) => {
    const [part, of] = FIGURES[figure](outcome);
    return countsSuccesses ? of && !part : part;
  });
  if (misses.length === 0) return "";
  const examples = Array.from({ length: Math.min(SHOWN, misses.length) }, (_, i) => {
    const { sample, [twin]: answer } = misses[Math.floor((i * misses.length) / Math.min(SHOWN, misses.length))];
    const { key, truth } = sample;
    return `  ${key}, called ${answer.verdict}\n    given: ${spelled(answer.stack)}\n    true:  ${spelled(truth)}\n`;
  });
  return `${figure}: ${misses.length} missed, such as\n${examples.join("")}`;
}
