/** The way to a profile: straight from the file if it carries one, and otherwise by judging it. */
import { existsSync } from "node:fs";
import { withHidden } from "../profile/hiding.ts";
import type { Profile } from "../profile/profile.ts";
import { checkFilter, isFiltering, NO_FILTER, type SampleFilter } from "../profile/sample-filter.ts";
import { storedProfileIn } from "../profile/stored.ts";
import { filterProfile, sampleCountOf, selectSample } from "../profile/subset.ts";
import { parseTimeRange, requiredTimeAxis, selectTime, timedEvents } from "../profile/time.ts";
import { type OpenOptions, type OpenRecording, openRecording } from "./open.ts";
import type { Detail } from "./write/detail.ts";

/** Gives the input's profile in at least this detail. */
export type ProfileSource = (detail: Detail) => Promise<Profile>;

export function loadProfile(file: string, options: OpenOptions, detail: Detail): Promise<Profile> {
  return withProfiles(file, options, (source) => source(detail));
}

/** For a second question that depends on the first's answer. The profiles outlive the call. */
export async function withProfiles<T>(
  file: string,
  options: OpenOptions,
  use: (source: ProfileSource, opened: OpenRecording) => Promise<T>,
): Promise<T> {
  const opened = await openRecording(file, options);
  try {
    const stored = opened.input.kind === "perf.data" ? storedProfileIn(opened.input.file, file) : undefined;
    const source = stored ? storedSource(stored, opened, options) : judgingSource(opened, options);
    return await use((detail) => shownPart(source, detail, opened), opened);
  } finally {
    opened.close();
  }
}

async function shownPart(source: ProfileSource, detail: Detail, { warn }: OpenRecording): Promise<Profile> {
  const inline = detail.names !== "functions";
  const profile = await source(detail.hideRuntime && !inline ? { ...detail, names: "inlined" } : detail);
  return withHidden(profile, detail, inline, warn);
}

/**
 * Filters apply while the input is read, so that the binaries of other programs are never opened. But times count from
 * the first sample of all, so where they matter the filters wait until the input is judged.
 */
function judgingSource(opened: OpenRecording, options: OpenOptions): ProfileSource {
  let analysis: import("./analyze.ts").Analysis | undefined;
  const judge = async (detail: Detail, filter: SampleFilter): Promise<Profile> => {
    const [{ analyzeOpened }, { writeProfile }] = await Promise.all([
      import("./analyze.ts"),
      import("./write/profile.ts"),
    ]);
    analysis ??= await analyzeOpened(opened, { ...options, ...filter, keepSamples: detail.samples !== "none" });
    return writeProfile(analysis, detail);
  };
  return async (detail) => {
    if (options.time === undefined && !detail.timeAxis) return judge(detail, {});
    const whole = await judge({ ...detail, samples: "each", onlySample: undefined }, NO_FILTER);
    return withOnly(detail.onlySample, narrowed(whole, opened, options));
  };
}

function narrowed(whole: Profile, { name, warn }: OpenRecording, options: OpenOptions): Profile {
  let profile = whole;
  if (options.time !== undefined) {
    profile = selectTime(whole, parseTimeRange(options.time)(requiredTimeAxis(whole).length));
    for (const event of whole.events.filter((_, index) => !timedEvents(whole)[index]))
      warn(`${name} does not say when the samples of ${event.name} were taken, so they are left out`);
  }
  if (isFiltering(options)) profile = filterProfile(profile, options);
  if (profile !== whole) {
    const kept = { samples: sampleCountOf(profile), filteredOut: profile.recording.filteredOut };
    checkFilter(options, whole.events, kept, name, warn);
  }
  return profile;
}

function withOnly(sample: number | undefined, profile: Profile): Profile {
  return sample === undefined ? profile : selectSample(profile, sample);
}

function storedSource(stored: Profile, opened: OpenRecording, options: OpenOptions): ProfileSource {
  const filtered = narrowed(stored, opened, options);
  return async ({ onlySample, instructions = false }) => {
    const profile = withOnly(onlySample, filtered);
    const names = mayFindMoreNames(profile, options);
    if (!names && !instructions) return profile;
    const { withBinaries } = await import("./write/with-binaries.ts");
    return withBinaries(profile, opened, options, { names, instructions });
  };
}

/** Looking costs more than the rest of a question, so it takes an option, or a debug package that was installed since. */
function mayFindMoreNames(
  profile: Profile,
  { symfs, debugDirs, archives, kallsyms, vmlinux, buildIdDir }: OpenOptions,
): boolean {
  if (symfs ?? debugDirs ?? archives ?? kallsyms ?? vmlinux ?? buildIdDir) return true;
  return profile.modules.some(
    ({ buildId, summary }) =>
      buildId !== undefined &&
      /^(none|exported only)$/.test(summary?.symbols ?? "") &&
      (process.env.DEBUGINFOD_URLS ||
        existsSync(`/usr/lib/debug/.build-id/${buildId.slice(0, 2)}/${buildId.slice(2)}.debug`)),
  );
}
