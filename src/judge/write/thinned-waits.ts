/**
 * Under a flood of switches the recorder samples only some waits, though it times them all. Each of the others takes the
 * stack of a sampled one of the same thread and about the same length and time, so the sums are those of a stratified sample.
 */
import type { WaitId, WaitLog } from "../../import/capture/wait-log.ts";
import { NONE, WaitFlag } from "../../profile/profile.ts";
import { remember } from "../../util/memo.ts";

/** The waits as one switch event sampled them. The arrays are by wait. */
export interface PlacedWaits {
  event: number;
  waits: Int32Array;
  /** `NONE` while it has none. */
  trace: Int32Array;
  /** The wait whose waker stands for this one's: itself, or `NONE` if it is unknown. */
  wakerFrom: Int32Array;
  flags: Uint8Array;
}

/** A sleep this long is too rare for another to stand for it. The recorder reads such a thread's stack while it sleeps. */
const LONG_NS = 50e6;
/** Lenders are drawn from this many on either side in time. */
const NEIGHBOURS = 32;
const CLASSES = 64;
/** A preemption's length says nothing of where the thread was, so all of them are in one class. */
const PREEMPTED = CLASSES - 1;
const NEAREST_FIRST = [0, 1, -1, 2, -2];

/** The lenders of one kind in order of time, and how far the borrowers have come. */
class Lenders {
  readonly waits: WaitId[] = [];
  private passed = 0;
  private turn = 0;

  near(borrower: WaitId): WaitId {
    const { waits } = this;
    while (waits[this.passed] < borrower) this.passed++;
    const [from, to] = [Math.max(this.passed - NEIGHBOURS, 0), Math.min(this.passed + NEIGHBOURS, waits.length)];
    return waits[from + (this.turn++ % (to - from))];
  }
}

/** Calls `lend` for each borrower that has a lender in its group. */
function match(
  log: WaitLog,
  waits: Int32Array,
  groupOf: (wait: WaitId) => number,
  roleOf: (wait: WaitId) => "lender" | "borrower" | undefined,
  lend: (borrower: WaitId, lender: WaitId) => void,
): void {
  const lenders = new Map<number, Lenders>();
  const keyOf = (wait: WaitId): number =>
    CLASSES * groupOf(wait) + (log.has(wait, "Preempted") ? PREEMPTED : Math.floor(Math.log2(log.lengthOf(wait) + 4)));
  const borrowers = waits.filter((wait) => {
    const role = log.flags.get(wait) & (WaitFlag.Lost | WaitFlag.First) ? undefined : roleOf(wait);
    if (role === "lender") remember(lenders, keyOf(wait), () => new Lenders()).waits.push(wait);
    return role === "borrower" && (log.lengthOf(wait) < LONG_NS || log.has(wait, "Preempted"));
  });
  for (const wait of borrowers) {
    const key = keyOf(wait);
    const step = NEAREST_FIRST.find((each) => lenders.has(key + each));
    if (step !== undefined) lend(wait, (lenders.get(key + step) as Lenders).near(wait));
  }
}

export function borrowStacks(log: WaitLog, { waits, trace, flags }: PlacedWaits): void {
  match(
    log,
    waits,
    (wait) => log.task.get(wait),
    // Being found asleep depends on a wait's length, so those are no fair sample.
    (wait) => (trace[wait] === NONE ? "borrower" : log.syscalls.has(wait) ? undefined : "lender"),
    (borrower, lender) => {
      trace[borrower] = trace[lender];
      flags[borrower] |= WaitFlag.Borrowed;
    },
  );
}

/** For the waits that ended while wake-ups were not being sampled. */
export function borrowWakers(log: WaitLog, { waits, trace, wakerFrom, flags }: PlacedWaits): void {
  const wasWatched = (wait: WaitId): boolean =>
    !log.has(wait, "Unwatched") || log.has(wait, "TimedOut") || log.wakerOf(wait) >= 0;
  for (const wait of waits) {
    wakerFrom[wait] = wasWatched(wait) ? wait : NONE;
    if (wasWatched(wait)) flags[wait] &= ~WaitFlag.Unwatched;
  }
  const roleOf = (wait: WaitId): "lender" | "borrower" | undefined => {
    if (trace[wait] === NONE || flags[wait] & (WaitFlag.Preempted | WaitFlag.Unfinished)) return undefined;
    if (!wasWatched(wait)) return "borrower";
    return flags[wait] & WaitFlag.Borrowed || log.has(wait, "Unwatched") ? undefined : "lender";
  };
  match(
    log,
    waits,
    (wait) => trace[wait],
    roleOf,
    (borrower, lender) => {
      wakerFrom[borrower] = lender;
      flags[borrower] = (flags[borrower] & ~WaitFlag.Unwatched) | (flags[lender] & WaitFlag.TimedOut);
    },
  );
}
