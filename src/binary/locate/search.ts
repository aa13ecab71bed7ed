import { FileSource, isFileProblem } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { ElfFile } from "../formats/elf.ts";

/** A file that `record` holds open, by the name that it had. */
export interface HeldFile {
  name: string;
  path: string;
}

export interface LocateOptions {
  symfs?: string;
  buildIdDir?: string;
  debugDirs?: string[];
  /** They are searched as the files under `debugDirs` are, and may grow in number. */
  heldFiles?: () => HeldFile[];
  kallsyms?: string;
  vmlinux?: string;
  /** Unpacked archives, in perf's cache layout. */
  archiveDirs?: string[];
  /** When the recording was last written, in milliseconds. It tells a file that was replaced from a container's. */
  recordedAt?: number;
  /** When its file was made. */
  createdAt?: number;
}

export interface Attempt {
  path: string;
  outcome: "used" | "absent" | "mismatch" | "unreadable";
  reason: string;
}

export interface Located {
  elf?: ElfFile;
  path?: string;
  attempts: Attempt[];
}

export type CandidateResult = Omit<Attempt, "path">;
export type CandidateTest<T> = (candidate: T, file: FileSource) => CandidateResult;

export const used = (reason: string): CandidateResult => ({ outcome: "used", reason });
export const absent = (reason: string): CandidateResult => ({ outcome: "absent", reason });
export const mismatch = (reason: string): CandidateResult => ({ outcome: "mismatch", reason });
export const unreadable = (reason: string): CandidateResult => ({ outcome: "unreadable", reason });

/** Old recordings pad short ids with zeros to 20 bytes, and every recording cuts longer ones there. */
export function comparableBuildId(id: string): string {
  return id.slice(0, 40).padEnd(40, "0");
}

export function sameBuildId(one: string | undefined, other: string): boolean {
  return one !== undefined && comparableBuildId(one) === comparableBuildId(other);
}

export function judgeBuildId(elf: ElfFile, wanted: string): CandidateResult {
  if (sameBuildId(elf.buildId(), wanted)) return used("its build id matches");
  return mismatch(`its build id is ${elf.buildId() ?? "missing"}, not ${wanted}`);
}

/** The files that searches have accepted. They stay open until the owner closes them all. */
export class OpenFiles {
  private readonly files: FileSource[] = [];
  private readonly elves = new Map<string, ElfFile>();

  /** A file under several paths, as a library shared by containers is, is held open and parsed only once. */
  keep<T>(file: FileSource, value: T): T {
    const identity = `${file.device}:${file.inode}:${file.size}:${file.changedAt}`;
    const known = value instanceof ElfFile ? remember(this.elves, identity, () => value) : value;
    if (known === value) this.files.push(file);
    else file.close();
    return known as T;
  }

  close(): void {
    for (const file of this.files.splice(0)) file.close();
  }
}

/** Tries paths until one is accepted, and keeps the reason for each refusal. */
export class Search<T> {
  readonly attempts: Attempt[] = [];
  found?: { value: T; file: FileSource };

  constructor(
    private readonly opened: OpenFiles,
    private readonly parse: (file: FileSource) => T,
  ) {}

  /** `paths` is not called once something is found, so it may be costly. */
  try(paths: () => Iterable<string>, judge: CandidateTest<T>): this {
    if (this.found) return this;
    for (const path of paths()) {
      if (!this.attempts.some((attempt) => attempt.path === path))
        this.attempts.push({ path, ...this.one(path, judge) });
      if (this.found) break;
    }
    return this;
  }

  private one(path: string, judge: CandidateTest<T>): CandidateResult {
    let file: FileSource | undefined;
    try {
      file = new FileSource(path);
      if (file.size === 0 && /\/(debuginfo|executable)$/.test(path)) return absent("no debuginfod server has it");
      const value = this.parse(file);
      const judgement = judge(value, file);
      if (judgement.outcome === "used") this.found = { value: this.opened.keep(file, value), file };
      return judgement;
    } catch (error) {
      if (!isFileProblem(error)) throw error;
      if (error.code === "ENOENT" || error.code === "ENOTDIR") return absent("no such file");
      return unreadable(error.message.replace(/^E[A-Z]+: ([^,]*),.*/s, "$1"));
    } finally {
      if (!this.found) file?.close();
    }
  }
}

export class ElfSearch extends Search<ElfFile> {
  constructor(opened: OpenFiles) {
    super(opened, (file) => new ElfFile(file));
  }

  result(): Located {
    return { elf: this.found?.value, path: this.found?.file.path, attempts: this.attempts };
  }
}
