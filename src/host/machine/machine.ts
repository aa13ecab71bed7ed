import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { cpus, release } from "node:os";
import { InputError } from "../../util/errors.ts";
import { type Access, findAccess } from "./access.ts";
import { findPerf, type PerfTool } from "./perf-tool.ts";
import { inUserNamespace, kernelSetting, kernelText, ownStatus, showsCapability } from "./proc.ts";
import { type TracefsState, tracefsState } from "./tracefs.ts";

export type Platform = "host" | "docker" | "podman" | "kubernetes";

/** What was observed about this machine and this process, with no conclusions drawn. */
export interface HostFacts {
  platform: Platform;
  kernelRelease: string;
  cpus: number;
  pageSize: number;
  root: boolean;
  userNamespace: boolean;
  seccompFilter: boolean;
  /** CAP_PERFMON or CAP_SYS_ADMIN shows among this process's capabilities. */
  perfmon: boolean;
  /** Undefined if the kernel has no perf events. */
  paranoid?: number;
  maxStack: number;
  maxSampleRate: number;
  /** The bytes of ring buffer that may be locked over all CPUs; undefined when there is no limit. */
  lockableBytes?: number;
  kernelSymbols: boolean;
  kptrRestrict: number;
  tracefs: TracefsState;
  perf?: PerfTool;
  access?: Access;
}

function platform(): Platform {
  const cgroups = kernelText("/proc/self/cgroup") ?? "";
  const serviceAccount = "/var/run/secrets/kubernetes.io";
  if (process.env.KUBERNETES_SERVICE_HOST || existsSync(serviceAccount) || cgroups.includes("kubepods"))
    return "kubernetes";
  if (existsSync("/run/.containerenv") || process.env.container === "podman") return "podman";
  return existsSync("/.dockerenv") || /\/docker[/-]\w{64}/.test(cgroups) ? "docker" : "host";
}

function kernelSymbolsVisible(): boolean {
  if (!existsSync("/proc/kallsyms")) return false;
  const head = Buffer.alloc(1 << 16);
  const descriptor = openSync("/proc/kallsyms", "r");
  // The file comes a page at a time, and may start with per-CPU symbols, whose addresses really are near zero.
  for (let at = 0, got = 1; got > 0 && at < head.length; at += got)
    got = readSync(descriptor, head, at, head.length - at, null);
  closeSync(descriptor);
  return /^0*[1-9a-f][0-9a-f]* /m.test(head.toString("latin1"));
}

/** The kernel allows `perf_event_mlock_kb` for each CPU, and charges the rest to RLIMIT_MEMLOCK. */
function lockableBytes(cpuCount: number, paranoid: number | undefined): number | undefined {
  if (paranoid === -1 || (showsCapability("ipcLock") && !inUserNamespace())) return undefined;
  const limit = kernelText("/proc/self/limits")?.match(/^Max locked memory\s+(\S+)/m)?.[1] ?? "0";
  if (limit === "unlimited") return undefined;
  return (kernelSetting("perf_event_mlock_kb") ?? 516) * 1024 * cpuCount + Number(limit);
}

export function inspectHost(): HostFacts {
  if (process.platform !== "linux") throw new InputError("perf records only on Linux");
  const perf = findPerf();
  const cpuCount = cpus().length || 1;
  const paranoid = kernelSetting("perf_event_paranoid");
  return {
    platform: platform(),
    kernelRelease: release(),
    cpus: cpuCount,
    pageSize: Number(kernelText("/proc/self/smaps")?.match(/^KernelPageSize:\s*(\d+)/m)?.[1] ?? 4) * 1024,
    root: process.geteuid?.() === 0,
    userNamespace: inUserNamespace(),
    seccompFilter: ownStatus("Seccomp") === "2",
    perfmon: showsCapability("perfmon") || showsCapability("sysAdmin"),
    paranoid,
    maxStack: kernelSetting("perf_event_max_stack") ?? 127,
    maxSampleRate: kernelSetting("perf_event_max_sample_rate") ?? 100_000,
    lockableBytes: lockableBytes(cpuCount, paranoid),
    kernelSymbols: kernelSymbolsVisible(),
    kptrRestrict: kernelSetting("kptr_restrict") ?? 0,
    tracefs: tracefsState(),
    perf,
    access: findAccess(perf !== undefined),
  };
}

/** Whether a version such as `6.1.0-13-amd64` is at least `major.minor`. */
export function atLeast(version: string, major: number, minor: number): boolean {
  const [ownMajor, ownMinor] = version.split(".").map((part) => Number.parseInt(part, 10));
  return ownMajor > major || (ownMajor === major && ownMinor >= minor);
}

const LARGEST_RING = 32 << 20;
const ALL_RINGS = 512 << 20;

/** The largest useful ring buffer for each CPU. It is a power of two, and the kernel adds a page to it. */
export function ringBytes({ lockableBytes = ALL_RINGS, cpus, pageSize }: HostFacts): number {
  const room = Math.min(lockableBytes, ALL_RINGS) / cpus - pageSize;
  return Math.min(LARGEST_RING, 2 ** Math.floor(Math.log2(Math.max(room, pageSize))));
}
