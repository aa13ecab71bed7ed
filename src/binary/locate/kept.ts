/** Where `record` keeps what one recording needs: a folder in perf's cache, laid out as an unpacked archive is. */
import { createHash } from "node:crypto";
import { existsSync, realpathSync, symlinkSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { OWN_FOLDER } from "./manifest.ts";
import { perfSetting } from "./perf-config.ts";

/** These hold the events' ids, the size of the data, and the first records with their pids and times. */
const IDENTIFYING_BYTES = 1 << 16;

/** The least recently used of these make room for new ones. */
export const RECENT = join(OWN_FOLDER, "recent");
/** Release 0.1 kept them here, for good. */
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

/** By its contents, so the recording may be renamed or copied. */
function nameOf(recording: string): string | undefined {
  const headOf = (path: string): Uint8Array | undefined =>
    unlessFileProblem(() => withFile(path, (file) => file.read(0, IDENTIFYING_BYTES)));
  const head = headOf(recording) ?? headOf(join(recording, "data"));
  return head && createHash("sha1").update(head).digest("hex");
}

export function keptFolder(recording: string, cache: string): string | undefined {
  const name = nameOf(recording);
  return name && join(cache, RECENT, name);
}

/** That folder, if `record` made one. Asking counts as a use. */
export function keptFolders(recording: string, cache?: string): string[] {
  const places = cachesToRead(cache)
    .flatMap((place) => [join(place, RECENT), join(place, RECORDINGS)])
    .filter(existsSync);
  const name = places.length > 0 ? nameOf(recording) : undefined;
  const folders = name ? places.map((place) => join(place, name)).filter(existsSync) : [];
  for (const folder of folders) unlessFileProblem(() => utimesSync(folder, new Date(), new Date()));
  return folders;
}

export function isKept(path: string): boolean {
  return path.includes(`/${RECENT}/`) || path.includes(`/${RECORDINGS}/`);
}

/** A file that was made from a recording needs what the recording does. */
export function shareKept(recording: string, derived: string, cache?: string): void {
  const [[kept], name] = [keptFolders(recording, cache), nameOf(derived)];
  if (kept && name) unlessFileProblem(() => symlinkSync(basename(realpathSync(kept)), join(dirname(kept), name)));
}
