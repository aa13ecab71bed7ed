/**
 * Times a fixed piece of work, again and again, on the CPU where the command runs. A core that is shared with a busy
 * sibling, as in most virtual machines, can take half as long again for the same code, and that counts as CPU time.
 */
import type { Sample } from "../../import/perf-data/sample.ts";
import { kernelText } from "../../util/proc.ts";
import { allowedCpus, runOn } from "./cpus.ts";
import type { Observer } from "./outlet.ts";

const EVERY_MS = 6;
const FEWEST_READINGS = 10;
/** A reading this much above the usual one was interrupted. */
const MOST_SLOWDOWN = 3;
/** Fields of /proc/PID/stat, counted from the one after the name. */
const Field = { State: 0, Cpu: 36, RealTimePriority: 37 } as const;

/** Searching it is native code, so no JIT varies, and it fits the first cache, so the command's use of memory is no matter. */
const ZEROS = new Uint8Array(8192);

function timeWork(): number {
  ZEROS.lastIndexOf(1);
  const start = performance.now();
  for (let turn = 0; turn < 3; turn++) ZEROS.lastIndexOf(1);
  return performance.now() - start;
}

export class SpeedGauge implements Observer {
  readonly longestWaitMs = EVERY_MS;
  private readonly readingsMs: number[] = [];
  private readonly allowed = allowedCpus();
  private dueAt = 0;

  /** How long the work took on average. */
  get meanNs(): number | undefined {
    const { readingsMs } = this;
    if (readingsMs.length < FEWEST_READINGS) return undefined;
    const most = MOST_SLOWDOWN * readingsMs.toSorted((a, b) => a - b)[readingsMs.length >> 1];
    return Math.round((1e6 * readingsMs.reduce((sum, ms) => sum + Math.min(ms, most), 0)) / readingsMs.length);
  }

  sample({ pid, tid }: Sample): void {
    if (performance.now() < this.dueAt) return;
    const stat = kernelText(`/proc/${pid}/task/${tid}/stat`) ?? "";
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    // A real-time thread would keep this one waiting while the rings fill.
    if (fields[Field.State] === "R" && fields[Field.RealTimePriority] === "0") this.readOn(Number(fields[Field.Cpu]));
    this.dueAt = performance.now() + EVERY_MS / 2;
  }

  private readOn(cpu: number): void {
    if (!this.allowed.includes(cpu) || !runOn([cpu])) return;
    this.readingsMs.push(timeWork());
    runOn(this.allowed);
  }
}
