import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { namesIn } from "../../util/files.ts";
import { lazy } from "../../util/memo.ts";

export interface PerfTool {
  /** As perf prints it: `6.1.0`. */
  version: string;
  /** Whether it was built with libunwind or libdw. Without them it may refuse `--call-graph dwarf`. */
  unwinding: boolean;
  zstd: boolean;
  /** Whether `perf record` has `--buildid-mmap`. */
  buildIdMmap: boolean;
}

const UBUNTU_TOOLS = "/usr/lib/linux-tools";

/**
 * Ubuntu's `perf` is a script that runs only the build for the running kernel. Under WSL or Docker Desktop there is no
 * such build, and any other will do.
 */
export const perfProgram = lazy((): string => {
  const builds = namesIn(UBUNTU_TOOLS)
    .map((kernel) => `${UBUNTU_TOOLS}/${kernel}/perf`)
    .filter(existsSync);
  const newest = builds.sort(new Intl.Collator("en", { numeric: true }).compare).at(-1);
  return newest && spawnSync("perf", ["version"]).status !== 0 ? newest : "perf";
});

/** Runs perf for its output alone, with both streams joined. Undefined if there is no perf. */
export function askPerf(args: string[]): { ok: boolean; signal: string | null; text: string } | undefined {
  const env = { ...process.env, LC_ALL: "C" };
  const { error, status, signal, stdout, stderr } = spawnSync(perfProgram(), args, { encoding: "utf8", env });
  return error ? undefined : { ok: status === 0, signal, text: stdout + stderr };
}

export function findPerf(): PerfTool | undefined {
  const build = askPerf(["version", "--build-options"])?.text ?? "";
  const version = build.match(/^perf version (\S+)/m)?.[1];
  if (!version) return undefined;
  const has = (feature: string): boolean => new RegExp(`^\\s*${feature}: \\[ *on`, "m").test(build);
  return {
    version,
    unwinding: has("libunwind") || has("libdw-dwarf-unwind"),
    zstd: has("zstd"),
    buildIdMmap: askPerf(["record", "--list-opts"])?.text.includes("--buildid-mmap") ?? false,
  };
}
