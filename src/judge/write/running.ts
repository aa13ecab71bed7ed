import type { Capture } from "../../import/capture/capture.ts";
import { measurementOf } from "../../profile/recording-info.ts";

/**
 * By event: the nanoseconds on a CPU that one of its period stands for, or 0. Only one measurement counts, a clock if there
 * is one. Cycles are turned into time at their mean rate over the threads' running time.
 */
export function runningRates(capture: Capture, periodSums: readonly number[]): number[] {
  const { info, waits, tasks } = capture;
  const names = info.events.map(({ name }) => measurementOf(name));
  const clock = info.events.findIndex(
    (event) => event.periodUnit === "nanoseconds" && !event.periodIsBlocked && !event.isOnlyCounted,
  );
  const chosen =
    clock >= 0 ? clock : info.events.findIndex((event, at) => /cycles/.test(names[at]) && !event.isOnlyCounted);
  const isChosen = (event: number): boolean => names[event] === names[chosen];
  if (clock >= 0 || chosen < 0) return names.map((_, event) => Number(isChosen(event)));
  const { log } = waits;
  const passes = tasks.map((task) => capture.passes(chosen, task));
  let ns = 0;
  for (const [task, { start, end }] of waits.lives) if (passes[task]) ns += end - start;
  for (let wait = 0; wait < log.length; wait++)
    if (passes[log.task.get(wait)]) ns -= log.lengthOf(wait) + log.unknown.get(wait);
  const cycles = periodSums.reduce((sum, part, event) => sum + (isChosen(event) ? part : 0), 0);
  return names.map((_, event) => (isChosen(event) ? Math.max(ns, 0) / (cycles || 1) : 0));
}
