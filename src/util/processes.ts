/** Who descends from whom, from /proc. Not every kernel lists a process's children, so each one's parent is read. */
import { readdirSync } from "node:fs";
import { remember } from "./memo.ts";
import { kernelText } from "./proc.ts";

export class ProcessTree {
  /** As first seen, so that a daemon still counts once its parent has gone. */
  private readonly parents = new Map<number, number>();

  /** The roots that are alive, and then their descendants. This process and its own are left out, unless a root. */
  under(roots: readonly number[]): number[] {
    const alive = new Set(readdirSync("/proc").map(Number).filter(Number.isInteger));
    const children = new Map<number, number[]>();
    for (const pid of alive) if (!this.parents.has(pid)) this.parents.set(pid, parentOf(pid));
    for (const [pid, parent] of this.parents) remember(children, parent, () => []).push(pid);
    const family = new Set(roots);
    for (const pid of family) for (const child of children.get(pid) ?? []) if (child !== process.pid) family.add(child);
    for (const pid of this.parents.keys()) if (!alive.has(pid) && !children.has(pid)) this.parents.delete(pid);
    return [...family].filter((pid) => alive.has(pid));
  }
}

function statusOf(pid: number, field: string): string | undefined {
  return kernelText(`/proc/${pid}/status`)?.match(new RegExp(`^${field}:\\s*(.*)$`, "m"))?.[1];
}

function parentOf(pid: number): number {
  return Number(statusOf(pid, "PPid") ?? 0);
}

/** The pid that a process sees for itself, which differs in a container. */
export function innerPid(pid: number): number {
  return Number(statusOf(pid, "NSpid")?.split(/\s+/).at(-1) ?? pid);
}
