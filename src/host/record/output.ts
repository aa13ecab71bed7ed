/** Guards the file that perf writes. perf moves whatever has that name to NAME.old before it knows if it can record. */
import { renameSync, type Stats, statfsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { bufferOf } from "../../binary/cursor.ts";
import { type FileSource, unlessFileProblem, withFile } from "../../input/files.ts";
import { InputError } from "../../util/errors.ts";

const MAGIC = "PERFILE2";
const [HEADER_BYTES, DATA_SECTION_AT, FEATURES_AT, SECTION_BYTES] = [104, 40, 72, 16];
const NEARLY_FULL_BYTES = 1 << 20;

const statOf = (path: string): Stats | undefined => unlessFileProblem(() => statSync(path));

/** With `--threads`, a recording is a folder. */
function withHeaderFile<T>(path: string, use: (file: FileSource) => T): T | undefined {
  return unlessFileProblem(() => withFile(statOf(path)?.isDirectory() ? join(path, "data") : path, use));
}

function startsWith(path: string, ...magics: string[]): boolean {
  const head = withHeaderFile(path, (file) => bufferOf(file.read(0, MAGIC.length)).toString("latin1"));
  return magics.some((magic) => head?.startsWith(magic));
}

/** Refuses a name under which perf would move or destroy a program, or a file that the command is given. */
export function refuseHarmfulOutput(output: string, command: readonly string[]): void {
  const existing = statOf(output);
  if (!existing) return;
  const named = command.flatMap((word) => statOf(word.replace(/^--?[\w-]+=/, "")) ?? []);
  for (const path of [output, `${output}.old`]) {
    const stats = statOf(path);
    const isNamed = named.some(({ dev, ino }) => dev === stats?.dev && ino === stats.ino);
    if (!stats || (startsWith(path, MAGIC) && !isNamed)) continue;
    const what = isNamed
      ? "part of the command"
      : !stats.isFile()
        ? "not a file"
        : startsWith(path, "\x7fELF", "#!") && "a program";
    if (what) throw new InputError(`${path} is ${what}, and perf would replace it: choose another name with -o`);
  }
}

/** perf fills in the size of the data, and then the sections after it, only as it ends. */
function isComplete(file: FileSource): boolean {
  const header = bufferOf(file.read(0, HEADER_BYTES));
  const endOf = (bytes: Buffer, at: number): number =>
    Number(bytes.readBigUInt64LE(at) + bytes.readBigUInt64LE(at + 8));
  const features = [...header.subarray(FEATURES_AT)].flatMap((byte) => byte.toString(2).match(/1/g) ?? []).length;
  if (header.readBigUInt64LE(DATA_SECTION_AT + 8) === 0n || features === 0) return false;
  const table = bufferOf(file.read(endOf(header, DATA_SECTION_AT), features * SECTION_BYTES));
  const end = endOf(table, (features - 1) * SECTION_BYTES);
  return end > 0 && end <= file.size;
}

export class Output {
  private readonly earlier: Stats | undefined;

  /** Make it before perf starts. */
  constructor(private readonly path: string) {
    this.earlier = statOf(path);
  }

  get isWritten(): boolean {
    const [now, before] = [statOf(this.path), this.earlier];
    return !!now?.size && (now.ino !== before?.ino || now.mtimeMs !== before.mtimeMs || now.isDirectory());
  }

  /** Puts back the file that perf moved aside. */
  restore(): void {
    const old = `${this.path}.old`;
    if (this.earlier && statOf(old)?.ino === this.earlier.ino) renameSync(old, this.path);
  }

  /** perf's exit status cannot tell: it is also the command's. */
  requireComplete(): void {
    const { path } = this;
    const disk = unlessFileProblem(() => statfsSync(dirname(path)));
    const why = disk && disk.bavail * disk.bsize < NEARLY_FULL_BYTES ? ": the disk is full" : "";
    if (!this.isWritten) {
      this.restore();
      throw new InputError(`perf wrote no recording to ${path}${why}`);
    }
    if (!withHeaderFile(path, isComplete)) {
      throw new InputError(`perf did not finish ${path}${why}. \`stackproof check\` reads the samples that it holds`);
    }
  }
}
