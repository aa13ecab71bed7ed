/** When things in a recording happened by the clock that dates files, as far as this machine can tell. In milliseconds. */

import type { MappingRecord, RecordingInfo } from "../../profile/recording-info.ts";
import { lazy } from "../../util/memo.ts";
import type { LocateOptions } from "./search.ts";

/** perf's clock counts from boot, but is not corrected by NTP as the monotonic one is. */
const DRIFT = 1e-4;
const SLACK = 50;
/** perf reads build ids about this long after its last sample, at most. */
const TIME_TO_FINISH = 1000;

export class RecordingClock {
  constructor(
    private readonly info: RecordingInfo,
    private readonly options: LocateOptions,
  ) {}

  /** The latest that a mapping can have been made. */
  mappedBy({ timeNs }: MappingRecord): number {
    const { recordedAt = Infinity } = this.options;
    // perf makes up untimed records for what was mapped before it started.
    const time = timeNs ?? this.info.sampledNs?.first;
    if (time === undefined) return recordedAt;
    const toEnd = Math.max(0, (this.info.sampledNs?.last ?? time) - time) / 1e6;
    return Math.min(this.sinceBoot(time), recordedAt - toEnd * (1 - DRIFT) + Math.min(SLACK, toEnd));
  }

  /** The latest that perf can have read the build ids. Infinite if nothing says. */
  endedBy(): number {
    const { recordedAt = Infinity } = this.options;
    const last = this.info.sampledNs?.last;
    if (last === undefined || this.isOriginal()) return recordedAt;
    return Math.min(recordedAt, this.sinceBoot(last) + TIME_TO_FINISH);
  }

  /** After a reboot or a suspension this is too late, and so still a bound. */
  private sinceBoot(timeNs: number): number {
    const boot = this.boot();
    const { createdAt = 0 } = this.options;
    // No sample is older than the file that perf wrote it to, unless its clock lags.
    const lags = this.isOriginal() && boot + (this.info.sampledNs?.first ?? 0) / 1e6 < createdAt - SLACK;
    return lags ? Infinity : boot + (timeNs / 1e6) * (1 + DRIFT) + SLACK;
  }

  private readonly boot = lazy(() => Date.now() - Number(process.hrtime.bigint()) / 1e6);

  /** A copy takes less time to write than the recording took. */
  private isOriginal(): boolean {
    const { recordedAt, createdAt } = this.options;
    const { first = 0, last = Infinity } = this.info.sampledNs ?? {};
    return recordedAt !== undefined && createdAt !== undefined && recordedAt - createdAt >= (last - first) / 1e6;
  }
}
