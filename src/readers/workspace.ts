import { Binaries, type WrongBinaries } from "../code/binaries.ts";
import { Sites } from "../code/sites.ts";
import type { RecordingInfo } from "../input/records.ts";
import { type LocateOptions, Locator } from "../locate/locator.ts";
import { kernelEntries } from "../profile/kernel-entries.ts";
import { Profile, type SampleFilter } from "../profile/profile.ts";
import { Symbolizer } from "../symbolize/symbolizer.ts";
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
  /** From an earlier reading of the same input. */
  knownWrong?: WrongBinaries;
  /** Keep a row for every sample in `Profile.log`. */
  keepSamples?: boolean;
}

export function createWorkspace(info: RecordingInfo, options: WorkspaceOptions, warn: Warn): Workspace {
  const profile = new Profile(info, options, options.keepSamples ?? false);
  const locator = new Locator(info, options, warn);
  locator.recordedHost.kernelEntries = () => kernelEntries(profile);
  const binaries = new Binaries(locator, options.knownWrong);
  const symbolizer = new Symbolizer(binaries, warn);
  return { profile, locator, symbolizer, sites: new Sites(profile.frames, binaries, options.minAddress) };
}
