import type { FrameId } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { Cause } from "../../profile/causes.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { type Culprit, type Diagnosis, type Finding, MAX_CULPRITS } from "../../profile/diagnosis.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { BlamedModule, CauseContext, RecordingFacts } from "../causes/cause.ts";
import { CAUSES } from "../causes/index.ts";
import { printedCures } from "../causes/printed.ts";
import type { Results } from "../results.ts";
import { exampleOf } from "./example.ts";
import { blamedStacks, factsOf, noticedCauses } from "./facts.ts";
import { largestShifts } from "./shifts.ts";
import { type Blame, type CauseTally, type Scope, type Tally, tally } from "./tally.ts";

/** With fewer samples, a share of one event's says little. */
const ENOUGH_FOR_A_SHARE = 20;
/** A rarer fault is not what a text is about. */
const SHARE_TO_LEAD = 0.01;

const CHECK_THE_ORIGINAL: Cure = {
  text: "stackproof fix stored this verdict, but not what its cure depends on. Check the recording that it was given.",
};
const NOTHING_HELPS: Cure = { text: "No other way to record would help: what could be changed is in effect already." };

/** Only a file made from the recording itself could be judged with another binary. */
const NEEDS_SECOND_LOOK: Cause[] = ["missing-binary", "wrong-binary"];

/** `inEveryScope` also words the cures for each event alone, and for the repaired stacks, which a reader may choose later. */
export function diagnose(results: Results, inEveryScope = false): Diagnosis {
  const facts = factsOf(results);
  const all = tally(results, {});
  const { samplesByEvent } = all;
  const events = [...samplesByEvent.keys()].filter((event) => samplesByEvent[event] >= ENOUGH_FOR_A_SHARE);
  const notices = [...noticedCauses(results, facts, events)];
  const findingsIn = (scope: Scope, counted = tally(results, scope)): Finding[] => {
    const concerns = ([, { byEvent }]: [Cause, CauseTally]): boolean =>
      scope.event === undefined || byEvent.size === 0 || byEvent.has(scope.event);
    const inScope = ([cause, counts]: [Cause, CauseTally]): [Cause, CauseTally] => [
      cause,
      { ...counts, samples: counts.byEvent.get(scope.event ?? -1) ?? counts.samples },
    ];
    const findings = [...counted.causes, ...notices.filter(concerns).map(inScope)]
      .sort(([, a], [, b]) => b.samples - a.samples || b.primary - a.primary)
      .map(([cause, counts]) => findingOf(results, facts, scope, cause, counts, shareOf(counts, counted)));
    return results.capture.info.printed ? shapesFirst(findings) : findings;
  };
  const hasSeveralEvents = samplesByEvent.filter((samples) => samples > 0).length > 1;
  const diagnosisOf = (asRepaired: boolean, counted: Tally): Diagnosis => ({
    samplesByEvent,
    verdicts: counted.verdicts,
    repair: { verdicts: counted.repaired, shifts: asRepaired ? [] : largestShifts(results, samplesByEvent) },
    findings: findingsIn({ asRepaired }, counted),
    findingsByEvent:
      inEveryScope && hasSeveralEvents
        ? samplesByEvent.map((_, event) => findingsIn({ asRepaired, event }))
        : undefined,
  });
  const asRepaired = inEveryScope ? diagnosisOf(true, tally(results, { asRepaired: true })) : undefined;
  return { ...diagnosisOf(false, all), asRepaired };
}

function shareOf({ samples, byEvent }: CauseTally, { samplesByEvent }: Tally): number {
  const all = samplesByEvent.reduce((sum, count) => sum + count, 0);
  const shares = samplesByEvent.map((count, event) =>
    count >= ENOUGH_FOR_A_SHARE ? (byEvent.get(event) ?? 0) / count : 0,
  );
  return Math.min(1, Math.max(samples / (all || 1), ...shares));
}

/** Whoever brings text asks about what its stacks show, and knows that its binaries are elsewhere. */
function shapesFirst(findings: Finding[]): Finding[] {
  const isLack = ({ cause }: Finding): boolean => CAUSES[cause].isLack === true;
  const shapes = findings.filter(
    (finding) => finding.share >= SHARE_TO_LEAD && !isLack(finding) && !CAUSES[finding.cause].isNoFault,
  );
  if (shapes.length === 0) return findings;
  const rest = findings.filter((finding) => !shapes.includes(finding));
  return [...shapes, ...rest.map((finding): Finding => (isLack(finding) ? { ...finding, severity: "note" } : finding))];
}

function findingOf(
  results: Results,
  facts: RecordingFacts,
  scope: Scope,
  cause: Cause,
  counts: CauseTally,
  share: number,
): Finding {
  const blames = [...counts.blames.values()].sort((a, b) => b.samples - a.samples);
  const event = [...counts.byEvent].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
  const context: CauseContext = {
    ...facts,
    tally: counts,
    modules: blamedModules(results, blames),
    event,
    depthLimit: results.judge.verifier.limits.of(event),
    copyNeeded: () => results.judge.joiner().copyNeeded(),
    stacks: lazy(() => blamedStacks(results, blames)),
  };
  const text = CAUSES[cause];
  const { fixed, printed } = results.capture.info;
  const needsOriginal = fixed ? text.needsOriginal : scope.asRepaired && NEEDS_SECOND_LOOK.includes(cause);
  const all = needsOriginal
    ? [CHECK_THE_ORIGINAL]
    : printed
      ? printedCures(cause, context, printed)
      : text.cures(context);
  const offered = all.filter((cure) => cure !== undefined);
  const cures = offered.length ? offered : [NOTHING_HELPS];
  const culprits = culpritsOf(results, blames);
  const typical = culprits[0]?.[1] ?? blames[0];
  return {
    cause,
    samples: counts.samples,
    share,
    title: text.title,
    severity: counts.primary > 0 && !text.isNoFault ? "error" : "note",
    suspected: counts.suspected > counts.samples / 2,
    cures,
    ...(text.suggestion && !needsOriginal && { suggestion: text.suggestion(context) }),
    culprits: culprits.map(([culprit]) => culprit),
    example:
      typical?.example !== undefined
        ? exampleOf(results, results.judge[scope.asRepaired ? "repaired" : "recorded"](typical.example), cause)
        : [],
    mended: counts.mended,
  };
}

function blamedModules({ capture }: Results, blames: Blame[]): BlamedModule[] {
  const modules = new Map<Module, BlamedModule>();
  for (const { frame, samples } of blames) {
    if (frame === undefined) continue;
    remember(modules, capture.frames.module(frame), (module) => ({ module, samples: 0, frame })).samples += samples;
  }
  return [...modules.values()].sort((a, b) => b.samples - a.samples);
}

/** The most blamed functions, each with its most blamed frame. Only those are named, since names are dear. */
function culpritsOf({ capture, names, sites }: Results, blames: Blame[]): [Culprit, Blame][] {
  const functions = new Map<unknown, { frame: FrameId; samples: number; blame: Blame }>();
  for (const blame of blames) {
    const { frame } = blame;
    if (frame === undefined) continue;
    const { routine, image } = sites.of(frame);
    const key = routine ?? `${image.module.path}\0${names.label(frame)}`;
    remember(functions, key, () => ({ frame, samples: 0, blame })).samples += blame.samples;
  }
  return [...functions.values()]
    .sort((a, b) => b.samples - a.samples)
    .slice(0, MAX_CULPRITS)
    .map(({ frame, samples, blame }) => [
      { module: capture.frames.module(frame).path, function: names.label(frame), samples },
      blame,
    ]);
}
