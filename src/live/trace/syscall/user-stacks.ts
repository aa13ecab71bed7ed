/** The program's own stack at each call that failed. */

import type { LocateOptions } from "../../../binary/locate/locator.ts";
import { loadProfile } from "../../../judge/load.ts";
import type { Verdict } from "../../../profile/verdicts.ts";
import { describeSample, type Frame } from "../../../query/samples.ts";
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
  const detail = { names: "lines", samples: "each", onlyView: "recorded" } as const;
  const profile = await loadProfile(recording, { events: [event], debugDirs, onWarning }, detail);
  const { samples, traces, threads } = profile;
  const distinct = new Map<number, UserStack>();
  for (let sample = 0; sample < samples.length; sample++) {
    const trace = samples.trace[sample];
    const key = sampleKey(threads[traces.thread[trace]].tid, samples.timeHigh[sample], samples.timeLow[sample]);
    const describe = (): UserStack => {
      const { frames, verdict } = describeSample(profile, sample, "recorded", { inline: true });
      return { frames: frames.filter(({ space }) => space === "user"), verdict };
    };
    if (wanted.has(key)) stacks.set(key, remember(distinct, trace, describe));
  }
  return stacks;
}
