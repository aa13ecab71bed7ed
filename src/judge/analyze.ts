import type { WrongBinaries } from "../binary/code/binaries.ts";
import type { Input } from "../import/open.ts";
import { createWorkspace } from "../import/workspace.ts";
import type { EventInfo } from "../profile/recording-info.ts";
import { checkFilter } from "../profile/sample-filter.ts";
import { counted } from "../util/text.ts";
import { Judge } from "./judge.ts";
import { type OpenOptions, type OpenRecording, openRecording } from "./open.ts";
import { readerFor } from "./read/index.ts";
import { type Results, resultsOf } from "./results.ts";
import { rejectWrongBinaries } from "./verify/wrong-binaries.ts";

export interface AnalyzeOptions extends OpenOptions {
  /** Keep a row for every sample, which any profile with stacks needs. */
  keepSamples?: boolean;
}

/** Results whose files are still open. */
export interface Analysis extends Results {
  /** It stays open for a second reading. */
  readonly input: Input;
  /** Releases files and temporary space. Names and samples cannot be read afterwards. */
  close(): void;
}

/** Reads and judges a recording, text or an archive that holds one. The caller closes the result. */
export async function analyze(file: string, options: AnalyzeOptions = {}): Promise<Analysis> {
  const opened = await openRecording(file, options);
  try {
    return await analyzeOpened(opened, options);
  } catch (error) {
    opened.close();
    throw error;
  }
}

/** Closing `opened` closes the result too. */
export async function analyzeOpened(opened: OpenRecording, options: AnalyzeOptions): Promise<Analysis> {
  const { file, name, input, places, warn, close } = opened;
  const context = { name, warn, progress: options.onProgress ?? ((): void => {}), exes: options.exes ?? [] };
  const read = async (from: Input, knownWrong?: WrongBinaries) => {
    const workspace = createWorkspace(from.info, { ...options, ...places, knownWrong }, warn);
    const { capture, locator, sites } = workspace;
    opened.onClose(() => locator.close());
    opened.onClose(() => capture.close());
    const annotator = await readerFor(from).read(from, workspace, context);
    return { workspace, annotator, wrong: rejectWrongBinaries(capture, sites) };
  };
  const first = await read(input);
  // Only its frames give a wrong binary away, and by then its tables have unwound stacks. Those are not kept.
  const mustReread = first.wrong.size > 0 && input.kind === "perf.data" && input.info.events.some(hasStackCopies);
  const { workspace, annotator } = mustReread ? await read(input.rewound(), first.wrong) : first;
  const { info, samples, filteredOut } = workspace.capture;
  checkFilter(options, info.events, { samples, filteredOut }, name, warn);
  for (const [type, count] of info.skippedRecords)
    warn(`${name}: skipped ${counted(count, "record")} of unknown type ${type}`);
  return { ...resultsOf(file, workspace, new Judge(workspace, annotator)), input, close };
}

const hasStackCopies = ({ dumpSize }: EventInfo): boolean => dumpSize > 0;
