import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, statSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { unlessFileProblem } from "../input/files.ts";
import type { Warn } from "../util/errors.ts";

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_DOWNLOAD_BYTES = 16 * 2 ** 30;
/** As in elfutils, which marks a miss with an empty file. */
const MISS_LIFETIME_MS = 600_000;

/** The servers in `DEBUGINFOD_URLS`, behind the cache that gdb and elfutils also use. */
export class Debuginfod {
  private readonly servers = new Set((process.env.DEBUGINFOD_URLS ?? "").split(/\s+/).filter(Boolean));
  private readonly serverCount = this.servers.size;

  constructor(private readonly warn: Warn) {}

  /** The place in the cache at which the file now is, if a server has it. No path when debuginfod is not in use. */
  fetch(buildId: string, kind: "debuginfo" | "executable"): string[] {
    if (this.serverCount === 0 || !/^[0-9a-f]{2,128}$/.test(buildId)) return [];
    const target = join(cacheFolder(), buildId, kind);
    const cached = unlessFileProblem(() => statSync(target));
    if (cached?.size) return [target];
    if (cached && Date.now() - cached.mtimeMs < MISS_LIFETIME_MS) return [target];
    const timeout = Number(process.env.DEBUGINFOD_TIMEOUT) > 0 ? process.env.DEBUGINFOD_TIMEOUT : undefined;
    const limit = Number(process.env.DEBUGINFOD_MAXSIZE) || MAX_DOWNLOAD_BYTES;
    for (const server of this.servers) {
      const url = `${server.includes("://") ? "" : "http://"}${server.replace(/\/+$/, "")}/buildid/${buildId}/${kind}`;
      const args = [url, target, timeout ?? String(DEFAULT_TIMEOUT_SECONDS), String(limit)];
      const result = download(args);
      if (result === "found") return [target];
      if (result === "absent") continue;
      // One timeout is bearable; one for each module is not.
      this.servers.delete(server);
      this.warn(`debuginfod server ${server} is not asked again: ${result}`);
    }
    if (this.servers.size === this.serverCount) unlessFileProblem(() => markMiss(target));
    return [target];
  }
}

/** Names are looked up from synchronous code, so a second Node process does the waiting. */
function download(args: string[]): string {
  const env = { ...process.env, NODE_OPTIONS: "" };
  const { stdout } = spawnSync(
    process.execPath,
    [join(dirname(require.resolve("stackproof/package.json")), "dist/download.cjs"), ...args],
    { env, encoding: "utf8" },
  );
  return stdout || "the download failed";
}

function markMiss(target: string): void {
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  // Appending nothing cannot harm a file that another process has just downloaded.
  appendFileSync(target, "");
  utimesSync(target, new Date(), new Date());
}

function cacheFolder(): string {
  const { DEBUGINFOD_CACHE_PATH, XDG_CACHE_HOME } = process.env;
  const oldDefault = join(homedir(), ".debuginfod_client_cache");
  if (DEBUGINFOD_CACHE_PATH) return DEBUGINFOD_CACHE_PATH;
  return existsSync(oldDefault) ? oldDefault : join(XDG_CACHE_HOME || join(homedir(), ".cache"), "debuginfod_client");
}
