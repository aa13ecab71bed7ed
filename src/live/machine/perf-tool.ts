import { spawnSync } from "node:child_process";

export interface PerfTool {
  /** As perf prints it: `6.1.0`. */
  version: string;
  /** Whether it was built with libunwind or libdw. Without them it may refuse `--call-graph dwarf`. */
  unwinding: boolean;
  zstd: boolean;
  /** Whether `perf record` has `--buildid-mmap`. */
  buildIdMmap: boolean;
}

/** Runs perf for its output alone, with both streams joined. Undefined if there is no perf. */
export function askPerf(args: string[]): { ok: boolean; signal: string | null; text: string } | undefined {
  const env = { ...process.env, LC_ALL: "C" };
  const { error, status, signal, stdout, stderr } = spawnSync("perf", args, { encoding: "utf8", env });
  return error ? undefined : { ok: status === 0, signal, text: stdout + stderr };
}

export function findPerf(): PerfTool | undefined {
  const build = askPerf(["version", "--build-options"])?.text ?? "";
  // Ubuntu's `perf` is a script that only prints advice when the package for the running kernel is missing.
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
