/**
 * The part of perf's cache that is ours to fill and to empty. Nothing outside it is ever removed, but our own links.
 *
 *     .stackproof/contents/NAME      each content once
 *     .stackproof/recent/HASH/       one recording's archive, unpacked, whose files are links to those
 *     .build-id/ab/cdef              for perf, a link into the latest of them, unless perf has one of its own
 */
import {
  closeSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isSystemFile } from "../../binary/locate/distribution.ts";
import { RECENT } from "../../binary/locate/kept.ts";
import { MANIFEST_PATH, OWN_FOLDER, under } from "../../binary/locate/manifest.ts";
import { OWNER_ONLY, writeFully } from "../../util/atomic-file.ts";
import type { ByteSource } from "../../util/byte-source.ts";
import { chunksOf, FileSource, namesIn, smallFile, unlessFileProblem } from "../../util/files.ts";

export const CACHE_BYTES = 2 ** 30;
/** More than a recording's folders and links take. It also bounds how many there are to look through. */
export const FOLDER_BYTES = 1 << 19;
/** Kernel addresses and a container's files are not for other users to see. */
const PRIVATE_FOLDER = 0o700;
const USES_PATH = `${OWN_FOLDER}/uses`;

export interface KeptFile {
  /** In the recording's folder. */
  path: string;
  /** The same for the same bytes. */
  content: string;
  source: ByteSource;
}

const sizeOf = (path: string): number => lstatSync(path, { throwIfNoEntry: false })?.size ?? 0;

export class Cache {
  private readonly contents: string;
  private readonly recent: string;

  constructor(
    private readonly root: string,
    private readonly budget = CACHE_BYTES,
  ) {
    this.contents = join(root, OWN_FOLDER, "contents");
    this.recent = join(root, RECENT);
  }

  /** `links` are those under `.build-id`. Gives the files that are too large to keep. */
  add(folder: string, files: KeptFile[], links: Map<string, string>, manifest: string): KeptFile[] {
    const sizes = new Map<string, number>();
    let room = this.budget - FOLDER_BYTES;
    for (const { content, source } of files.toSorted((a, b) => a.source.size - b.source.size)) {
      if (sizes.has(content) || source.size > room) continue;
      sizes.set(content, source.size);
      room -= source.size;
    }
    // This list comes first, so that another `record` that makes room meanwhile spares what is on it.
    replace(join(folder, USES_PATH), (path) => writeFileSync(path, [...sizes.keys()].join("\n")));
    this.makeRoom(folder, sizes);
    for (const { path, content, source } of files.filter(({ content }) => sizes.has(content))) {
      const stored = join(this.contents, content);
      if (sizeOf(stored) !== source.size || source.size === 0) replace(stored, (path) => store(source, path));
      link(under(folder, path), stored);
    }
    for (const [name, target] of links) {
      const [own, perfs] = [under(folder, name), under(this.root, name)];
      link(own, resolve(dirname(own), target));
      if (!existsSync(perfs) || this.leadsInto(perfs, this.recent)) link(perfs, resolve(dirname(own), target));
    }
    replace(join(folder, MANIFEST_PATH), (path) => writeFileSync(path, manifest));
    return files.filter(({ content }) => !sizes.has(content));
  }

  /** Recordings go whole, the least recently used first, and with them the contents that no other has. */
  private makeRoom(newest: string, wanted: ReadonlyMap<string, number>): void {
    const sizes = new Map([
      ...namesIn(this.contents).map((name) => [name, sizeOf(join(this.contents, name))] as const),
      ...wanted,
    ]);
    const total = (names: Iterable<string>): number =>
      [...names].reduce((sum, name) => sum + (sizes.get(name) ?? 0), 0);
    const folders = namesIn(this.recent).map((name) => join(this.recent, name));
    if (total(sizes.keys()) + FOLDER_BYTES * folders.length <= this.budget) return;
    const others = folders
      .filter((folder) => folder !== newest)
      .map((folder) => ({ folder, usedAt: statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .sort((a, b) => b.usedAt - a.usedAt);
    const kept = new Set(wanted.keys());
    let room = this.budget - FOLDER_BYTES - total(kept);
    for (const { folder } of others) {
      const uses = smallFile(join(folder, USES_PATH))?.toString().split("\n") ?? [];
      room -= FOLDER_BYTES + total(uses.filter((name) => !kept.has(name)));
      if (room < 0) this.remove(folder);
      else for (const name of uses) kept.add(name);
    }
    for (const name of sizes.keys()) if (!kept.has(name)) rmSync(join(this.contents, name), { force: true });
  }

  /** perf leaves our link in place when it stores the same build, so the link then passes to perf's copy. */
  private remove(folder: string): void {
    const ids = join(folder, ".build-id");
    for (const name of namesIn(ids).flatMap((start) =>
      namesIn(join(ids, start)).map((rest) => join(".build-id", start, rest)),
    )) {
      const perfs = join(this.root, name);
      if (!this.leadsInto(perfs, folder)) continue;
      const copy = join(this.root, relative(folder, targetOf(perfs)));
      if (existsSync(copy)) link(perfs, copy);
      else rmSync(perfs, { force: true });
    }
    rmSync(folder, { recursive: true, force: true });
  }

  private leadsInto(link: string, folder: string): boolean {
    return targetOf(link).startsWith(`${resolve(folder)}/`);
  }
}

function targetOf(link: string): string {
  return resolve(dirname(link), unlessFileProblem(() => readlinkSync(link)) ?? "");
}

function link(path: string, target: string): void {
  const make = (at: string): void => symlinkSync(relative(dirname(path), target), at);
  mkdirSync(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
  // Most are new, and a rename takes several times as long.
  if (!unlessFileProblem(() => make(path) ?? true)) replace(path, make);
}

/** A package manager replaces files and never writes into them, so a hard link to one of its files is as good as a copy. */
function store(source: ByteSource, path: string): void {
  const mayLink = source instanceof FileSource && isSystemFile(source.path);
  if (mayLink && unlessFileProblem(() => linkSync(realpathSync(source.path), path) ?? true)) return;
  const descriptor = openSync(path, "wx", OWNER_ONLY);
  try {
    for (const chunk of chunksOf(source)) writeFully(descriptor, chunk);
  } finally {
    closeSync(descriptor);
  }
}

function replace(path: string, make: (temporary: string) => void): void {
  const temporary = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
  try {
    make(temporary);
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}
