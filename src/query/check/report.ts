import type { FrameId } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { BlamedModule, CauseContext, Cure, RecordingFacts } from "../../judge/causes/cause.ts";
import type { Cause } from "../../judge/causes/index.ts";
import { CAUSES } from "../../judge/causes/index.ts";
import { printedCures } from "../../judge/causes/printed.ts";
import type { Results } from "../../judge/results.ts";
import type { EventInfo } from "../../profile/recording-info.ts";
import { lazy, remember } from "../../util/memo.ts";
import { exampleOf } from "./example.ts";
import { blamedStacks, factsOf, noticedCauses } from "./facts.ts";
import type { Culprit, EventSummary, Finding, Report } from "./report-types.ts";
import { type Blame, type CauseTally, tally } from "./tally.ts";

export type { Finding, Report };

const MAX_CULPRITS = 20;
/** With fewer samples, a share of one event's says little. */
const ENOUGH_FOR_A_SHARE = 20;
/** A rarer fault is not what a text is about. */
const SHARE_TO_LEAD = 0.01;

const CHECK_THE_ORIGINAL: Cure = {
  text: "stackproof fix stored this verdict, but not what its cure depends on. Check the recording that it was given.",
};
const NOTHING_HELPS: Cure = { text: "No other way to record would help: what could be changed is in effect already." };

/** `readerFlags` are those that the input was read with, for the commands in the advice. */
export function diagnose(results: Results, readerFlags: readonly string[] = []): Report {
  const { info, samples, filteredOut } = results.capture;
  const { verdicts, repaired, causes, samplesByEvent, shifts } = tally(results);
  const facts = factsOf(results, readerFlags);
  const events = [...samplesByEvent.keys()].filter((event) => samplesByEvent[event] >= ENOUGH_FOR_A_SHARE);
  const shareOf = (counts: CauseTally): number =>
    Math.max(
      counts.samples / (samples || 1),
      ...events.map((event) => (counts.byEvent.get(event) ?? 0) / samplesByEvent[event]),
    );
  const ranked = [...causes, ...noticedCauses(results, facts, events)].sort(
    ([, a], [, b]) => b.samples - a.samples || b.primary - a.primary,
  );
  const findings = ranked.map(([cause, counts]) =>
    findingOf(results, facts, cause, counts, Math.min(1, shareOf(counts))),
  );
  return {
    schemaVersion: 1,
    file: results.file,
    format: info.format,
    arch: info.arch ?? null,
    samples,
    events: info.events.map((event, index) => ({
      name: event.name,
      samples: samplesByEvent[index],
      stacks: info.fixed && event.userStacks === "fp" ? "fixed" : stacksOf(event),
    })),
    verdicts,
    findings: info.printed ? shapesFirst(findings) : findings,
    repair: { verdicts: repaired, shifts },
    filteredOut,
    lostSamples: info.lostSamples,
    skippedRecords: [...info.skippedRecords.values()].reduce((sum, count) => sum + count, 0),
  };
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

function stacksOf({ userStacks, kernelStacks }: EventInfo): EventSummary["stacks"] {
  return userStacks === "none" && kernelStacks ? "kernel" : userStacks;
}

function findingOf(results: Results, facts: RecordingFacts, cause: Cause, counts: CauseTally, share: number): Finding {
  const blames = [...counts.blames.values()].sort((a, b) => b.samples - a.samples);
  const event = [...counts.byEvent].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
  const context: CauseContext = {
    ...facts,
    tally: counts,
    modules: blamedModules(results, blames),
    event,
    depthLimit: results.limits.of(event),
    copyNeeded: results.copyNeeded,
    stacks: lazy(() => blamedStacks(results, blames)),
  };
  const text = CAUSES[cause];
  const { fixed, printed } = results.capture.info;
  const needsOriginal = fixed && text.needsOriginal;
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
    advice: cures.map(({ text, command }) => (command ? `${text}\n  ${command}` : text)).join("\n"),
    cures,
    ...(text.suggestion && !needsOriginal && { suggestion: text.suggestion(context) }),
    culprits: culprits.map(([culprit]) => culprit),
    example: typical?.example !== undefined ? exampleOf(results, typical.example, cause) : [],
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
