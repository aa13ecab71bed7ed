import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { bareEnvironment, STACKPROOF } from "../tools.ts";
import { type FunctionId, functionsAt } from "./address-space.ts";
import { type Comparison, compare } from "./compare.ts";
import { type KnownSample, sampleKey } from "./truth.ts";
import type { Twins } from "./twins.ts";

interface ExportedSample {
  tid: number;
  timeNs: string;
  verdict: string;
  frames: { address: string; space: string }[];
}

export interface Answer extends Comparison {
  stack: FunctionId[];
  verdict: string;
}

/** One sample: what the kernel's walk gave, and what stackproof made of each twin. */
export interface Outcome {
  sample: KnownSample;
  recorded: Comparison;
  checked: Answer;
  repaired: Answer;
  fullCopy: Answer;
  shortCopy: Answer;
}

type Share = [part: number | boolean, of: number | boolean];

const trusted = ({ verdict }: Answer): boolean => verdict === "whole";
const hasGap = ({ rooted, complete }: Comparison): boolean => rooted && !complete;

/** What one sample adds to each figure. docs/benchmarks.md defines them in words. */
export const FIGURES = {
  "Recorded right": ({ recorded }) => [recorded.complete, 1],
  "Recorded rooted": ({ recorded }) => [recorded.rooted, 1],
  "False trust": ({ recorded, checked }) => [trusted(checked) && !recorded.complete, 1],
  "False alarm": ({ recorded, checked }) => [!trusted(checked) && recorded.complete, 1],
  "Repaired whole": ({ repaired }) => [repaired.whole, 1],
  "Gaps mended": ({ recorded, repaired }) => [hasGap(recorded) && repaired.whole, hasGap(recorded)],
  "Repaired trusted": ({ repaired }) => [trusted(repaired), 1],
  "Repaired false trust": ({ repaired }) => [trusted(repaired) && !repaired.whole, 1],
  "False frames": ({ repaired }) => [repaired.falseFrames, repaired.stack.length],
  "Lost frames": ({ recorded, repaired }) => [
    Math.max(0, recorded.trueFrames - repaired.trueFrames),
    recorded.trueFrames,
  ],
  "64 KiB whole": ({ fullCopy }) => [fullCopy.whole, 1],
  "8 KiB whole": ({ shortCopy }) => [shortCopy.whole, 1],
  "8 KiB false trust": ({ shortCopy }) => [trusted(shortCopy) && !shortCopy.whole, 1],
  "8 KiB wrong": ({ shortCopy }) => [shortCopy.falseFrames > 0, 1],
} satisfies Record<string, (outcome: Outcome) => Share>;

export type Figure = keyof typeof FIGURES;

const FEWEST_CASES = 50;

/** Undefined when there are too few cases for a percentage to mean much. */
export function percentage(outcomes: Outcome[], figure: Figure): number | undefined {
  let [parts, cases] = [0, 0];
  for (const [part, of] of outcomes.map<Share>(FIGURES[figure])) {
    parts += Number(part);
    cases += Number(of);
  }
  return cases < FEWEST_CASES ? undefined : (100 * parts) / cases;
}

export async function outcomesOf(twins: Twins): Promise<Outcome[]> {
  const checked = await answers(twins, [twins.framePointers]);
  const repaired = await answers(twins, [twins.framePointers, "--repair"]);
  const fullCopy = await answers(twins, [twins.fullCopy]);
  const shortCopy = await answers(twins, [twins.shortCopy, "--repair"]);
  return twins.known.map((sample, i) => ({
    sample,
    recorded: compare(sample.recorded, sample.truth),
    checked: checked[i],
    repaired: repaired[i],
    fullCopy: fullCopy[i],
    shortCopy: shortCopy[i],
  }));
}

/** An answer for each known sample, in the same order. */
async function answers({ known, folder }: Twins, args: string[]): Promise<Answer[]> {
  const [tool, ...command] = [...STACKPROOF, "stacks", ...args, "--format", "jsonl", "--no-inline"];
  const child = spawn(tool, command, { env: bareEnvironment(folder), stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(child, "close");
  const exported = new Map<string, { verdict: string; addresses: number[] }>();
  for await (const line of createInterface(child.stdout)) {
    const { tid, timeNs, verdict, frames }: ExportedSample = JSON.parse(line);
    const addresses = frames.filter(({ space }) => space === "user").map(({ address }) => Number(address));
    exported.set(sampleKey(tid, timeNs), { verdict, addresses });
  }
  if ((await exit)[0] !== 0) throw new Error(`stackproof stacks ${args.join(" ")} failed`);
  return known.map(({ key, space, truth }) => {
    const found = exported.get(key);
    if (!found) throw new Error(`stackproof stacks ${args.join(" ")} left out the sample ${key}`);
    const stack = functionsAt(space, found.addresses);
    return { stack, verdict: found.verdict, ...compare(stack, truth) };
  });
}
