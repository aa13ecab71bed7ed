/**
 * Samples the CPU less often in a `Flood` or a `Crowd`. A new period would not reach the threads that exist. So the event
 * that is always open has the longest period, and twins with the shorter ones are switched on to take its place.
 */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { Observer } from "./outlet.ts";

/** None is a multiple of another. The first is still about the 99 Hz that is usual on servers. */
export const slowPeriod = (usualPeriod: number): number => 12 * usualPeriod + 1;
export const slowestPeriod = (usualPeriod: number): number => 32 * usualPeriod + 1;

/** Which of the clock's periods a sample has, if any. One whose timer was late has a multiple of it. */
export function clockPeriodOf(period: number, usualPeriod: number): number | undefined {
  return [usualPeriod, slowPeriod(usualPeriod), slowestPeriod(usualPeriod)].find((each) => period % each === 0);
}

export class SlowClock implements Observer {
  wasSlowed = false;
  private period: number;
  private earlierPeriod: number;
  private changedAtNs = 0;
  private repeatsEnabling = false;
  private readonly running: Set<number>;

  /** `setEnabled` switches the twin with a period, if there is one. */
  constructor(
    private readonly event: number,
    private readonly usualPeriod: number,
    private readonly wantedPeriod: () => number,
    private readonly setEnabled: (period: number, isEnabled: boolean) => void,
  ) {
    this.period = this.earlierPeriod = usualPeriod;
    this.running = new Set([usualPeriod]);
  }

  keeps({ pid, period, timeLow, timeHigh }: Sample, { index }: PerfEvent): boolean {
    const own = index === this.event ? clockPeriodOf(period, this.usualPeriod) : undefined;
    if (own === undefined) return true;
    const isRecent = timeHigh * 2 ** 32 + timeLow >= this.changedAtNs;
    // An exec enables a command's events again.
    if (isRecent) this.running.add(own);
    // The command inherits the twins from this thread, so they are switched on here too.
    return own === (isRecent ? this.period : this.earlierPeriod) && pid !== process.pid;
  }

  /** In a crowd, draining the rings first would use up this thread's turn. */
  roundBegins(): void {
    const { period: earlier, running } = this;
    const period = this.wantedPeriod();
    // Reaching every thread takes a while, and the earlier samples count meanwhile. One that is being born can miss it.
    if (period !== earlier || this.repeatsEnabling) this.setEnabled(period, true);
    this.repeatsEnabling = period !== earlier;
    if (period !== earlier)
      [this.period, this.earlierPeriod, this.changedAtNs] = [period, earlier, Number(process.hrtime.bigint())];
    for (const other of running) if (other !== period) this.setEnabled(other, false);
    this.wasSlowed ||= period !== this.usualPeriod;
    running.clear();
    running.add(period);
  }

  roundEnded(): void {
    this.roundBegins();
  }
}
