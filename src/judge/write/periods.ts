import type { Capture } from "../../import/capture/capture.ts";
import type { SampleRow } from "../../import/capture/sample-log.ts";
import type { EventInfo } from "../../profile/recording-info.ts";
import { measurementOf } from "../../profile/recording-info.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { isTracepoint, parseEvents } from "../plan/events.ts";

/** In a nanosecond, far above what any core does. */
const [MOST_CYCLES, MOST_EVENTS] = [10, 100];
/** Under `-F` a period is the kernel's guess at the next, which may be this far off. */
const LEAST_NS = 1e8;
const FIRST_NS = 1e9;

/** Kernels and hypervisors now and then give a sample a period of 2^47 or so, which would outweigh all the others. */
export class Periods {
  /** By event. */
  readonly impossible: number[] = [];
  /** By the index of the sample: the period to use instead. */
  readonly corrected = new Map<number, number>();

  constructor({ info, log, traces, tasks }: Capture) {
    const rates = info.events.map(mostPerNanosecond);
    if (rates.every((rate) => rate === Number.POSITIVE_INFINITY)) return;
    const counters = new TupleTable();
    const lastTimes: number[] = [];
    const lastPeriods: number[] = [];
    let [index, start] = [-1, 0];
    log.visit(({ trace, task, cpu, timeLow, timeHigh, period, weight }: SampleRow) => {
      index++;
      const [event, time] = [traces.event(trace), timeHigh * 2 ** 32 + timeLow];
      if (time === 0 || weight !== 1) return;
      start ||= time;
      const counter = counters.intern(event, tasks[task].tid, cpu);
      const { opened } = info.events[event];
      const least = Math.max(LEAST_NS, opened?.isFrequency ? 1e9 / opened.rate : opened ? 0 : FIRST_NS);
      const elapsed = Math.max(time - (lastTimes[counter] ?? start - FIRST_NS), least);
      lastTimes[counter] = time;
      if (period <= rates[event] * elapsed) lastPeriods[event] = period;
      else {
        this.impossible[event] = (this.impossible[event] ?? 0) + 1;
        this.corrected.set(index, lastPeriods[event] ?? 1);
      }
    });
  }
}

/** A clock's period is set and not counted, and a tracepoint's can be any amount. */
function mostPerNanosecond({ name, periodUnit, periodIsBlocked, opened }: EventInfo): number {
  const measurement = measurementOf(name);
  const isFixed = opened !== undefined && !opened.isFrequency && opened.rate > 0;
  if (periodUnit === "nanoseconds" || periodIsBlocked || parseEvents(name).some(isTracepoint) || isFixed)
    return Number.POSITIVE_INFINITY;
  return /cycles/.test(measurement) ? MOST_CYCLES : MOST_EVENTS;
}
