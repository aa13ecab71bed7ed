/** Finds a source file, and says whether it is still the one that was built. */
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { isAbsolute, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import type { SourceState } from "../../profile/function-code.ts";
import { smallFile, unlessFileProblem, withFile } from "../../util/files.ts";
import { ElfFile } from "../formats/elf.ts";
import type { Module } from "../module.ts";
import type { Locator } from "./locator.ts";
import { sameBuildId } from "./search.ts";

export interface WantedSource {
  file: string;
  /** Undefined for a script. */
  module: Module | undefined;
  /** Its MD5 at the build, or "" if it is known to have been written since. */
  checksum: string | undefined;
  /** Whether the debug information can be describing these lines. */
  fits(lines: readonly string[]): boolean;
}

export interface FoundSource {
  path: string | null;
  state: SourceState;
  /** Empty unless it can be shown. */
  lines: string[];
}

/** Best first. */
const STATES: SourceState[] = ["same", "older", "unverified", "newer", "changed", "missing"];
const MISSING: FoundSource = { path: null, state: "missing", lines: [] };

const md5Of = (bytes: Uint8Array): string => createHash("md5").update(bytes).digest("hex");
const writtenAt = (path: string): number | undefined => unlessFileProblem(() => statSync(path).mtimeMs);
const pathOf = (file: string): string =>
  /^file:\/\/\/[^%]*(%[2-7][\dA-E][^%]*)*$/i.test(file) ? fileURLToPath(file) : file;

/** Each of `sourceDirs` is a folder to search, or `OLD=NEW`. */
export function findSource(locator: Locator, wanted: WantedSource, sourceDirs: readonly string[]): FoundSource {
  const { module, checksum, fits } = wanted;
  const file = pathOf(wanted.file);
  const built = builtAt(locator, module);
  const judge = (path: string, from: "user" | "recording" | "server"): FoundSource => {
    const bytes = smallFile(path);
    if (!bytes?.length) return MISSING;
    const lines = bytes
      .toString()
      .replace(/^\uFEFF|\r?\n$/g, "")
      .split(/\r?\n/);
    const isOlder = checksum === undefined && (writtenAt(path) ?? 0) <= built;
    let state: SourceState = isOlder ? "older" : from === "user" ? "unverified" : "newer";
    if (checksum) state = md5Of(bytes) === checksum ? "same" : "changed";
    else if (from === "server") state = "same";
    else if (!fits(lines)) state = "changed";
    return { path, state, lines: state === "newer" || state === "changed" ? [] : lines };
  };
  const best = (found: FoundSource[]): FoundSource =>
    found.reduce((a, b) => (STATES.indexOf(b.state) < STATES.indexOf(a.state) ? b : a), MISSING);
  const given = best(sourceDirs.flatMap((dir) => pathsUnder(dir, file)).map((path) => judge(path, "user")));
  if (given.lines.length > 0) return given;
  const recorded = [...locator.recordedHost.places.inSymfs(file), file];
  const local = best([given, ...recorded.map((path) => judge(path, "recording"))]);
  const buildId = local.lines.length === 0 && module && isAbsolute(file) ? locator.buildId(module) : undefined;
  if (!buildId) return local;
  const escaped = normalize(file).slice(1).split("/").map(encodeURIComponent).join("/");
  return best([local, ...locator.debuginfod.fetch(buildId, `source/${escaped}`).map((path) => judge(path, "server"))]);
}

/** What `WantedSource.checksum` can later be, for a file that is at hand now. */
export function checksumOf(file: string, built: number): string | undefined {
  const path = pathOf(file);
  const written = isAbsolute(path) ? writtenAt(path) : undefined;
  if (written === undefined) return undefined;
  const bytes = written <= built ? smallFile(path) : undefined;
  return bytes ? md5Of(bytes) : "";
}

/** The latest that the code can have been made, in milliseconds. A copy in a cache is younger than its original. */
export function builtAt(locator: Locator, module: Module | undefined): number {
  const { info, places } = locator.recordedHost;
  const recorded = (places.options.recordedAt ?? Date.now()) - (module ? 0 : (info.run?.wallNs ?? 0) / 1e6);
  if (!module) return recorded;
  const [buildId, binary] = [locator.buildId(module), locator.binary(module).path];
  const idAtPath = unlessFileProblem(() => withFile(module.path, (file) => new ElfFile(file).buildId()));
  const copies = [binary, locator.debugFile(module).path, buildId && sameBuildId(idAtPath, buildId) && module.path];
  return Math.min(recorded, ...copies.flatMap((path) => (path ? (writtenAt(path) ?? []) : [])));
}

/** For `/build/src/a.c`: `DIR/build/src/a.c`, `DIR/src/a.c` and `DIR/a.c`. */
function pathsUnder(dir: string, file: string): string[] {
  const [, old, replacement] = (writtenAt(dir) === undefined && /^(.*?)=(.*)$/s.exec(dir)) || [];
  if (old !== undefined) {
    const [prefix, path] = [normalize(`${old}/`), normalize(file)];
    return path.startsWith(prefix) ? [join(replacement, path.slice(prefix.length))] : [];
  }
  const parts = normalize(file)
    .split("/")
    .filter((part) => part !== "" && part !== "..");
  return parts.map((_, first) => join(dir, ...parts.slice(first)));
}
