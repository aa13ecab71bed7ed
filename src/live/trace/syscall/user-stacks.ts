/** The program's own stack at each call that failed. */

import type { LocateOptions } from "../../../binary/locate/locator.ts";
import { SPACES } from "../../../import/capture/segments.ts";
import { analyze } from "../../../judge/analyze.ts";
import { describeFrame, type Frame } from "../../../judge/described.ts";
import { spaceAt, type Verdict } from "../../../judge/verify/judgement.ts";
import type { Warn } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { sampleKey } from "./calls.ts";

export interface UserStack {
  /** Leaf first. */
  frames: Frame[];
  verdict: Verdict;
}

/** Those of an event's samples that are `wanted`, by their keys. Equal stacks in a thread are one object. */
export async function userStacks(
  recording: string,
  event: string,
  wanted: Set<string | undefined>,
  { debugDirs }: LocateOptions,
  onWarning: Warn,
): Promise<Map<string | undefined, UserStack>> {
  const stacks = new Map<string | undefined, UserStack>();
  if (wanted.size === 0) return stacks;
  const analysis = await analyze(recording, { events: [event], keepSamples: true, debugDirs, onWarning });
  try {
    const distinct = new Map<string, UserStack>();
    for (const row of analysis.capture.log.rows()) {
      const task = analysis.capture.tasks[row.task];
      const key = sampleKey(task.tid, row.timeHigh, row.timeLow);
      const describe = (): UserStack => {
        const stack = analysis.recorded.judgementOf(row.trace);
        const frames: Frame[] = [];
        for (let at = 0; at < stack.length; at++) {
          if (SPACES[spaceAt(stack, at)] === "user") frames.push(...describeFrame(analysis, stack, at, task, true));
        }
        return { frames, verdict: stack.verdict };
      };
      if (wanted.has(key)) stacks.set(key, remember(distinct, `${row.trace} ${row.task}`, describe));
    }
    return stacks;
  } finally {
    analysis.close();
  }
}
