import { statSync } from "node:fs";
import type { WrongBinaries } from "../binary/code/binaries.ts";
import { keptFolders } from "../binary/locate/kept.ts";
import type { LocateOptions } from "../binary/locate/locator.ts";
import { looksLikeArchive, openArchive, unpackArchive } from "../import/archive/unpack.ts";
import { type Capture, namesEvent, type SampleFilter } from "../import/capture/capture.ts";
import { type Input, openInput } from "../import/open.ts";
import { createWorkspace, type WorkspaceOptions } from "../import/workspace.ts";
import type { EventInfo } from "../profile/recording-info.ts";
import { InputError, type Warn } from "../util/errors.ts";
import { counted, printable } from "../util/text.ts";
import { Judge } from "./judge.ts";
import { readerFor } from "./read/index.ts";
import { type Results, resultsOf } from "./results.ts";
import { RuntimeFrames } from "./runtime-frames.ts";
import { rejectWrongBinaries } from "./verify/wrong-binaries.ts";

export interface AnalyzeOptions
  extends Omit<WorkspaceOptions, "archiveDirs" | "recordedAt" | "createdAt" | "knownWrong"> {
  /** Archives to take binaries and debug files from. */
  archives?: string[];
  /** For text that names no binary: the programs that ran. */
  exes?: string[];
  /** Repair also adds tail-called functions. */
  tailCalls?: boolean;
  /** Show none of a runtime's own frames among the program's functions. */
  hideRuntime?: boolean;
  onWarning?: Warn;
  onProgress?: (bytesDone: number, bytesTotal: number | undefined) => void;
}

/** Results whose files are still open. */
export interface Analysis extends Results {
  /** Releases files and temporary space. Names and samples cannot be read afterwards. */
  close(): void;
}

/** An analysis with its input, which stays open for a second reading until the analysis is closed. */
export interface OpenAnalysis {
  analysis: Analysis;
  input: Input;
}

/** Reads a recording, text or an archive that holds one. `-` is standard input. The caller closes the result. */
export async function analyze(file: string, options: AnalyzeOptions = {}): Promise<Analysis> {
  return (await analyzeWithInput(file, options)).analysis;
}

export async function analyzeWithInput(file: string, options: AnalyzeOptions): Promise<OpenAnalysis> {
  const warn = withoutRepeats(options.onWarning);
  const name = file === "-" ? "standard input" : printable(file);
  const cleanUps: (() => void)[] = [];
  const close = (): void => {
    for (const cleanUp of cleanUps.splice(0).reverse()) cleanUp();
  };
  try {
    const { input, places } = await openWithArchives(file, name, options.archives ?? [], cleanUps, warn);
    places.archiveDirs?.push(...keptFolders(file, options.buildIdDir));
    const read = async (from: Input, knownWrong?: WrongBinaries) => {
      const workspace = createWorkspace(from.info, { ...options, ...places, knownWrong }, warn);
      const { capture, locator, sites } = workspace;
      cleanUps.push(
        () => locator.close(),
        () => capture.close(),
      );
      const progress = options.onProgress ?? ((): void => {});
      const annotator = await readerFor(from).read(from, workspace, { name, warn, progress, exes: options.exes ?? [] });
      return { workspace, annotator, wrong: rejectWrongBinaries(capture, sites) };
    };
    const first = await read(input);
    // Only its frames give a wrong binary away, and by then its tables have unwound stacks. Those are not kept.
    const mustReread = first.wrong.size > 0 && input.kind === "perf.data" && input.info.events.some(hasStackCopies);
    const { workspace, annotator } = mustReread ? await read(input.rewound(), first.wrong) : first;
    reportOmissions(workspace.capture, name, options, warn);
    const judge = new Judge(workspace, annotator, options.tailCalls ?? false);
    const analysis = { ...resultsOf(file, workspace, judge), close };
    const { capture, sites, names } = analysis;
    if (options.hideRuntime) names.runtimeFrames = new RuntimeFrames(capture, sites, (frame) => names.label(frame));
    return { analysis, input };
  } catch (error) {
    close();
    throw error;
  }
}

const hasStackCopies = ({ dumpSize }: EventInfo): boolean => dumpSize > 0;

/** Two threads can come upon the same trouble. */
function withoutRepeats(warn: Warn | undefined): Warn {
  const given = new Set<string>();
  return (message) => {
    if (!given.has(message)) warn?.(message);
    given.add(message);
  };
}

async function openWithArchives(
  file: string,
  name: string,
  archives: string[],
  cleanUps: (() => void)[],
  warn: Warn,
): Promise<{ input: Input; places: LocateOptions }> {
  const open = async (path: string): Promise<Input> => {
    const input = await openInput(path, warn);
    cleanUps.push(() => input.close());
    return input;
  };
  const archiveDirs: string[] = [];
  for (const path of archives) {
    const archive = await openArchive(path, warn);
    cleanUps.push(archive.remove);
    archiveDirs.push(archive.folder);
  }
  const input = await open(file);
  if (input.kind === "perf.data" || !looksLikeArchive(input.head)) {
    const stats = file === "-" ? undefined : statSync(file);
    const dates = stats && !stats.isFIFO() && { recordedAt: stats.mtimeMs, createdAt: stats.birthtimeMs };
    return { input, places: { archiveDirs, ...dates } };
  }
  const archive = await unpackArchive(input, name, warn);
  cleanUps.push(archive.remove);
  if (!archive.recording) throw new InputError(`${name} is an archive with no recording in it: pass it with --archive`);
  return { input: await open(archive.recording), places: { archiveDirs: [archive.folder, ...archiveDirs] } };
}

function reportOmissions(
  { info, samples, filteredOut }: Capture,
  name: string,
  { events }: SampleFilter,
  warn: Warn,
): void {
  const absent = events?.find((given) => !info.events.some((event) => namesEvent(given, event.name)));
  if (absent !== undefined) {
    const present = info.events.map((event) => event.name).join(", ");
    throw new InputError(printable(`${name} has no event called ${absent}; it has ${present}`));
  }
  if (samples === 0 && filteredOut > 0)
    warn(`${name}: the filters match none of its ${counted(filteredOut, "sample")}`);
  for (const [type, count] of info.skippedRecords)
    warn(`${name}: skipped ${counted(count, "record")} of unknown type ${type}`);
}
