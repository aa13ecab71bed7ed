/** Keeps the files behind a new recording, so that its code can still be read after a rebuild, an upgrade or a reboot. */
import { createHash } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { defaultCache, keptFolder } from "../../binary/locate/kept.ts";
import { OWN_FOLDER } from "../../binary/locate/manifest.ts";
import type { Module } from "../../binary/module.ts";
import { gather } from "../../judge/archive/gather.ts";
import type { Results } from "../../judge/results.ts";
import { OWNER_ONLY } from "../../util/atomic-file.ts";
import { byteSize } from "../../util/byte-size.ts";
import type { ByteSource } from "../../util/byte-source.ts";
import { systemReason, type Warn } from "../../util/errors.ts";
import { chunksOf, unlessFileProblem } from "../../util/files.ts";
import { CACHE_BYTES, Cache } from "./cache.ts";

/** Gives whether all was kept. */
export function keepFiles(results: Results, warn: Warn): boolean {
  const root = defaultCache();
  const folder = keptFolder(results.file, root);
  if (!folder) return false;
  const { files, links, manifest } = gather(results);
  const warnOfLoss = (what: string, why: string): void =>
    warn(
      `${what} not kept in ${root} (${why}), so after a rebuild the code cannot be shown; \`stackproof archive\` can keep it elsewhere`,
    );
  try {
    const kept = [...files].map(([path, source]) => ({ path, source, content: contentName(path, source) }));
    const leftOut = new Cache(root).add(folder, kept, links, JSON.stringify(manifest));
    for (const { path } of leftOut) warnOfLoss(`${path} was`, `the cache holds ${byteSize(CACHE_BYTES)}`);
    return leftOut.length === 0;
  } catch (error) {
    const reason = systemReason(error);
    if (!reason) throw error;
    warnOfLoss("the binaries were", reason);
    return false;
  }
}

/** A build id and a size tell a binary without its being read. Such a file's path is `PATH/BUILD-ID/KIND`. */
function contentName(path: string, source: ByteSource): string {
  const kind = basename(path);
  if (!path.startsWith(OWN_FOLDER) && kind !== "kallsyms")
    return `${basename(dirname(path)).slice(0, 64)}-${source.size}.${kind}`;
  const hash = createHash("sha256");
  for (const chunk of chunksOf(source)) hash.update(chunk);
  return hash.digest("hex");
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
      writeFileSync(`/tmp/perf-${module.pid}.map`, lines.join(""), { flag: "wx", mode: OWNER_ONLY }),
    );
  }
}
