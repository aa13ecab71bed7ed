/**
 * Keeps this process's threads on the CPUs that the program leaves free. With V8's compilers, several of them are
 * busy at a time, and the scheduler would make the program take turns with those.
 */
import { readlinkSync } from "node:fs";
import { namesIn, unlessFileProblem } from "../../util/files.ts";
import { allowedCpus, runOn } from "./cpus.ts";

const CHOICE_MS = 50;
/** A CPU is spare if it gave less than this share of the busiest one's records. */
const SPARE_SHARE = 0.25;
/** Once the queue is this full, unwinding needs whatever CPU it can get. */
const BEHIND = 0.25;

export class SpareCpus {
  private readonly allowed = allowedCpus();
  private chosen = this.allowed;
  /** By CPU, since the last choice. */
  private readonly bytes: number[] = [];
  private dueAt = performance.now() + CHOICE_MS;

  /** This thread should go along only if it has precedence over the others. */
  constructor(private readonly movesThisThread: boolean) {}

  count(cpu: number, bytes: number): void {
    this.bytes[cpu] = (this.bytes[cpu] ?? 0) + bytes;
  }

  choose(queueFullness: number): void {
    if (performance.now() < this.dueAt) return;
    const most = this.bytes.reduce((a, b) => Math.max(a, b), 0);
    const spare = this.allowed.filter((cpu) => (this.bytes[cpu] ?? 0) < SPARE_SHARE * most);
    this.moveTo(spare.length > 0 && queueFullness < BEHIND ? spare : this.allowed);
    this.bytes.fill(0);
    this.dueAt = performance.now() + CHOICE_MS;
  }

  release(): void {
    this.moveTo(this.allowed);
  }

  private moveTo(cpus: number[]): void {
    if (`${cpus}` === `${this.chosen}`) return;
    this.chosen = cpus;
    for (const thread of otherThreads()) runOn(cpus, thread);
    if (this.movesThisThread) runOn(cpus);
  }
}

function otherThreads(): number[] {
  const [pid, , own] = (unlessFileProblem(() => readlinkSync("/proc/thread-self")) ?? "").split("/");
  // The /proc of another pid namespace has other ids for them.
  if (Number(pid) !== process.pid) return [];
  return namesIn("/proc/self/task").flatMap((thread) => (thread === own ? [] : Number(thread)));
}
