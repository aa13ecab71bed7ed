/** The figures of a diagnosis, for some of the samples that it was made from. */
import type { Cause } from "../profile/causes.ts";
import {
  type Diagnosis,
  type Finding,
  MAX_CULPRITS,
  MAX_SHIFTS,
  noVerdicts,
  type Shift,
  SMALLEST_SHIFT,
} from "../profile/diagnosis.ts";
import { judgedFramesOf } from "../profile/frames.ts";
import { Position, type Profile, VIEWS } from "../profile/profile.ts";
import { Origin } from "../profile/verdicts.ts";
import { CountedStacks } from "./counted-stacks.ts";
import { functionsAt } from "./shown-frames.ts";
import { byFunction, sumBy } from "./sums.ts";

export function recount(profile: Profile, stored: Diagnosis): Diagnosis {
  const { traces, outcomes, events } = profile;
  const { event, count, recordedOutcome, repairedOutcome } = traces;
  const samplesByEvent = events.map(() => 0);
  const [verdicts, repaired] = [noVerdicts(), noVerdicts()];
  for (let trace = 0; trace < traces.length; trace++) {
    samplesByEvent[event[trace]] += count[trace];
    verdicts[outcomes[recordedOutcome[trace]].verdict] += count[trace];
    repaired[outcomes[repairedOutcome[trace]].verdict] += count[trace];
  }
  const sampled = [...events.keys()].filter((index) => samplesByEvent[index] > 0);
  const all = samplesByEvent.reduce((sum, samples) => sum + samples, 0);
  const findings = ((sampled.length === 1 && stored.findingsByEvent?.[sampled[0]]) || stored.findings)
    .flatMap((finding) => (profile.causeTitles[finding.cause] ? recounted(profile, finding, all) : finding))
    .sort((a, b) => b.samples - a.samples);
  const commonest = samplesByEvent.indexOf(Math.max(...samplesByEvent));
  return { samplesByEvent, verdicts, findings, repair: { verdicts: repaired, shifts: shiftsOf(profile, commonest) } };
}

/** For a cause that stacks have. None if these samples do not. */
function recounted(profile: Profile, finding: Finding, all: number): Finding[] {
  const { traces, outcomes, modules, functions, texts } = profile;
  const { cause } = finding;
  // Only repair gives a stack this cause.
  const view = cause === "joined" ? "repaired" : "recorded";
  const hasCause = outcomes.map(({ causes }) => causes.includes(cause));
  const blamed = new Map<number, number>();
  let [samples, mended] = [0, 0];
  for (let trace = 0; trace < traces.length; trace++) {
    if (!hasCause[traces[`${view}Outcome`][trace]]) continue;
    const count = traces.count[trace];
    samples += count;
    if (!hasCause[traces.repairedOutcome[trace]]) mended += count;
    const fn = blamedFunction(profile, traces[`${view}Stack`][trace], cause);
    if (fn !== undefined) blamed.set(fn, (blamed.get(fn) ?? 0) + count);
  }
  const culprits = [...blamed]
    .sort(([, a], [, b]) => b - a)
    .slice(0, MAX_CULPRITS)
    .map(([fn, count]) => ({
      module: modules[functions.module[fn]].path,
      function: texts[functions.name[fn]],
      samples: count,
    }));
  const example = finding.example.some(({ function: name }) => name === culprits[0]?.function) ? finding.example : [];
  return samples > 0 ? [{ ...finding, samples, share: samples / all, mended, culprits, example }] : [];
}

/** Only the innermost counts, so that the culprits' samples add up to the cause's. */
function blamedFunction(profile: Profile, stack: number, cause: Cause): number | undefined {
  const blames = (judged: number): boolean =>
    profile.blames[profile.judgedFrames.blames[judged]].some((blame) => blame.cause === cause);
  const judged = judgedFramesOf(profile, stack).find(blames);
  return judged === undefined ? undefined : functionsAt(profile, judged, {})[0].id;
}

function shiftsOf(profile: Profile, event: number): Shift[] {
  const counted = VIEWS.map((view) => new CountedStacks(profile, { view, weight: "samples", events: [event] }));
  const [recorded, repaired] = counted.map((stacks) => sumBy(stacks, [byFunction])[0]);
  // The start-up code beyond a root is in every stack, and what joining adds is a guess.
  const { position, origin } = profile.judgedFrames;
  const leftOut = new Set([0]);
  for (let judged = 0; judged < position.length; judged++) {
    if (position[judged] & Position.StartUp || origin[judged] === Origin.Joined)
      leftOut.add(functionsAt(profile, judged, {})[0].id);
  }
  const share = (total = 0): number => Number(((100 * total) / counted[0].samples).toFixed(2));
  const size = (shift: Shift): number => Math.abs(shift.repaired - shift.recorded);
  return [...new Map([...recorded, ...repaired])]
    .filter(([, { place }]) => place.space === "user" && place.module !== "[unknown]" && !leftOut.has(place.functionId))
    .map(([key, { place }]) => ({
      function: place.function,
      module: place.module,
      event: profile.events[event].name,
      recorded: share(recorded.get(key)?.total),
      repaired: share(repaired.get(key)?.total),
    }))
    .filter((shift) => size(shift) >= SMALLEST_SHIFT)
    .sort((a, b) => size(b) - size(a))
    .slice(0, MAX_SHIFTS);
}
