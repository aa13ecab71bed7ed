/**
 * Guards a file that perf writes itself, under options that rule out a pipe. perf moves whatever has that name to
 * NAME.old before it knows if it can record.
 */
import { closeSync, openSync, renameSync, type Stats, statfsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Feature } from "../../import/perf-data/format.ts";
import { analyze } from "../../judge/analyze.ts";
import { writeProfile } from "../../judge/write/profile.ts";
import { writeFully } from "../../util/atomic-file.ts";
import { bufferOf } from "../../util/cursor.ts";
import { InputError } from "../../util/errors.ts";
import { type FileSource, namesIn, unlessFileProblem, withFile } from "../../util/files.ts";
import { runPerf } from "../process.ts";
import { perfCommand } from "./perf-job.ts";
import { type Moments, NothingRecorded, type ReadingOptions, type Recorded, type Recording } from "./recording.ts";

const [HEADER_BYTES, DATA_SECTION_AT, FEATURES_AT, SECTION_BYTES] = [104, 40, 72, 16];
const FEATURE_BITS = 256;
const NEARLY_FULL_BYTES = 1 << 20;

const statOf = (path: string): Stats | undefined => unlessFileProblem(() => statSync(path));

/** With `--threads`, a recording is a folder. */
function withHeaderFile<T>(path: string, use: (file: FileSource) => T): T | undefined {
  return unlessFileProblem(() => withFile(statOf(path)?.isDirectory() ? join(path, "data") : path, use));
}

/** Where the table after the data has a feature's entry; for `FEATURE_BITS`, where the table ends. */
function entryOf(header: Buffer, feature: number): number {
  const before = Array.from({ length: feature }, (_, bit) => (header[FEATURES_AT + (bit >> 3)] >> (bit & 7)) & 1);
  return endOfSection(header, DATA_SECTION_AT) + SECTION_BYTES * before.filter(Boolean).length;
}

function endOfSection(bytes: Buffer, at = 0): number {
  return Number(bytes.readBigUInt64LE(at) + bytes.readBigUInt64LE(at + 8));
}

/** perf fills in the size of the data, and then the sections after it, only as it ends. */
function isComplete(file: FileSource): boolean {
  const header = bufferOf(file.read(0, HEADER_BYTES));
  const [first, end] = [entryOf(header, 0), entryOf(header, FEATURE_BITS)];
  if (header.readBigUInt64LE(DATA_SECTION_AT + 8) === 0n || end === first) return false;
  const last = endOfSection(bufferOf(file.read(end - SECTION_BYTES, SECTION_BYTES)));
  return last > 0 && last <= file.size;
}

/** perf 7.2 stores only its own path. The whole command line is added at the end, and the table made to point there. */
function completeCommandLine(file: FileSource, words: readonly string[]): void {
  const header = bufferOf(file.read(0, HEADER_BYTES));
  const at = entryOf(header, Feature.CommandLine);
  if (at === entryOf(header, Feature.CommandLine + 1)) return;
  const entry = bufferOf(file.read(at, SECTION_BYTES));
  if (bufferOf(file.read(Number(entry.readBigUInt64LE()), 4)).readUInt32LE() > 1) return;
  const counted = (count: number): Uint8Array => new Uint8Array(Uint32Array.of(count).buffer);
  const strings = words.map((word) => Buffer.from(`${word}\0`)).flatMap((bytes) => [counted(bytes.length), bytes]);
  const section = Buffer.concat([counted(words.length), ...strings]);
  const descriptor = openSync(file.path, "r+");
  try {
    writeFully(descriptor, section, file.size);
    writeFully(descriptor, new Uint8Array(BigUint64Array.of(BigInt(file.size), BigInt(section.length)).buffer), at);
  } finally {
    closeSync(descriptor);
  }
}

class PerfFile {
  private readonly earlier: Stats | undefined;

  /** Make it before perf starts. */
  constructor(public path: string) {
    this.earlier = statOf(path);
  }

  /** With some options perf adds the time to the name, and may write several files. This turns to the last. */
  followDatedName(since: number): void {
    const [folder, stem] = [dirname(this.path), basename(this.path)];
    const dated = namesIn(folder).filter((name) => name.startsWith(stem) && /^\.\d{16}$/.test(name.slice(stem.length)));
    const last = dated.map((name) => join(folder, name)).findLast((path) => (statOf(path)?.mtimeMs ?? 0) >= since);
    if (last && !this.isWritten) this.path = last;
  }

  private get isWritten(): boolean {
    const [now, before] = [statOf(this.path), this.earlier];
    return !!now?.size && (now.ino !== before?.ino || now.mtimeMs !== before.mtimeMs || now.isDirectory());
  }

  /** Puts back the file that perf moved aside. */
  private restore(): void {
    const old = `${this.path}.old`;
    if (this.earlier && statOf(old)?.ino === this.earlier.ino) renameSync(old, this.path);
  }

  /** Cures are made from the command line that the file holds. */
  noteCommand(words: readonly string[]): void {
    withHeaderFile(this.path, (file) => completeCommandLine(file, words));
  }

  /** perf's exit status cannot tell: it is also the command's. */
  requireComplete(): void {
    const { path } = this;
    const disk = unlessFileProblem(() => statfsSync(dirname(path)));
    const why = disk && disk.bavail * disk.bsize < NEARLY_FULL_BYTES ? ": the disk is full" : "";
    if (!this.isWritten) {
      this.restore();
      throw new NothingRecorded(`perf wrote no recording to ${path}${why}`);
    }
    if (!withHeaderFile(path, isComplete)) {
      throw new InputError(`perf did not finish ${path}${why}. \`stackproof check\` reads the samples that it holds`);
    }
  }
}

export async function recordToPerfsFile(
  { file, plan, descriptors }: Recording,
  options: ReadingOptions,
  moments: Moments,
): Promise<Recorded> {
  const output = new PerfFile(file);
  const [since, startedAt] = [Date.now(), process.hrtime.bigint()];
  const exit = await runPerf(perfCommand(plan.with({ output: file })), [...descriptors], moments.started);
  const ending = { ...exit, wallNs: Number(process.hrtime.bigint() - startedAt), thinnedSamples: 0 };
  output.followDatedName(since);
  output.requireComplete();
  output.noteCommand(plan.with({ keepsFiles: true }).command());
  await moments.stopped();
  const results = await analyze(output.path, options);
  const profile = writeProfile(results, { names: "functions", samples: "summed", diagnosis: true });
  return { results, profile, ending, close: results.close };
}
