import type { Diagnosis } from "../../profile/diagnosis.ts";
import { hasFlag, judgedFramesOf } from "../../profile/frames.ts";
import { FrameFlag, type Profile } from "../../profile/profile.ts";
import { withParts } from "../../profile/tables.ts";
import { instructionAt } from "../diagnose/evidence.ts";
import type { OpenOptions, OpenRecording } from "../open.ts";
import { reopenBinaries } from "../reopen.ts";
import { ProfileNames } from "./names.ts";

/** With this few traces, it pays to find out which frames they use. */
const FEW_TRACES = 100;

/** Adds to a stored profile what the binaries at hand can: names for frames that had none, and call instructions. */
export function withBinaries(
  profile: Profile,
  opened: OpenRecording,
  options: OpenOptions,
  wanted: { names: boolean; instructions: boolean },
): Profile {
  const binaries = reopenBinaries(profile, opened, options);
  const { frames, modules } = profile;
  const names = new ProfileNames(profile);
  const [location, flags, distance, instruction] = [
    frames.location.slice(),
    frames.flags.slice(),
    frames.distance.slice(),
    frames.instruction.slice(),
  ];
  const renamed = new Set<string>();
  for (const frame of usedFrames(profile)) {
    const found = binaries.frameOf(frame);
    if (found === undefined) continue;
    if (wanted.instructions && hasFlag(profile, frame, "Return"))
      instruction[frame] = names.textId(instructionAt(binaries, found));
    const symbol = wanted.names && hasFlag(profile, frame, "Unnamed") ? binaries.names.symbol(found) : undefined;
    if (!symbol?.named) continue;
    const home = { module: frames.module[frame], path: modules[frames.module[frame]].path };
    location[frame] = names.locate(found, home, binaries.names, "lines");
    flags[frame] &= ~FrameFlag.Unnamed;
    distance[frame] = symbol.distance;
    renamed.add(home.path);
  }
  const tables = names.tables();
  return withParts(profile, {
    frames: () =>
      withParts(frames, {
        location: () => location,
        flags: () => flags,
        distance: () => distance,
        instruction: () => instruction,
      }),
    locations: () => tables.locations,
    functions: () => tables.functions,
    texts: () => tables.texts,
    diagnosis: () =>
      profile.diagnosis && renamed.size > 0 ? withNamesFor(renamed, profile.diagnosis) : profile.diagnosis,
  });
}

function usedFrames(profile: Profile): Iterable<number> {
  const { traces, judgedFrames, frames } = profile;
  if (traces.length > FEW_TRACES) return frames.module.keys();
  const stacks = [...traces.recordedStack, ...traces.repairedStack];
  return new Set(stacks.flatMap((stack) => judgedFramesOf(profile, stack).map((judged) => judgedFrames.frame[judged])));
}

/** A finding about missing names goes once the module that it blames most has them. */
function withNamesFor(paths: Set<string>, diagnosis: Diagnosis): Diagnosis {
  const remaining = (findings: Diagnosis["findings"]): Diagnosis["findings"] =>
    findings.filter(({ cause, culprits }) => !(/^no-(kernel-)?symbols$/.test(cause) && paths.has(culprits[0]?.module)));
  return {
    ...diagnosis,
    findings: remaining(diagnosis.findings),
    findingsByEvent: diagnosis.findingsByEvent?.map(remaining),
    asRepaired: diagnosis.asRepaired && withNamesFor(paths, diagnosis.asRepaired),
    isOutdated: true,
  };
}
