/**
 * Whether threads switch so fast that the clock slows them. It sets a timer each time that a thread gets a CPU and cancels
 * it afterwards. In a virtual machine that takes microseconds, unless the timer is due after the kernel's next tick.
 */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { Misc, RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import { lazy } from "../../util/memo.ts";
import type { Observer } from "./outlet.ts";
import { type Schedstat, schedstatOf } from "./sleepers.ts";
import { system } from "./system.ts";

/** Switches in a millisecond, both of wall time and of the threads' CPU time. A flood ends at half of what it began at. */
const FEWEST_PER_MS = 5;
/** Of that time. `--blocked` has other costs at each switch, so it tolerates none. */
const TOLERATED_SHARE = 0.1;
/** What was seen counts half as much after this long. */
const HALF_LIFE_MS = 100;
const MOST_THREADS_REMEMBERED = 4096;

export class Flood implements Observer {
  isPresent = false;
  wasPresent = false;
  /** All three decay. */
  private switches = 0;
  private cpuMs = 0;
  private wallMs = HALF_LIFE_MS;
  private decayedAt = performance.now();
  private sampledInRoundNs = 0;
  /** The thread of one of the round's samples, chosen by their periods. */
  private readonly chosen = { pid: 0, tid: 0 };
  private readonly readings = new Map<number, Schedstat>();

  /** With waits, each switch has a record. Otherwise the kernel's counts for the sampled threads tell how many there are. */
  constructor(
    private readonly event: number,
    private readonly recordsWaits: boolean,
    private readonly costMs: () => number = lazy(timerCostMs),
    private readonly schedstat = schedstatOf,
  ) {}

  sample({ pid, tid, period }: Sample, { index }: PerfEvent): void {
    if (index !== this.event) return;
    this.sampledInRoundNs += period;
    if (Math.random() * this.sampledInRoundNs < period) Object.assign(this.chosen, { pid, tid });
  }

  otherRecord(type: number, record: DataView): void {
    if (this.recordsWaits && type === RecordType.Switch && record.getUint16(4, true) & Misc.SwitchOut) this.switches++;
  }

  roundEnded(now = performance.now()): void {
    if (!this.recordsWaits && this.sampledInRoundNs > 0) this.switches += this.sampledInRoundNs * this.switchesPerNs();
    this.cpuMs += this.sampledInRoundNs / 1e6;
    this.sampledInRoundNs = 0;
    this.wallMs += now - this.decayedAt;
    const perMs = ((this.isPresent ? 2 : 1) * this.switches) / Math.max(this.wallMs, this.cpuMs);
    this.isPresent = perMs > FEWEST_PER_MS && (this.recordsWaits || perMs * this.costMs() > TOLERATED_SHARE);
    this.wasPresent ||= this.isPresent;
    const kept = 0.5 ** ((now - this.decayedAt) / HALF_LIFE_MS);
    this.switches *= kept;
    this.cpuMs *= kept;
    this.wallMs *= kept;
    this.decayedAt = now;
  }

  /** Of the chosen thread, since it was last read. */
  private switchesPerNs(): number {
    const { pid, tid } = this.chosen;
    const [before = { turns: 0, runningNs: 0 }, now] = [this.readings.get(tid), this.schedstat(pid, tid)];
    if (!now) return 0;
    if (this.readings.size >= MOST_THREADS_REMEMBERED) this.readings.clear();
    this.readings.set(tid, now);
    const ranNs = now.runningNs - before.runningNs;
    // A running thread's time lags behind, so its present turn is left out.
    return ranNs > 0 ? Math.max(now.turns - before.turns - 1, 0) / ranNs : 0;
  }
}

const [CLOCK_MONOTONIC, CLOSE_ON_EXEC] = [1, 0o2000000];
const [SOON_NS, LATE_NS, TRIES] = [200_000n, 900_000_000n, 15];

/** How much longer it takes here to set and cancel a timer that is the next to go off. */
function timerCostMs(): number {
  const { libc, close } = system();
  const timer = libc.func("int timerfd_create(int, int)")(CLOCK_MONOTONIC, CLOSE_ON_EXEC);
  const set = libc.func("int timerfd_settime(int, int, void *, void *)");
  const [soon, late] = [SOON_NS, LATE_NS].map((afterNs) => {
    const settings = [afterNs, 0n].map((ns) => BigInt64Array.of(0n, 0n, 0n, ns));
    const times = Array.from({ length: TRIES }, () => {
      const start = performance.now();
      for (const setting of settings) set(timer, 0, setting, null);
      return performance.now() - start;
    });
    return times.sort((a, b) => a - b)[TRIES >> 1];
  });
  close(timer);
  return soon - late;
}
