/**
 * Tells a thread that waits for work from one whose work waits. A worker's loop looks like this:
 *
 *     worker ─┬─ next_job ─ wait        idle: it parts from the thread's work further out than any other wait
 *             └─ run_job ─┬─ compute
 *                         └─ ask_server ─ wait
 */
import type { StackReading } from "./wait-stacks.ts";

export interface Activity {
  reading: StackReading;
  /** Samples on a CPU, or waits. */
  count: number;
}

export interface Sleep extends Activity {
  syscall: string | null;
}

/** Any thread can be idle in these. */
const FOR_EVENTS =
  /^(epoll_p?wait2?|p?poll|p?select6?|accept4?|pause|rt_sig(timedwait|suspend)|wait4|waitid|waitpid|restart_syscall)/;
/** In a process's first thread these are the program's own progress. */
const FOR_WORK = /^(futex|read$|readv|recv|msgrcv|mq_timedreceive|io_p?getevents|io_uring_enter)/;
const FOR_THREADS = /pthread_(clock|timed)?join|Thread\.join|thread::join|_wait_for_tstate_lock/;
const LOCK_WORD = /^(lock|rwlock|rdlock|wrlock|timedlock|lwlock|mutex|rwmutex|semacquire|gil)$/;
/** A wait for a condition passes through functions that are named after locks, which do not count. */
const CONDITION = /pthread_cond_|Condition|Condvar|condition_variable|\bCond\b|notesleep/;
const RELOCKING = /mutex_cond_lock/;

function takesLock({ user }: StackReading): boolean {
  const condition = user.findLastIndex((frame) => CONDITION.test(frame.function));
  return user.some(({ function: name }, at) => {
    const own =
      name
        .replace(/[(<].*/, "")
        .split(/::|\./)
        .at(-1) ?? "";
    const words = own
      .replace(/([a-z])([A-Z])/g, "$1_$2")
      .toLowerCase()
      .split("_");
    return at > condition ? words.some((word) => LOCK_WORD.test(word)) : RELOCKING.test(name);
  });
}

/** Whether it waits for a thread or a child process to end. */
export function awaitsExit(sleep: Sleep): boolean {
  return /^wait(4|id|pid)$/.test(sleep.syscall ?? "") || joinsThread(sleep);
}

function joinsThread({ reading }: Sleep): boolean {
  return reading.user.some((frame) => FOR_THREADS.test(frame.function));
}

function mayBeIdle({ reading, syscall }: Sleep, isFirstThread: boolean, onlyTicks: boolean): boolean {
  if (syscall === null || takesLock(reading) || reading.kernel.some((name) => /^io_schedule/.test(name))) return false;
  if (FOR_EVENTS.test(syscall)) return true;
  return !isFirstThread && (FOR_WORK.test(syscall) || (onlyTicks && syscall.includes("nanosleep")));
}

/** How many of a stack's outer frames most of some other activities share. */
function sharedDepth({ user }: StackReading, others: readonly Activity[]): number {
  const counts = new Float64Array(user.length + 1);
  for (const { reading, count } of others) {
    let depth = 0;
    while (depth < user.length && user[user.length - 1 - depth].id === reading.user.at(-1 - depth)?.id) depth++;
    counts[depth] += count;
  }
  let rest = counts.reduce((sum, count) => sum + count, 0) / 2;
  for (let depth = user.length; depth > 0; depth--) {
    rest -= counts[depth];
    if (rest < 0) return depth;
  }
  return 0;
}

/** Those of one thread's sleeps that are idle. `work` is what it did on a CPU. */
export function idleAmong(
  sleeps: readonly Sleep[],
  work: readonly Activity[],
  { isFirstThread, wakesOthers }: { isFirstThread: boolean; wakesOthers: boolean },
): Set<Sleep> {
  const ownOf = ({ reading }: Sleep): number | undefined => reading.user[reading.own]?.id;
  // A thread that sleeps in one place and wakes nobody keeps nobody waiting.
  const onlyTicks = !wakesOthers && sleeps.every((sleep) => ownOf(sleep) === ownOf(sleeps[0]));
  const candidates = sleeps.filter((sleep) => mayBeIdle(sleep, isFirstThread, onlyTicks));
  const depths = candidates.map(({ reading }) => (candidates.length > 1 ? sharedDepth(reading, work) : 0));
  const least = depths.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
  const joins = sleeps.filter(joinsThread);
  return new Set([...candidates.filter((_, at) => depths[at] === least), ...joins]);
}
