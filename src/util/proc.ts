import { closeSync, existsSync, openSync, readFileSync, readSync } from "node:fs";
import { lazy } from "./memo.ts";

/** The text of a file that the kernel provides, or undefined if this kernel lacks it or hides it. */
export function kernelText(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

export function kernelSetting(name: string): number | undefined {
  const text = kernelText(`/proc/sys/kernel/${name}`);
  return text === undefined ? undefined : Number(text);
}

/** A line of /proc/self/status. */
export function ownStatus(field: string): string | undefined {
  return kernelText("/proc/self/status")?.match(new RegExp(`^${field}:\\s*(.*)$`, "m"))?.[1];
}

const CAPABILITY_BITS = { ipcLock: 14n, sysAdmin: 21n, perfmon: 38n };

/** Inside a user namespace this says nothing about what the kernel will allow outside it. */
export function showsCapability(name: keyof typeof CAPABILITY_BITS): boolean {
  return ((BigInt(`0x${ownStatus("CapEff") ?? 0}`) >> CAPABILITY_BITS[name]) & 1n) === 1n;
}

export function inUserNamespace(): boolean {
  const map = kernelText("/proc/self/uid_map");
  return map !== undefined && !/^\s*0\s+0\s+4294967295\s*$/.test(map);
}

export function kernelSymbolsVisible(): boolean {
  if (!existsSync("/proc/kallsyms")) return false;
  const head = Buffer.alloc(1 << 16);
  const descriptor = openSync("/proc/kallsyms", "r");
  // The file comes a page at a time, and may start with per-CPU symbols, whose addresses really are near zero.
  for (let at = 0, got = 1; got > 0 && at < head.length; at += got)
    got = readSync(descriptor, head, at, head.length - at, null);
  closeSync(descriptor);
  return /^0*[1-9a-f][0-9a-f]* /m.test(head.toString("latin1"));
}

const limits = lazy(() => kernelText("/proc/self/limits") ?? "");

/** What `ulimit` allows this process, in bytes or files. Infinite when there is no limit, or Linux does not say. */
export function limitOn(resource: "address space" | "data size" | "open files"): number {
  return Number(new RegExp(`^Max ${resource} +(\\d+)`, "m").exec(limits())?.[1] ?? Number.POSITIVE_INFINITY);
}
