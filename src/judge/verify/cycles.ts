import type { Judgement } from "./judgement.ts";

const LONGEST_PERIOD = 40;
const FEWEST_TURNS = 3;

export interface Loop {
  /** The index of the first frame that repeats to the end. */
  start: number;
  period: number;
}

/** A walk that loops runs on to the depth limit, so look for user frames that repeat right up to the end. */
export function repeatingTail({ frames, length, firstUser }: Judgement): Loop | undefined {
  let best: Loop | undefined;
  for (let period = 1; period <= LONGEST_PERIOD; period++) {
    let start = length - period;
    while (start > firstUser && frames[start - 1] === frames[start - 1 + period]) start--;
    const repeats = start >= firstUser && length - start >= Math.max(FEWEST_TURNS * period, 8);
    if (repeats && (!best || start < best.start)) best = { start, period };
  }
  return best;
}
