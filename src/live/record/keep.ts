/** Keeps what a new recording needs, so that it stays readable after a rebuild, an upgrade or a reboot. */
import {
  closeSync,
  existsSync,
  linkSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { ElfFile } from "../../binary/formats/elf.ts";
import { isSystemFile } from "../../binary/locate/distribution.ts";
import { defaultCache, keptFolder } from "../../binary/locate/kept.ts";
import { MANIFEST_PATH, OWN_FOLDER, under } from "../../binary/locate/manifest.ts";
import type { Module } from "../../binary/module.ts";
import { gather } from "../../judge/archive/gather.ts";
import type { Results } from "../../judge/results.ts";
import { writeFully } from "../../util/atomic-file.ts";
import type { ByteSource } from "../../util/byte-source.ts";
import { systemReason, type Warn } from "../../util/errors.ts";
import { chunksOf, FileSource, unlessFileProblem, withFile } from "../../util/files.ts";

/** Kernel addresses and a container's files are not for other users to see. */
const [PRIVATE_FILE, PRIVATE_FOLDER] = [0o600, 0o700];

/** Gives whether all was kept. Files with a build id go where perf looks too, and are shared among recordings. */
export function keepFiles(results: Results, warn: Warn): boolean {
  const cache = defaultCache();
  const own = keptFolder(results.file, cache);
  if (!own) return false;
  const { files, links, manifest } = gather(results);
  try {
    for (const [name, source] of files) {
      const [shared, mine] = [under(cache, name), under(own, name)];
      const isShared = !name.startsWith(OWN_FOLDER);
      if (!isShared || !holdsSame(shared, source)) store(isShared ? shared : mine, source);
      if (isShared) replace(mine, (temporary) => linkOrCopy(shared, temporary, source));
    }
    for (const [name, target] of links) {
      for (const link of [under(cache, name), under(own, name)]) {
        if (link.startsWith(own) || !isInUse(link)) replace(link, (temporary) => symlinkSync(target, temporary));
      }
    }
    replace(join(own, MANIFEST_PATH), (temporary) => writeFileSync(temporary, JSON.stringify(manifest)));
    return true;
  } catch (error) {
    if (!systemReason(error)) throw error;
    const remedy = "`stackproof archive` can keep them elsewhere";
    warn(
      `the binaries were not kept in ${cache} (${systemReason(error)}), so a rebuild would spoil the recording; ${remedy}`,
    );
    return false;
  }
}

/** A link from the same build under another path will do, unless its file has been overwritten. */
function isInUse(link: string): boolean {
  const id = link.split("/").slice(-2).join("");
  return unlessFileProblem(() => withFile(join(link, "elf"), (file) => new ElfFile(file).buildId())) === id;
}

/** perf's own entries are hard links, which a rebuild in place overwrites. */
function holdsSame(path: string, source: ByteSource): boolean {
  const isSame = (kept: FileSource): boolean => {
    if (source instanceof FileSource && source.inode === kept.inode && source.device === kept.device) {
      return source.path === path || mayLink(source);
    }
    if (kept.size !== source.size) return false;
    let at = 0;
    for (const chunk of chunksOf(source)) {
      if (Buffer.compare(chunk, kept.read(at, chunk.length)) !== 0) return false;
      at += chunk.length;
    }
    return true;
  };
  return unlessFileProblem(() => withFile(path, isSame)) ?? false;
}

/** A package manager replaces files, and never writes into them. */
function mayLink(source: ByteSource): source is FileSource {
  return source instanceof FileSource && isSystemFile(source.path);
}

function store(path: string, source: ByteSource): void {
  replace(path, (temporary) =>
    mayLink(source) ? linkOrCopy(source.path, temporary, source) : copy(source, temporary),
  );
}

function linkOrCopy(existing: string, path: string, source: ByteSource): void {
  if (!unlessFileProblem(() => linkSync(realpathSync(existing), path) ?? true)) copy(source, path);
}

function copy(source: ByteSource, path: string): void {
  const descriptor = openSync(path, "wx", PRIVATE_FILE);
  try {
    for (const chunk of chunksOf(source)) writeFully(descriptor, chunk);
  } finally {
    closeSync(descriptor);
  }
}

/** Earlier recordings keep their links to the file that is replaced. */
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

/** perf takes JIT names only from /tmp/perf-PID.map, with the pid that the process had outside any container. */
export function writeMapsForPerf({ capture, locator }: Results): void {
  const isWanted = (module: Module): boolean => module.kind === "jit" && !existsSync(`/tmp/perf-${module.pid}.map`);
  for (const module of capture.modules.filter(isWanted)) {
    const code = locator.jit.dump(module).code ?? locator.jit.map(module).code;
    const functions = code?.functions.overlapping(0, Number.MAX_SAFE_INTEGER) ?? [];
    const lines = functions.map(
      ({ start, size, name }) => `${start.toString(16)} ${size.toString(16)} ${name.replaceAll("\n", " ")}\n`,
    );
    if (lines.length === 0) continue;
    unlessFileProblem(() =>
      writeFileSync(`/tmp/perf-${module.pid}.map`, lines.join(""), { flag: "wx", mode: PRIVATE_FILE }),
    );
  }
}
