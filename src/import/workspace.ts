import { Binaries, type WrongBinaries } from "../binary/code/binaries.ts";
import { Sites } from "../binary/code/sites.ts";
import { type LocateOptions, Locator } from "../binary/locate/locator.ts";
import { Symbolizer } from "../binary/symbolize/symbolizer.ts";
import type { RecordingInfo } from "../profile/recording-info.ts";
import type { SampleFilter } from "../profile/sample-filter.ts";
import type { Warn } from "../util/errors.ts";
import { Capture } from "./capture/capture.ts";
import { kernelEntries } from "./capture/kernel-entries.ts";

/** What every reader of input works with. */
export interface Workspace {
  capture: Capture;
  locator: Locator;
  symbolizer: Symbolizer;
  sites: Sites;
}

export interface WorkspaceOptions extends SampleFilter, LocateOptions {
  /** `vm.mmap_min_addr` on the machine that recorded. */
  minAddress?: number;
  /** From an earlier reading of the same input. */
  knownWrong?: WrongBinaries;
  /** Keep a row for every sample in `Capture.log`. */
  keepSamples?: boolean;
}

export function createWorkspace(info: RecordingInfo, options: WorkspaceOptions, warn: Warn): Workspace {
  const capture = new Capture(info, options, options.keepSamples ?? false);
  const locator = new Locator(info, options, warn);
  locator.recordedHost.kernelEntries = () => kernelEntries(capture);
  const binaries = new Binaries(locator, options.knownWrong);
  const symbolizer = new Symbolizer(binaries, warn);
  return { capture, locator, symbolizer, sites: new Sites(capture.frames, binaries, options.minAddress) };
}
