/** The files that `record` writes. An earlier recording is replaced only by a finished one, and then kept as NAME.old. */
import {
  closeSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
} from "node:fs";
import { MAGIC } from "../../import/perf-data/format.ts";
import { type OutputFile, OWNER_ONLY, writeFully } from "../../util/atomic-file.ts";
import { bufferOf } from "../../util/cursor.ts";
import { DataFile, explained } from "../../util/data-file.ts";
import { InputError } from "../../util/errors.ts";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { printable } from "../../util/text.ts";

const statOf = (path: string): Stats | undefined => unlessFileProblem(() => statSync(path));

/** With perf's `--threads`, a recording is a folder. */
function startsWith(path: string, ...magics: string[]): boolean {
  const head = unlessFileProblem(() =>
    withFile(statOf(path)?.isDirectory() ? `${path}/data` : path, (file) => file.read(0, MAGIC.length)),
  );
  return magics.some((magic) => head && bufferOf(head).toString("latin1").startsWith(magic));
}

/** Refuses a name under which a program, or a file that the command is given, would be moved or destroyed. */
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
    if (what)
      throw new InputError(`${path} is ${what}, and the recording would replace it: choose another name with -o`);
  }
}

export class Output {
  /** Has the output's own name if that was free, so that it is found there should `record` be killed. */
  readonly spoolPath: string;
  readonly spool: DataFile;

  constructor(readonly path: string) {
    try {
      const atOutput = unlessFileProblem(() => openSync(path, "wx+", OWNER_ONLY));
      this.spoolPath = atOutput === undefined ? `${path}.${process.pid}.unfinished` : path;
      this.spool = new DataFile(atOutput ?? openSync(this.spoolPath, "wx+", OWNER_ONLY), 0, printable(path));
    } catch (error) {
      throw explained(error, `write ${printable(path)}`);
    }
  }

  /** No signal interrupts it, since `record` holds them. */
  async finish(fill: (file: OutputFile) => Promise<void>): Promise<void> {
    const { path } = this;
    const partial = `${path}.${process.pid}.tmp`;
    const descriptor = openSync(partial, "wx", OWNER_ONLY);
    try {
      await fill({ descriptor, write: (data, position) => writeFully(descriptor, data, position) });
      fsyncSync(descriptor);
      if (statOf(path)?.size && !this.isSpool(path)) {
        if (statOf(`${path}.old`)?.isDirectory() || statOf(path)?.isDirectory())
          rmSync(`${path}.old`, { recursive: true, force: true });
        renameSync(path, `${path}.old`);
      }
      renameSync(partial, path);
    } finally {
      closeSync(descriptor);
      rmSync(partial, { force: true });
    }
    this.removeSpool();
  }

  /** Another `record` may have taken it for an earlier recording. */
  removeSpool(): void {
    for (const path of [this.spoolPath, `${this.path}.old`]) if (this.isSpool(path)) rmSync(path);
  }

  private isSpool(path: string): boolean {
    const [theirs, ours] = [unlessFileProblem(() => lstatSync(path)), fstatSync(this.spool.descriptor)];
    return theirs?.ino === ours.ino && theirs.dev === ours.dev;
  }
}
