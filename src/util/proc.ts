import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { lazy } from "./memo.ts";

/** The text of a file that the kernel provides, or undefined if this kernel lacks it or hides it. */
export function kernelText(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

/** The start of such a file. The kernel makes only as much as is read, a page at a time. */
export function kernelTextHead(path: string, bytes: number): string | undefined {
  const head = Buffer.alloc(bytes);
  let [descriptor, length] = [-1, 0];
  try {
    descriptor = openSync(path, "r");
    for (let got = 1; got > 0 && length < bytes; length += got)
      got = readSync(descriptor, head, length, bytes - length, null);
    return head.toString("latin1", 0, length);
  } catch {
    return undefined;
  } finally {
    if (descriptor >= 0) closeSync(descriptor);
  }
}

export function kernelSetting(name: string): number | undefined {
  const text = kernelText(`/proc/sys/kernel/${name}`);
  return text === undefined ? undefined : Number(text);
}

/** On the whole machine, the caller included. */
export function runnableThreads(): number {
  return Number(kernelText("/proc/loadavg")?.match(/(\d+)\/\d+/)?.[1]);
}

/** A line of /proc/self/status. */
export function ownStatus(field: string): string | undefined {
  return kernelText("/proc/self/status")?.match(new RegExp(`^${field}:\\s*(.*)$`, "m"))?.[1];
}

const CAPABILITY_BITS = { ipcLock: 14n, sysPtrace: 19n, sysAdmin: 21n, sysNice: 23n, perfmon: 38n };

/** Inside a user namespace this says nothing about what the kernel will allow outside it. */
export function showsCapability(name: keyof typeof CAPABILITY_BITS): boolean {
  return ((BigInt(`0x${ownStatus("CapEff") ?? 0}`) >> CAPABILITY_BITS[name]) & 1n) === 1n;
}

export function inUserNamespace(): boolean {
  const map = kernelText("/proc/self/uid_map");
  return map !== undefined && !/^\s*0\s+0\s+4294967295\s*$/.test(map);
}

export function kernelSymbolsVisible(): boolean {
  // The file may start with per-CPU symbols, whose addresses really are near zero.
  return /^0*[1-9a-f][0-9a-f]* /m.test(kernelTextHead("/proc/kallsyms", 1 << 16) ?? "");
}

const limits = lazy(() => kernelText("/proc/self/limits") ?? "");

/** What `ulimit` allows this process, in bytes or files. Infinite when there is no limit, or Linux does not say. */
export function limitOn(resource: "address space" | "data size" | "open files"): number {
  return Number(new RegExp(`^Max ${resource} +(\\d+)`, "m").exec(limits())?.[1] ?? Number.POSITIVE_INFINITY);
}
