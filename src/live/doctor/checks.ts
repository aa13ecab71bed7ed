/** Draws conclusions from what was observed about the machine. */

import { ringBytes } from "../../judge/plan/allowance.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { byteSize } from "../../util/byte-size.ts";
import type { Access } from "../machine/access.ts";
import { type HostFacts, withPerf } from "../machine/machine.ts";
import { MOUNT_TRACEFS } from "../machine/tracefs.ts";
import { hasSystemCalls } from "../recorder/system.ts";
import {
  grant,
  installPerf,
  leaveUserNamespace,
  perfCapability,
  seccompCures,
  showKernelSymbols,
  sysctl,
} from "./cures.ts";

export interface Check {
  id: string;
  /** `error`: recording is impossible. `warning`: recordings will lack something. */
  status: "ok" | "warning" | "error";
  /** Absent when the status is `ok`. */
  cause?: string;
  message: string;
  cures: Cure[];
}

type Result = Omit<Check, "id">;
type Refusal = Pick<Check, "cause" | "message" | "cures">;

const ok = (message: string, ...cures: Cure[]): Result => ({ status: "ok", message, cures });
const warning = (cause: string, message: string, ...cures: Cure[]): Result => ({
  status: "warning",
  cause,
  message,
  cures,
});

/** Below this, a ring buffer holds so few stack copies that the sampling rate must drop. */
const ROOMY_RING = 2 << 20;

function seccompRefused(host: HostFacts, { nullAttribute, user }: Access): boolean {
  const answer = nullAttribute ?? user;
  if (!host.seccompFilter || user === "ok") return false;
  // Debian's and Ubuntu's paranoid levels above 2 answer before the attribute is read, as a filter does.
  if (answer === "EACCES") return nullAttribute !== undefined && (host.paranoid ?? 0) <= 2;
  return nullAttribute === undefined ? ["EPERM", "ENOSYS", "SIGSYS"].includes(answer) : answer !== "EFAULT";
}

/** Why the kernel refused something that `perf_event_paranoid` allows to everyone up to `level`. */
function refusal(host: HostFacts, outcome: string, level: number): Refusal {
  const { paranoid } = host;
  if (paranoid === undefined || outcome === "ENOSYS") {
    return {
      cause: "no-perf-events",
      message: "this kernel has no perf events",
      cures: [{ text: "use a kernel built with CONFIG_PERF_EVENTS; sandboxes such as gVisor have none" }],
    };
  }
  const lower = sysctl(host, "allow it to every user", "perf_event_paranoid", level);
  const setting = `perf_event_paranoid is ${paranoid}`;
  const capability = paranoid > 2 ? "SYS_ADMIN" : perfCapability(host);
  if (outcome === "EACCES" && paranoid > level) {
    if (host.userNamespace) {
      const message = `${setting}, and capabilities held inside a user namespace do not count`;
      return { cause: "user-namespace", message, cures: [lower, leaveUserNamespace(host)] };
    }
    const cures = paranoid > 2 ? [lower, grant(host, capability)] : [grant(host, capability), lower];
    if (host.root && !host.perfmon) {
      return {
        cause: "missing-cap-perfmon",
        message: `this process is root but lacks CAP_${capability}, and ${setting}`,
        cures,
      };
    }
    if (!host.perfmon || paranoid > 2) {
      return {
        cause: "perf-event-paranoid",
        message: `${setting}, which keeps this for holders of CAP_${capability}`,
        cures,
      };
    }
  }
  if (outcome === "EACCES" || outcome === "EPERM") {
    const message = `neither perf_event_paranoid nor a capability explains ${outcome}, which leaves a security module such as SELinux`;
    return {
      cause: "security-module",
      message,
      cures: [{ text: "look for the denial in the audit log", command: "sudo ausearch -m avc -ts recent" }],
    };
  }
  return { cause: "unknown", message: `perf_event_open failed with ${outcome}`, cures: [] };
}

function userSampling(host: HostFacts): Result {
  const { access } = host;
  if (!access)
    return warning("untested", "perf_event_open was not tried, as neither perf nor the koffi package is installed");
  if (access.user === "ok") return ok("perf_event_open allows sampling your own processes");
  if (seccompRefused(host, access)) {
    const message = `a seccomp filter refuses perf_event_open (${access.user}); changing perf_event_paranoid will not help`;
    return { status: "error", cause: "seccomp", message, cures: seccompCures(host) };
  }
  const why = refusal(host, access.user, 2);
  return { ...why, status: "error", message: `perf_event_open is refused: ${why.message}` };
}

function kernelSampling(host: HostFacts): Result | undefined {
  if (host.access?.user !== "ok") return undefined;
  if (host.access.kernel === "ok") return ok("the kernel can be sampled too");
  const why = refusal(host, host.access.kernel, 1);
  return { ...why, status: "warning", message: `only user space can be sampled: ${why.message}` };
}

function callStacks({ access }: HostFacts): Result | undefined {
  if (access?.user !== "ok" || !access.chains) return undefined;
  if (access.chains === "ok") return ok("call stacks can be recorded");
  return warning(
    "user-callchains-only",
    `the kernel refuses -g and --call-graph (${access.chains}), unless its own part of each stack is left out`,
    { text: "ask for user stacks only, as stackproof record does", command: "perf record -g --user-callchains ..." },
  );
}

function hardwareCounters({ access }: HostFacts): Result | undefined {
  if (access?.user !== "ok") return undefined;
  if (access.hardware === "ok") return ok("hardware counters work");
  return warning(
    "no-hardware-counters",
    `there are no hardware counters (${access.hardware}), as in most virtual machines`,
    {
      text: "sample by time, which gives the same stacks",
      command: "perf record -e cpu-clock ...",
    },
  );
}

function kernelSymbols(host: HostFacts): Result {
  const { kptrRestrict, paranoid = 2 } = host;
  if (host.kernelSymbols) return ok("kernel symbols are visible");
  const cures = [
    ...(kptrRestrict > 1 ? [sysctl(host, "show them to holders of CAP_SYSLOG", "kptr_restrict", 1)] : []),
    ...showKernelSymbols(host),
  ];
  const settings = `kptr_restrict is ${kptrRestrict}, perf_event_paranoid is ${paranoid}`;
  return warning(
    "hidden-kernel-symbols",
    `/proc/kallsyms hides its addresses (${settings}), so kernel frames get no names`,
    ...cures,
  );
}

function tracefs(host: HostFacts): Result {
  const loss = "so tracepoints and `stackproof why` will not work; sampling does not need it";
  const asRoot = {
    text: "run those as root; stackproof then mounts tracefs privately if it must",
    command: "sudo stackproof why ...",
  };
  const cure = host.userNamespace ? leaveUserNamespace(host) : host.root ? grant(host, "SYS_ADMIN") : asRoot;
  switch (host.tracefs) {
    case "writable":
      return ok("tracefs is usable");
    case "mountable":
      return ok("tracefs is not mounted; stackproof mounts it privately when it needs it", {
        text: "to mount it for other tools",
        command: MOUNT_TRACEFS,
      });
    case "readable":
      return warning(
        "tracefs-read-only",
        "tracefs takes no uprobes from this process, so `stackproof why` will not work",
        cure,
      );
    case "unreadable":
      return warning("tracefs-unreadable", `tracefs is unreadable, ${loss}`, cure);
    case "unmounted":
      return warning("tracefs-unmounted", `tracefs is not mounted and this process may not mount it, ${loss}`, cure);
    case "unsupported":
      return warning("no-tracefs", `this kernel has no tracefs, ${loss}`);
  }
}

function depthLimit(host: HostFacts): Result {
  const message = `frame-pointer stacks stop at ${host.maxStack} frames (perf_event_max_stack)`;
  if (host.maxStack >= 127) return ok(message);
  return warning("max-stack", message, sysctl(host, "restore the default", "perf_event_max_stack", 127));
}

function lockedMemory(host: HostFacts): Result {
  if (host.lockableBytes === undefined) return ok("locked memory does not limit the ring buffers");
  const message = `locked memory allows a ring buffer of ${byteSize(ringBytes(host))} for each CPU`;
  if (ringBytes(host) >= ROOMY_RING) return ok(message);
  const raise = sysctl(host, "allow each user more", "perf_event_mlock_kb", (2 * ROOMY_RING + host.pageSize) / 1024);
  const limit = `${host.platform} run --ulimit memlock=${2 * host.cpus * (ROOMY_RING + host.pageSize)} ...`;
  const own =
    host.platform === "docker" || host.platform === "podman"
      ? [{ text: "raise the container's limit", command: limit }]
      : [];
  return warning("locked-memory", `${message}, so DWARF mode must sample slowly or lose samples`, ...own, raise);
}

const NO_PERF = "there is no working perf on the PATH";

function perfTool({ perf, access }: HostFacts): Result {
  if (!perf && access && hasSystemCalls())
    return warning(
      "perf-missing",
      `${NO_PERF}; only \`why\`, tracepoints and perf's rarer options need it`,
      installPerf(),
    );
  if (!perf) return { status: "error", cause: "perf-missing", message: NO_PERF, cures: [installPerf()] };
  if (perf.unwinding) return ok(`perf ${perf.version} is installed, with DWARF unwinding`);
  const message = `perf ${perf.version} was built without libunwind or libdw, so it cannot unwind stack copies`;
  return warning(
    "perf-without-unwinding",
    message,
    { text: "let stackproof unwind them", command: "stackproof fix perf.data -o unwound.data" },
    installPerf(),
  );
}

const CHECKS: Record<string, (host: HostFacts) => Result | undefined> = {
  perf: perfTool,
  "user-sampling": userSampling,
  "kernel-sampling": kernelSampling,
  "call-stacks": callStacks,
  "hardware-counters": hardwareCounters,
  "kernel-symbols": kernelSymbols,
  tracefs,
  "depth-limit": depthLimit,
  "locked-memory": lockedMemory,
};

export function checkHost(host: HostFacts): Check[] {
  return Object.entries(CHECKS).flatMap(([id, check]) => {
    const result = check(host);
    return result ? [{ id, ...result }] : [];
  });
}

/** One line for a command that needs perf to record, if it cannot. */
export function whyRecordingIsImpossible(host: HostFacts): string | undefined {
  const error = checkHost(withPerf(host)).find(({ status, cause }) => status === "error" || cause === "perf-missing");
  return error && `${error.message} (\`stackproof doctor\` gives the cure)`;
}
