/** Stretches in which a thread stays in one function, and which it is seldom in otherwise: one slow request, or a pause. */
import type { TimeRange } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import type { Activity } from "./activity.ts";
import { laneKey } from "./lanes.ts";

export interface Burst extends TimeRange {
  /** Its samples, as indexes of the activity. */
  indexes: number[];
}

/** From a thread's `first` sample to its `last`, nearly all have the place. */
interface Run {
  indexes: number[];
  first: number;
  last: number;
  place: number;
  /** The nanoseconds of those that do. */
  ns: number;
  /** The thread slept before it and after it, or was not there. */
  isBetweenSleeps: boolean;
}

const LEAST_SAMPLES = 5;
/** A stack can be broken, so this many samples in a row may lack the function. */
const MOST_MISSES = 1;
/** A thread that has no sample for longer than other programs' turns take has slept. */
const LONGEST_GAP_NS = 50e6;
/** A burst is on a CPU for this share of its time, and outside it the function runs for less than that. */
const BUSY_SHARE = 0.25;
const [MOST_CHANCE, NEARLY_ALL] = [0.001, 0.8];

/** Longest first. */
export function findBursts(activity: Activity, range: TimeRange, most: number): Burst[] {
  const { profile, times, ns } = activity;
  const threads = new Map<string, number[]>();
  const ofRow = profile.threads.map((thread) => remember(threads, laneKey(thread, "thread"), () => []));
  for (let at = 0; at < ns.length; at++) ofRow[activity.threads[at]].push(at);
  const spanOf = ({ indexes, first, last }: Run): TimeRange => ({
    from: Math.max(times[indexes[first]] - ns[indexes[first]] / 2, range.from),
    to: times[indexes[last]] + 1,
  });
  const lengthOf = ({ from, to }: TimeRange): number => to - from;
  // On a crowded machine nothing gets much of a CPU.
  const leastLoad = Math.min(BUSY_SHARE, activity.total / lengthOf(range));
  /** Among some samples, which last for `length` and come to `total`. */
  const standsOut = (run: Run, length: number, total: number): boolean => {
    const [own, elsewhere] = [lengthOf(spanOf(run)), activity.totals[run.place] - run.ns];
    // With misses allowed, each sample has two ways to prolong a run.
    const chance = ns.length * (1 - (1 - Math.min(elsewhere / (total - run.ns), 1)) ** 2) ** (run.last - run.first);
    const isRare = elsewhere < BUSY_SHARE * (length - own) && (run.isBetweenSleeps || chance < MOST_CHANCE);
    return isRare && own <= length / 2 && run.ns >= leastLoad * own;
  };
  const finder = new RunFinder(activity, (run) => standsOut(run, lengthOf(range), activity.total));
  for (const indexes of threads.values()) finder.scan(indexes);
  const runs = finder.runs.sort((a, b) => b.ns - a.ns);
  const overlap = (a: Run, b: Run): boolean => a.indexes === b.indexes && a.first <= b.last && b.first <= a.last;
  const fitOf = ({ ns, place }: Run): number => ns ** 2 / activity.totals[place];
  const chosen: Run[] = [];
  for (const run of runs) {
    if (chosen.length === most) break;
    const isNews = (longer: Run): boolean =>
      run.ns <= longer.ns / 2 && standsOut(run, lengthOf(spanOf(longer)), longer.ns);
    if (!chosen.every((longer) => !overlap(run, longer) || isNews(longer))) continue;
    // Its callers' runs go on into other work, so the edges are those of the function that is most its own.
    const alike = runs.filter((other) => overlap(run, other) && other.ns <= run.ns && other.ns >= NEARLY_ALL * run.ns);
    chosen.push(alike.reduce((best, other) => (fitOf(other) > fitOf(best) ? other : best)));
  }
  return chosen
    .map((run) => ({ ...spanOf(run), indexes: run.indexes.slice(run.first, run.last + 1) }))
    .sort((a, b) => lengthOf(b) - lengthOf(a));
}

class RunFinder {
  readonly runs: Run[] = [];
  /** By place, for its open run. `lasts` is -1 if it has none. */
  private readonly firsts: Int32Array;
  private readonly lasts: Int32Array;
  private readonly sums: Float64Array;

  constructor(
    private readonly activity: Activity,
    private readonly isWanted: (run: Run) => boolean,
  ) {
    this.firsts = new Int32Array(activity.placeCount);
    this.lasts = new Int32Array(activity.placeCount).fill(-1);
    this.sums = new Float64Array(activity.placeCount);
  }

  /** One thread's samples. */
  scan(indexes: number[]): void {
    const { activity, firsts, lasts, sums } = this;
    const { paths, pathIds, times, ns } = activity;
    const seen: number[] = [];
    const followsSleep = (at: number): boolean =>
      at === 0 ||
      at === indexes.length ||
      times[indexes[at]] - ns[indexes[at]] - times[indexes[at - 1]] > LONGEST_GAP_NS;
    const close = (place: number): void => {
      const first = firsts[place];
      const last = lasts[place];
      if (last - first + 1 < LEAST_SAMPLES) return;
      const run = {
        indexes,
        first,
        last,
        place,
        ns: sums[place],
        isBetweenSleeps: followsSleep(first) && followsSleep(last + 1),
      };
      if (this.isWanted(run)) this.runs.push(run);
    };
    let awakeSince = 0;
    for (let at = 0; at < indexes.length; at++) {
      const sample = indexes[at];
      if (followsSleep(at)) awakeSince = at;
      const path = paths[pathIds[sample]];
      const earliest = Math.max(at - 1 - MOST_MISSES, awakeSince);
      for (let depth = 0; depth < path.length; depth++) {
        const place = path[depth];
        if (lasts[place] < earliest) {
          if (lasts[place] < 0) seen.push(place);
          else close(place);
          firsts[place] = at;
          sums[place] = 0;
        }
        lasts[place] = at;
        sums[place] += ns[sample];
      }
    }
    for (const place of seen) {
      close(place);
      lasts[place] = -1;
    }
  }
}
