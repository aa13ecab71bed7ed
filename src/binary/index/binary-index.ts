/** What earlier runs learnt of a file. Only what follows from that file's bytes alone may be kept here. */
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../../util/cache-folder.ts";
import { chunksOf, FileSource, unlessFileProblem } from "../../util/files.ts";
import type { ElfFile } from "../formats/elf.ts";
import { Store } from "./store.ts";

/** A hash of our own code, which the build fills in. Run from source, there is none, and nothing is kept. */
declare const STACKPROOF_BUILD: string | undefined;

/** A smaller file is as quickly learnt again. */
const LEAST_FILE_BYTES = 256 << 10;
/** Hashing a larger one would take longer than its index saves. */
const MOST_HASHED_BYTES = 32 << 20;
const MOST_ENTRIES = 200_000;

export class BinaryIndex {
  private static readonly known = new WeakMap<ElfFile, BinaryIndex | undefined>();

  private constructor(
    private readonly store: Store,
    private readonly file: FileSource,
    private readonly key: string,
  ) {}

  static of(elf: ElfFile): BinaryIndex | undefined {
    if (!BinaryIndex.known.has(elf))
      BinaryIndex.known.set(
        elf,
        unlessFileProblem(() => BinaryIndex.open(elf)),
      );
    return BinaryIndex.known.get(elf);
  }

  private static open({ source }: ElfFile): BinaryIndex | undefined {
    if (typeof STACKPROOF_BUILD !== "string" || !(source instanceof FileSource) || source.size < LEAST_FILE_BYTES)
      return undefined;
    const store = new Store(join(cacheFolder(), "index"));
    return new BinaryIndex(store, source, `${STACKPROOF_BUILD} ${process.version} ${identityOf(source)}`);
  }

  read<T>(part: string): T | undefined {
    return this.store.read(`${this.key} ${part}`) as T | undefined;
  }

  /** What was learnt of a file that changed meanwhile may be of either content. */
  write(part: string, value: unknown): void {
    const { path, inode, changedAt } = this.file;
    const now = unlessFileProblem(() => statSync(path, { bigint: true }));
    if (now?.ino === inode && Number(now.ctimeMs) === changedAt) this.store.write(`${this.key} ${part}`, value);
  }
}

/** No write leaves a file's time of last change as it was, and no program can set that time. */
function identityOf(file: FileSource): string {
  const hash = createHash("sha1");
  const isLarge = file.size > MOST_HASHED_BYTES;
  for (const chunk of chunksOf(file)) {
    hash.update(chunk);
    if (isLarge) break;
  }
  return [hash.digest("hex"), ...(isLarge ? [file.device, file.inode, file.size, file.changedAt] : [])].join(" ");
}

/** A part that is worked out all at once. It must be plain data. */
export function learnOnce<T>(elf: ElfFile, part: string, learn: () => T): T {
  const index = BinaryIndex.of(elf);
  const known = index?.read<T>(part);
  if (known !== undefined) return known;
  const value = learn();
  index?.write(part, value);
  return value;
}

/** A part that grows with each address that a run asks about. Values that share objects still do when they are read. */
export class GrowingPart<T> {
  private readonly index: BinaryIndex | undefined;
  private readonly entries: Map<number, T>;
  private hasGrown = false;

  constructor(
    elf: ElfFile,
    private readonly part: string,
  ) {
    this.index = BinaryIndex.of(elf);
    this.entries = this.index?.read<Map<number, T>>(part) ?? new Map();
  }

  get(address: number): T | undefined {
    return this.entries.get(address);
  }

  add(address: number, value: T): void {
    if (!this.index || this.entries.size >= MOST_ENTRIES) return;
    this.entries.set(address, value);
    this.hasGrown = true;
  }

  save(): void {
    if (this.hasGrown) this.index?.write(this.part, this.entries);
    this.hasGrown = false;
  }
}
