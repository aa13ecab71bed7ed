import { existsSync } from "node:fs";
import { release } from "node:os";
import { type Limits, ownLimits } from "../../judge/plan/allowance.ts";
import { InputError } from "../../util/errors.ts";
import {
  inUserNamespace,
  kernelSetting,
  kernelSymbolsVisible,
  kernelText,
  ownStatus,
  showsCapability,
} from "../../util/proc.ts";
import { type Access, findAccess } from "./access.ts";
import { findPerf, type PerfTool } from "./perf-tool.ts";
import { type TracefsState, tracefsState } from "./tracefs.ts";

export type Platform = "host" | "docker" | "podman" | "kubernetes";

/** What was observed about this machine and this process, with no conclusions drawn. */
export interface HostFacts extends Limits {
  platform: Platform;
  /** Our own recorder is to record, which can read runtimes' memory. */
  hasOwnRecorder?: boolean;
  kernelRelease: string;
  root: boolean;
  userNamespace: boolean;
  seccompFilter: boolean;
  /** CAP_PERFMON or CAP_SYS_ADMIN shows among this process's capabilities. */
  perfmon: boolean;
  /** Undefined if the kernel has no perf events. */
  paranoid?: number;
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

/** Says nothing of perf, which takes time to ask. */
export function inspectHost(): HostFacts {
  if (process.platform !== "linux") throw new InputError("recording works only on Linux");
  const seccompFilter = ownStatus("Seccomp") === "2";
  return {
    ...ownLimits(),
    platform: platform(),
    kernelRelease: release(),
    root: process.geteuid?.() === 0,
    userNamespace: inUserNamespace(),
    seccompFilter,
    perfmon: showsCapability("perfmon") || showsCapability("sysAdmin"),
    paranoid: kernelSetting("perf_event_paranoid"),
    kernelSymbols: kernelSymbolsVisible(),
    kptrRestrict: kernelSetting("kptr_restrict") ?? 0,
    tracefs: tracefsState(),
    access: findAccess(seccompFilter),
  };
}

export function withPerf(host: HostFacts): HostFacts {
  return host.perf ? host : { ...host, perf: findPerf() };
}

/** Whether a version such as `6.1.0-13-amd64` is at least `major.minor`. */
export function atLeast(version: string, major: number, minor: number): boolean {
  const [ownMajor, ownMinor] = version.split(".").map((part) => Number.parseInt(part, 10));
  return ownMajor > major || (ownMajor === major && ownMinor >= minor);
}
