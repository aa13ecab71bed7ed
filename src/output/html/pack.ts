import type { Cure, Diagnosis, Finding } from "../../profile/diagnosis.ts";
import { encodeProfile } from "../../profile/encoding.ts";
import type { Profile } from "../../profile/profile.ts";
import { originOf, timeAxisOf } from "../../profile/time.ts";
import { curesFor, stackKindOf } from "../../query/check.ts";
import { STACK_KINDS } from "../../query/check-report.ts";
import { eventsFor, sampledEvents } from "../../query/weights.ts";
import { grouped } from "../../util/text.ts";
import type { PageData, PageFinding, PageSettings } from "./data.ts";
import { sharedPart } from "./shared-part.ts";

export interface PageOptions extends PageSettings {
  /** Those that the profile was read with, for the commands in the cures. */
  readerFlags?: readonly string[];
  /** Let the cures show the recorded command, which may hold secrets. */
  withArguments?: boolean;
}

/** The profile needs its diagnosis, its evidence and each sample. */
export function packPage(profile: Profile, options: PageOptions): { data: PageData; profile: Uint8Array[] } {
  const { opensOn, weight, hideRuntime, code, readerFlags = [], withArguments } = options;
  // This refuses a weight that the profile lacks.
  if (weight) eventsFor(profile, weight);
  const { findings, findingsByEvent } = profile.diagnosis as Diagnosis;
  const packed = ({ cause, title, severity, suspected, samples, cures }: Finding): PageFinding => ({
    ...{ cause, title, severity, suspected, samples },
    cures: curesFor(profile.file, readerFlags, cures).map((cure) => (withArguments ? cure : withoutArguments(cure))),
  });
  const shared = sharedPart(profile);
  const [axis, ownAxis] = [timeAxisOf(profile), timeAxisOf(shared)];
  return {
    data: {
      ...{ opensOn, weight, hideRuntime, code, file: profile.file, facts: factsOf(profile) },
      findings: findings.map(packed),
      findingsByEvent: findingsByEvent?.map((own) => own.map(packed)),
      timeShift: axis && ownAxis ? originOf(ownAxis) - originOf(axis) : 0,
    },
    profile: encodeProfile(shared, (bytes) => bytes),
  };
}

function withoutArguments(cure: Cure): Cure {
  return cure.command ? { ...cure, command: cure.command.replace(/ -- .*/s, " -- YOUR_COMMAND") } : cure;
}

function factsOf(profile: Profile): string {
  const { format, arch, filteredOut } = profile.recording;
  const kinds = sampledEvents(profile).map((event) => STACK_KINDS[stackKindOf(profile, profile.events[event])]);
  const facts = [
    ...(format === "perf.data" ? new Set(kinds) : [`${format} text`]),
    arch,
    filteredOut > 0 && `${grouped(filteredOut)} filtered out`,
  ];
  return facts.filter(Boolean).join(" · ");
}
