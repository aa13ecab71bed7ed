/** What causes are told of the recording as a whole, and the causes that concern it as a whole. */

import { NO_STACK } from "../../import/capture/stacks.ts";
import { CAUSE_IDS, type Cause } from "../../profile/causes.ts";
import { INPUT_PLACEHOLDER } from "../../profile/diagnosis.ts";
import { shellCommand } from "../../util/text.ts";
import type { BlamedStack, RecordingFacts } from "../causes/cause.ts";
import { CAUSES } from "../causes/index.ts";
import { withKeeping } from "../causes/keeping.ts";
import { runtimesIn, withEvidentSettings } from "../causes/recorded-runtimes.ts";
import { Planner } from "../plan/planner.ts";
import type { Results } from "../results.ts";
import { leavesOf } from "./leaves.ts";
import { type Blame, CauseTally } from "./tally.ts";

/** A cure keeps sampling the kernel, with sudo if it must, when the kernel has this share of the samples. */
const KERNEL_MATTERS = 0.05;
const STACKS_TO_CONSULT = 200;

export function factsOf(results: Results): RecordingFacts {
  const { capture, sites, locator, names, file } = results;
  const leaves = leavesOf(results);
  const inKernel = [...leaves.kernel.values()].reduce((sum, samples) => sum + samples, 0);
  const planner = new Planner(capture, file, inKernel > KERNEL_MATTERS * capture.samples, (plan) =>
    withKeeping(withEvidentSettings(plan, runtimesIn(capture, leaves), locator), results),
  );
  return {
    capture,
    sites,
    locator,
    names,
    leaves,
    planner,
    plan: planner.recorded(),
    again: (command, ...flags) => shellCommand(["stackproof", command, INPUT_PLACEHOLDER, ...flags]),
  };
}

/** Each event is also looked at alone, since one with many samples, such as context switches, would drown another's fault. */
export function* noticedCauses(
  results: Results,
  facts: RecordingFacts,
  events: number[],
): Generator<[Cause, CauseTally]> {
  const alone = events.length > 1 ? events.map((event) => ({ ...facts, leaves: leavesOf(results, event) })) : [];
  for (const cause of CAUSE_IDS) {
    const { notice: noticeIn } = CAUSES[cause];
    if (!noticeIn) continue;
    const byEvent = alone.map(noticeIn);
    const notice = noticeIn(facts) ?? byEvent.find(Boolean);
    if (!notice) continue;
    const tally = Object.assign(new CauseTally(), { samples: notice.samples, primary: notice.samples });
    for (const [index, own] of byEvent.entries()) if (own?.blames) tally.byEvent.set(events[index], own.samples);
    for (const [frame, samples] of notice.blames ?? [])
      tally.blames.set(frame, { frame, samples, example: undefined, exampleSamples: 0 });
    yield [cause, tally];
  }
}

/** `blames` has the most samples first. */
export function blamedStacks({ capture: { traces, stacks }, sites }: Results, blames: Blame[]): BlamedStack[] {
  return blames.slice(0, STACKS_TO_CONSULT).flatMap(({ frame, example, samples }) => {
    if (frame === undefined || example === undefined) return [];
    const stack: BlamedStack = { blamed: sites.of(frame), sites: [], samples };
    for (let at = traces.user(example); at !== NO_STACK; at = stacks.parent(at))
      stack.sites.push(sites.of(stacks.frame(at)));
    return [stack];
  });
}
