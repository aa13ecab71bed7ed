/** Which stacks are true, what broke the rest, and how to cure it. */

import {
  type Cure,
  type Diagnosis,
  INPUT_PLACEHOLDER,
  MENDED_PLACEHOLDER,
  type Finding as StoredFinding,
} from "../profile/diagnosis.ts";
import { judgedFramesOf } from "../profile/frames.ts";
import { Position, type Profile, type ProfileEvent } from "../profile/profile.ts";
import { percent, shellCommand } from "../util/text.ts";
import { accountForRecording, mayLackKernelTime, notableParts, unsampledTotal } from "./accounting.ts";
import type { EventSummary, Finding, ModuleReport, Report } from "./check-report.ts";
import { recount } from "./recount.ts";

/** The profile must have its diagnosis. `readerFlags` are those that it was read with, for the commands in the cures. */
export function check(profile: Profile, readerFlags: readonly string[] = []): Report {
  const { file, recording, events } = profile;
  const stored = profile.diagnosis as Diagnosis;
  const { samplesByEvent, verdicts, findings, repair } = stored.isOutdated ? recount(profile, stored) : stored;
  const { measured, unsampled, warnings, sampled } = accountForRecording(profile);
  const all = sampled.period + unsampledTotal(unsampled);
  return {
    schemaVersion: 1,
    file,
    format: recording.format,
    arch: recording.arch ?? null,
    samples: samplesByEvent.reduce((sum, samples) => sum + samples, 0),
    events: events.map((event, index) => ({
      name: event.name,
      samples: samplesByEvent[index] ?? 0,
      stacks: stackKindOf(profile, event),
    })),
    verdicts,
    findings: findings.map((finding) => worded(finding, file, readerFlags)),
    repair,
    filteredOut: recording.filteredOut,
    lostSamples: recording.lostSamples,
    measured,
    unsampled: notableParts(unsampled, sampled.period, sampled.samples).map((part) => ({
      ...part,
      share: part.total / all,
    })),
    mayLackKernelTime: mayLackKernelTime(profile),
    warnings,
    skippedRecords: recording.skippedRecords,
  };
}

export function stackKindOf(
  { recording }: Profile,
  { userStacks, kernelStacks }: ProfileEvent,
): EventSummary["stacks"] {
  if (recording.fixed && (userStacks === "fp" || userStacks === "dwarf")) return "fixed";
  return userStacks === "none" && kernelStacks ? "kernel" : userStacks;
}

function worded({ mended, cures, ...finding }: StoredFinding, file: string, readerFlags: readonly string[]): Finding {
  const complete = curesFor(file, readerFlags, cures).map((cure) => withMendedShare(cure, mended, finding.samples));
  const advice = complete.map(({ text, command }) => (command ? `${text}\n  ${command}` : text)).join("\n");
  return { ...finding, advice, cures: complete };
}

/** Their commands name the input, and the flags that it was read with. */
export function curesFor(file: string, readerFlags: readonly string[], cures: readonly Cure[]): Cure[] {
  const input = [...(file === "perf.data" ? [] : [file.replace(/^-(?=.)/, "./-")]), ...readerFlags];
  const words = input.length > 0 ? ` ${shellCommand(input)}` : "";
  return cures.map(({ text, command }) => ({
    text,
    ...(command && { command: command.replace(` ${INPUT_PLACEHOLDER}`, () => words) }),
  }));
}

export function withMendedShare(cure: Cure, mended: number, all: number): Cure {
  return { ...cure, text: cure.text.replace(MENDED_PLACEHOLDER, mended === all ? "all" : percent(mended, all)) };
}

/** Every module that a believed frame lies in, most samples first. The profile must have its evidence. */
export function modulesOf(profile: Profile): ModuleReport[] {
  const { traces, judgedFrames, frames, blames } = profile;
  const counts = profile.modules.map(() => ({ samples: 0, broken: 0, seenIn: -1, brokenIn: -1 }));
  const breaks = blames.map((list) => list.some(({ verdict }) => verdict === "broken"));
  const [{ frame, position, blames: blamesOf }, { module }, { count, recordedStack }] = [judgedFrames, frames, traces];
  for (let trace = 0; trace < traces.length; trace++) {
    for (const judged of judgedFramesOf(profile, recordedStack[trace])) {
      const own = counts[module[frame[judged]]];
      if (own.seenIn < trace && !(position[judged] & Position.Disbelieved)) {
        own.samples += count[trace];
        own.seenIn = trace;
      }
      if (own.brokenIn < trace && breaks[blamesOf[judged]]) {
        own.broken += count[trace];
        own.brokenIn = trace;
      }
    }
  }
  return profile.modules
    .flatMap(({ path, buildId, summary }, index) => {
      const { samples, broken } = counts[index];
      return summary && samples + broken > 0 ? { path, buildId: buildId ?? null, ...summary, samples, broken } : [];
    })
    .sort((a, b) => b.samples - a.samples);
}

/** Nothing is known of a lost sample's stack, so it counts against the share. Filters take their part of those. */
export function trustedShare({ samples, verdicts, lostSamples, filteredOut }: Report): { trusted: number; of: number } {
  const lost = samples > 0 ? (lostSamples * samples) / (samples + filteredOut) : 0;
  return { trusted: verdicts.whole + verdicts.plausible, of: samples + lost };
}
