import { Binaries } from "../code/binaries.ts";
import { Sites } from "../code/sites.ts";
import type { Input } from "../input/open.ts";
import type { RecordingInfo } from "../input/records.ts";
import { type LocateOptions, Locator } from "../locate/locator.ts";
import { ProfileBuilder } from "../profile/builder.ts";
import { Profile, type SampleFilter } from "../profile/profile.ts";
import { Symbolizer } from "../symbolize/symbolizer.ts";
import { Unwinder } from "../unwind/unwinder.ts";
import type { Warn } from "../util/errors.ts";

/** What every reader of input works with. */
export interface Workspace {
  profile: Profile;
  locator: Locator;
  symbolizer: Symbolizer;
  sites: Sites;
}

export interface WorkspaceOptions extends SampleFilter, LocateOptions {
  /** `vm.mmap_min_addr` on the machine that recorded. */
  minAddress?: number;
  /** Keep a row for every sample in `Profile.log`. */
  keepSamples?: boolean;
}

export function createWorkspace(input: Input, options: WorkspaceOptions, warn: Warn): Workspace {
  const info: RecordingInfo =
    input.kind === "perf.data"
      ? input.info
      : { format: "text", events: [], buildIds: [], lostSamples: 0, skippedRecords: new Map() };
  const profile = new Profile(info, options, options.keepSamples ?? false);
  const locator = new Locator(info, options, warn);
  const binaries = new Binaries(locator);
  const symbolizer = new Symbolizer(binaries, warn);
  return { profile, locator, symbolizer, sites: new Sites(profile.frames, binaries, options.minAddress) };
}

export function builderFor({ profile, locator, symbolizer, sites }: Workspace): ProfileBuilder {
  const unwinder = new Unwinder(profile, sites);
  return new ProfileBuilder(profile, {
    unwind: (sample, process, into, row) => unwinder.unwind(sample, process, into, row),
    linkedCaller: (sample, process, leaf) => unwinder.linkedCaller(sample, process, leaf),
    noteMapping: (record) => locator.noteMapping(record),
    addKernelSymbol: (start, size, name) => symbolizer.addKernelSymbol(start, size, name),
    hasJitDump: (pid) => locator.hasJitDump(pid),
    jitEpoch: (module, address, timeNs) => locator.jitEpoch(module, address, timeNs),
  });
}
