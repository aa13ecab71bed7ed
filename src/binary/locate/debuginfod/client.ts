import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, statSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Warn } from "../../../util/errors.ts";
import { smallFile, unlessFileProblem } from "../../../util/files.ts";
import { lazy } from "../../../util/memo.ts";
import { SMALL_WASM_FLAG } from "../../../util/wasm.ts";
import { type Answer, isWholeBuild, type Request, withoutCredentials } from "./messages.ts";

const DEFAULT_MISS_SECONDS = 600;

/** The servers in `DEBUGINFOD_URLS`, behind the cache that gdb and elfutils also use. */
export class Debuginfod {
  private readonly words = (process.env.DEBUGINFOD_URLS ?? "").split(/\s+/).filter(Boolean);
  /** Some server is not being asked, so it may have what the others lack. */
  private isIncomplete = false;

  constructor(private readonly warn: Warn) {}

  /** The place in the cache at which the file now is, if a server has it. No path when debuginfod is not in use. */
  fetch(buildId: string, kind: Request["kind"]): string[] {
    if (this.words.length === 0 || !/^[0-9a-f]{2,128}$/.test(buildId)) return [];
    const isSource = kind.startsWith("source/");
    const target = join(
      cacheFolder(),
      buildId,
      isSource ? `source-${createHash("md5").update(kind).digest("hex")}` : kind,
    );
    const isCached = isSource ? smallFile(target)?.length : isWholeBuild(target, buildId);
    if (isRecentMiss(target) || isCached) return [target];
    const servers = [...this.servers()];
    const answer = servers.length > 0 ? download({ servers, buildId, kind, target }) : [];
    for (const [index, outcome] of answer.entries()) {
      const name = `debuginfod server ${withoutCredentials(servers[index])}`;
      if (outcome?.status === "refused")
        this.warn(`${name}: its ${kind} for ${buildId} is not used: ${outcome.reason}`);
      if (outcome?.status !== "failed") continue;
      // One timeout is bearable; one for each module is not.
      this.servers().delete(servers[index]);
      this.isIncomplete = true;
      this.warn(`${name} is not asked again: ${outcome.reason}`);
    }
    const isMiss = !this.isIncomplete && answer.length > 0 && answer.every((outcome) => outcome?.status === "absent");
    if (isMiss) unlessFileProblem(() => markMiss(target));
    return [target];
  }

  /** An `ima:` word sets the policy for the servers after it. */
  private readonly servers = lazy((): Set<string> => {
    const servers = new Set<string>();
    let policy = "ima:ignore";
    for (const word of this.words) {
      if (/^ima:[a-z]+$/.test(word)) policy = word;
      else if (policy === "ima:ignore") servers.add(word);
      else {
        this.isIncomplete = true;
        this.warn(
          `debuginfod server ${withoutCredentials(word)} is not asked: it is under ${policy}, and stackproof cannot ` +
            "check signatures. Files that debuginfod-find has fetched are used",
        );
      }
    }
    return servers;
  });
}

/** Names are looked up from synchronous code, so a second Node process does the waiting. */
function download(request: Request): Answer {
  const script = join(dirname(require.resolve("stackproof/package.json")), "dist/download.cjs");
  // The system's certificates are the ones that elfutils trusts; Node's own serve where it has none.
  const certificates = existsSync("/etc/ssl/certs") ? ["--use-openssl-ca"] : [];
  const { status, stdout } = spawnSync(process.execPath, [SMALL_WASM_FLAG, "--no-warnings", ...certificates, script], {
    // Arguments would show passwords to every user.
    input: JSON.stringify(request),
    env: { ...process.env, NODE_OPTIONS: "" },
    stdio: ["pipe", "pipe", "inherit"],
    encoding: "utf8",
  });
  return status === 0
    ? JSON.parse(stdout)
    : request.servers.map(() => ({ status: "failed", reason: "the download ended early" }));
}

/** As in elfutils, an empty file marks a miss. */
function isRecentMiss(target: string): boolean {
  const cached = unlessFileProblem(() => statSync(target));
  if (cached?.size !== 0) return false;
  const seconds = Number.parseInt(smallFile(join(cacheFolder(), "cache_miss_s"))?.toString() ?? "", 10);
  return Math.max(0, Date.now() - cached.mtimeMs) < 1000 * (seconds >= 0 ? seconds : DEFAULT_MISS_SECONDS);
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
