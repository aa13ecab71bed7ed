/** Where `record` keeps what one recording needs: a folder in perf's cache, laid out as an unpacked archive is. */
import { createHash } from "node:crypto";
import { existsSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { OWN_FOLDER } from "./manifest.ts";
import { perfSetting } from "./perf-config.ts";

/** These hold the events' ids, the size of the data, and the first records with their pids and times. */
const IDENTIFYING_BYTES = 1 << 16;

const RECORDINGS = join(OWN_FOLDER, "recordings");

export function defaultCache(): string {
  return perfSetting("buildid", "dir") || usualCache();
}

function usualCache(): string {
  return join(homedir(), ".debug");
}

/** Files may have been kept before the cache was set to be elsewhere. */
export function cachesToRead(chosen?: string): string[] {
  return chosen ? [chosen] : [...new Set([defaultCache(), usualCache()])];
}

/** It is named by the recording's contents, so the recording may be renamed or copied. */
export function keptFolder(recording: string, cache = defaultCache()): string | undefined {
  const headOf = (path: string): Uint8Array | undefined =>
    unlessFileProblem(() => withFile(path, (file) => file.read(0, IDENTIFYING_BYTES)));
  const head = headOf(recording) ?? headOf(join(recording, "data"));
  return head && join(cache, RECORDINGS, createHash("sha1").update(head).digest("hex"));
}

/** That folder, if `record` made one. */
export function keptFolders(recording: string, cache?: string): string[] {
  return cachesToRead(cache)
    .flatMap((place) => (existsSync(join(place, RECORDINGS)) && keptFolder(recording, place)) || [])
    .filter(existsSync);
}

export function isKept(path: string): boolean {
  return path.includes(`/${RECORDINGS}/`);
}

/** A file that was made from a recording needs what the recording does. */
export function shareKept(recording: string, derived: string, cache?: string): void {
  const [[kept], link] = [keptFolders(recording, cache), keptFolder(derived, cache)];
  if (kept && link) unlessFileProblem(() => symlinkSync(relative(dirname(link), kept), link));
}
