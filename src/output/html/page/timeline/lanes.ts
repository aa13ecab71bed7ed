/** Draws the lanes: how much of each moment a thread ran, waited for a CPU, and slept. */

import type { Profile, TimeRange } from "../../../../profile/profile.ts";
import type { Lane, LaneQuestion, State } from "../../../../query/lanes.ts";
import { lanesOf, STATES } from "../../../../query/lanes.ts";
import { grouped } from "../../../../util/text.ts";
import { threadChoice } from "../report/threads.ts";

export const LANE_HEIGHT = 16;
const [MOST_BUCKETS, FEWEST_BUCKETS] = [600, 40];
/** Lanes times buckets, which bounds the memory of a recording with thousands of threads. */
const MOST_CELLS = 2_000_000;
const MOST_LANES = 100;

export interface ShownLane extends Pick<Lane, State> {
  label: string;
  /** The choice of threads that selects it. Undefined for a sum of unlike ones. */
  choice: string | undefined;
  /** The nanoseconds in a bucket that fill the height. */
  full: number;
}

/** All threads together come first, and the least busy are summed in the last. */
export function shownLanes(
  profile: Profile,
  by: LaneQuestion["by"],
  range: TimeRange,
): { lanes: ShownLane[]; hasWaits: boolean } {
  const buckets = Math.max(Math.min(MOST_BUCKETS, Math.floor(MOST_CELLS / profile.threads.length)), FEWEST_BUCKETS);
  const { lanes, bucketNs, hasWaits } = lanesOf(profile, { by, buckets, range });
  const shown = (label: string, choice: string | undefined, members: Lane[], states: readonly State[]): ShownLane => {
    const [running, queued, asleep] = STATES.map((state) => {
      const sums = new Float64Array(buckets);
      if (states.includes(state))
        for (const lane of members) for (let at = 0; at < buckets; at++) sums[at] += lane[state][at];
      return sums;
    });
    const tallest = running.reduce((most, own, at) => Math.max(most, own + queued[at] + asleep[at]), 0);
    // Sampling puts a little more in some buckets than they last, and one thread cannot do more than fill them.
    return {
      label,
      choice,
      running,
      queued,
      asleep,
      full: members.length === 1 && by === "thread" ? bucketNs : Math.max(tallest, bucketNs),
    };
  };
  const busiest = new Set(lanes.toSorted((a, b) => b.totals.running - a.totals.running).slice(0, MOST_LANES));
  const others = lanes.filter((lane) => !busiest.has(lane));
  const own = [...busiest].map((lane) => {
    const id = lane.tid ?? lane.pid;
    const first = lane.threads.find((row) => profile.threads[row].comm === lane.name) ?? lane.threads[0];
    return shown(
      id < 0 ? lane.name : `${lane.name} ${id}`,
      threadChoice(by === "thread" ? "tid" : "pid", first),
      [lane],
      STATES,
    );
  });
  const busy = ["running", "queued"] as const;
  return {
    hasWaits,
    lanes: [
      ...(lanes.length > 1 ? [shown("All threads", "", lanes, busy)] : []),
      ...own,
      ...(others.length > 0 ? [shown(`${grouped(others.length)} others`, undefined, others, busy)] : []),
    ],
  };
}

/** A pixel across is a bucket, and the style sheet stretches it. */
export function paintLanes(canvas: HTMLCanvasElement, lanes: readonly ShownLane[]): void {
  canvas.width = lanes[0]?.running.length ?? 1;
  canvas.height = Math.max(lanes.length, 1) * LANE_HEIGHT;
  canvas.style.height = `${canvas.height}px`;
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const room = LANE_HEIGHT - 2;
  const colours = STATES.map((state) => getComputedStyle(canvas).getPropertyValue(`--${state}`));
  for (const [row, lane] of lanes.entries()) {
    const floors = new Float64Array(canvas.width);
    for (const [index, state] of STATES.entries()) {
      context.fillStyle = colours[index];
      context.beginPath();
      for (const [x, ns] of lane[state].entries()) {
        // A short burst must not vanish.
        const height =
          ns > 0 ? Math.min(Math.max((room * ns) / lane.full, state === "running" ? 1 : 0), room - floors[x]) : 0;
        floors[x] += height;
        if (height > 0) context.rect(x, (row + 1) * LANE_HEIGHT - 1 - floors[x], 1, height);
      }
      context.fill();
    }
  }
}
