/** What the kernel lets a user ask of perf. */
import { cpus } from "node:os";
import { inUserNamespace, kernelSetting, kernelText, kernelTextHead, showsCapability } from "../../util/proc.ts";

export interface Limits {
  cpus: number;
  pageSize: number;
  /** The bytes of ring buffer that may be locked over all CPUs; undefined when there is no limit. */
  lockableBytes?: number;
  maxStack: number;
  maxSampleRate: number;
}

export interface Allowance extends Limits {
  /** The kernel may be sampled, and its part of a stack taken. */
  kernel: boolean;
  /** Whole CPUs and other users' processes may be sampled. */
  systemWide: boolean;
}

const DEFAULT_MLOCK_KB = 516;
const DEFAULTS = { pageSize: 4096, maxStack: 127, maxSampleRate: 100_000 };
const FIRST_MAPPING_BYTES = 1024;
const LARGEST_RING = 32 << 20;
const ALL_RINGS = 512 << 20;

/** What can be counted on where only the recording is known. */
export const ASSUMED_LIMITS: Limits = { ...DEFAULTS, cpus: 1, lockableBytes: DEFAULT_MLOCK_KB * 1024 };

export function ownLimits(): Limits {
  const cpuCount = cpus().length || 1;
  // To list every mapping, the kernel would walk all of our memory.
  const pageKiB = kernelTextHead("/proc/self/smaps", FIRST_MAPPING_BYTES)?.match(/^KernelPageSize:\s*(\d+)/m)?.[1];
  return {
    cpus: cpuCount,
    pageSize: pageKiB ? Number(pageKiB) * 1024 : DEFAULTS.pageSize,
    lockableBytes: lockableBytes(cpuCount),
    maxStack: kernelSetting("perf_event_max_stack") ?? DEFAULTS.maxStack,
    maxSampleRate: kernelSetting("perf_event_max_sample_rate") ?? DEFAULTS.maxSampleRate,
  };
}

/** From the settings alone, which is quick. `doctor` and `record` ask the kernel itself. */
export function ownAllowance(): Allowance {
  const paranoid = kernelSetting("perf_event_paranoid") ?? 2;
  const isCapable = (showsCapability("perfmon") || showsCapability("sysAdmin")) && !inUserNamespace();
  return { ...ownLimits(), kernel: isCapable || paranoid <= 1, systemWide: isCapable || paranoid <= 0 };
}

export function asRoot(allowance: Allowance): Allowance {
  return { ...allowance, kernel: true, systemWide: true, lockableBytes: undefined };
}

/** The kernel allows `perf_event_mlock_kb` for each CPU, and charges the rest to RLIMIT_MEMLOCK. */
function lockableBytes(cpuCount: number): number | undefined {
  if (kernelSetting("perf_event_paranoid") === -1 || (showsCapability("ipcLock") && !inUserNamespace()))
    return undefined;
  const limit = kernelText("/proc/self/limits")?.match(/^Max locked memory\s+(\S+)/m)?.[1] ?? "0";
  if (limit === "unlimited") return undefined;
  return (kernelSetting("perf_event_mlock_kb") ?? DEFAULT_MLOCK_KB) * 1024 * cpuCount + Number(limit);
}

/** The largest ring buffer for each CPU, up to `useful`. It is a power of two, and the kernel adds a page to it. */
export function ringBytes({ lockableBytes = ALL_RINGS, cpus, pageSize }: Limits, useful = LARGEST_RING): number {
  const room = Math.min(Math.min(lockableBytes, ALL_RINGS) / cpus - pageSize, useful);
  return 2 ** Math.floor(Math.log2(Math.max(room, pageSize)));
}
