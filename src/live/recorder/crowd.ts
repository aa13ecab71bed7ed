/**
 * Whether the recorded threads leave this one too little of a CPU. Without privilege it gets one thread's share, so among
 * hundreds of busy ones it waits for seconds, while the rings fill at the full rate.
 */
import { RecordType } from "../../import/perf-data/format.ts";
import { runnableThreads } from "../../util/proc.ts";
import type { Observer } from "./outlet.ts";

/** Busy threads for each CPU that make a crowd: at first, and at the least once samples were lost. It ends at half that. */
const [USUAL_CROWD, SMALLEST_CROWD] = [128, 16];
/** Once a crowd is at work, this thread may not get to act for seconds. So one is expected for this long after its birth. */
const EXPECTED_MS = 150;

export class Crowd implements Observer {
  isPresent = false;
  wasPresent = false;
  private limit = USUAL_CROWD;
  private hasLost = false;
  /** How many threads there were a moment ago. */
  private earlier = { threads: Number.POSITIVE_INFINITY, at: Number.NEGATIVE_INFINITY };
  private expectedUntil = 0;

  constructor(
    private readonly cpus: number,
    private readonly runnable: () => number = runnableThreads,
    /** The recorded ones that are alive. */
    public threads = 0,
  ) {}

  otherRecord(type: number): void {
    if (type === RecordType.Fork) this.threads++;
    else if (type === RecordType.Exit) this.threads--;
    else if (type === RecordType.Lost) this.hasLost = true;
  }

  roundBegins(now = performance.now()): void {
    const { threads, cpus } = this;
    // Other programs' threads hold the recorded ones back as much as this one, so the rings fill slowly.
    const busy = threads > cpus ? Math.min(threads, this.runnable()) / cpus : 0;
    if (this.hasLost && busy > SMALLEST_CROWD) this.limit = Math.min(this.limit, Math.max(busy / 2, SMALLEST_CROWD));
    this.hasLost = false;
    const isBusy = busy > (this.isPresent ? this.limit / 2 : this.limit);
    if (threads - this.earlier.threads > USUAL_CROWD * cpus) this.expectedUntil = now + EXPECTED_MS;
    if (now - this.earlier.at > EXPECTED_MS) this.earlier = { threads, at: now };
    this.isPresent = isBusy || now < this.expectedUntil;
    this.wasPresent ||= isBusy;
  }

  roundEnded(): void {
    this.roundBegins();
  }
}
