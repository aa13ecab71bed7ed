/**
 * Samples the CPU less often while threads switch very fast. A clock event sets a timer at each switch, and in a virtual
 * machine that takes microseconds, unless the timer is due after the kernel's next tick. So under `--blocked` the event that
 * is always open has a long period, and a twin with the usual one takes its place except in such a flood. The same serves
 * in a `Crowd`, since a new period would not reach the threads that exist.
 */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { Misc, RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { Crowd } from "./crowd.ts";
import type { Observer } from "./outlet.ts";

export const slowPeriod = (usualPeriod: number): number => 32 * usualPeriod + 1;

/** A flood has this many switches in a millisecond, both of wall time and of the threads' CPU time. It ends at half that. */
const FLOOD_PER_MS = 5;
/** What was seen counts half as much after this long. */
const HALF_LIFE_MS = 100;

export class SlowClock implements Observer {
  private isFlood = false;
  private isSlow = false;
  private changedAtNs = 0;
  private isUsualOn = true;
  /** All three decay. */
  private switches = 0;
  private cpuMs = 0;
  private wallMs = HALF_LIFE_MS;
  private decayedAt = performance.now();

  constructor(
    private readonly event: number,
    private readonly usualPeriod: number,
    private readonly setUsualEnabled: (isEnabled: boolean) => void,
    private readonly crowd?: Pick<Crowd, "isPresent">,
  ) {}

  keeps({ pid, period, timeLow, timeHigh }: Sample, { index }: PerfEvent): boolean {
    // A sample whose timer was late has a multiple of its period.
    const isSlowSample = period % slowPeriod(this.usualPeriod) === 0;
    if (index !== this.event || !(isSlowSample || period % this.usualPeriod === 0)) return true;
    const isRecent = timeHigh * 2 ** 32 + timeLow >= this.changedAtNs;
    // An exec enables a command's events again.
    this.isUsualOn ||= isRecent && !isSlowSample;
    // The command inherits the twin from this thread, so it is switched on here too.
    if (isSlowSample !== (isRecent === this.isSlow) || pid === process.pid) return false;
    this.cpuMs += period / 1e6;
    return true;
  }

  otherRecord(type: number, record: DataView): void {
    if (type === RecordType.Switch && record.getUint16(4, true) & Misc.SwitchOut) this.switches++;
  }

  /** In a crowd, draining the rings first would use up this thread's turn. */
  roundBegins(): void {
    const isSlow = this.isFlood || Boolean(this.crowd?.isPresent);
    // Reaching every thread takes a while, and the slow samples count meanwhile.
    if (!isSlow && !this.isUsualOn) this.setUsualEnabled(true);
    if (isSlow !== this.isSlow) this.changedAtNs = Number(process.hrtime.bigint());
    if (isSlow && this.isUsualOn) this.setUsualEnabled(false);
    [this.isSlow, this.isUsualOn] = [isSlow, !isSlow];
  }

  roundEnded(): void {
    const now = performance.now();
    this.wallMs += now - this.decayedAt;
    this.isFlood = this.switches > (this.isFlood ? FLOOD_PER_MS / 2 : FLOOD_PER_MS) * Math.max(this.wallMs, this.cpuMs);
    this.roundBegins();
    const kept = 0.5 ** ((now - this.decayedAt) / HALF_LIFE_MS);
    this.switches *= kept;
    this.cpuMs *= kept;
    this.wallMs *= kept;
    this.decayedAt = now;
  }
}
