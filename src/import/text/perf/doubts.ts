import { ELIDED, LONGEST_COMM, NO_TASK, type PrintedFrame, type Task, type TextSample } from "../printed.ts";

const USUAL_EVENT = /cycles|clock|instructions|faults|miss|cache|branch|switch|migrations|loads|stores|\w[:/]\w/;

/** What prose could have put there, of a sample that lacks some of perf's usual fields. */
export function doubtOf(
  task: Task,
  hasTime: boolean,
  event: string | undefined,
  frames: PrintedFrame[],
): TextSample["doubtful"] {
  const hasTask = task.tid >= 0 && (task.comm?.length ?? 0) <= LONGEST_COMM;
  const isHead = hasTime ? hasTask || event !== undefined : USUAL_EVENT.test(event ?? "");
  if (frames.length === 0) return hasTask && isHead && event !== undefined ? undefined : "stack";
  if (isHead) return undefined;
  const shown = frames.filter((frame) => frame !== ELIDED);
  if (shown.length < 2 || (!hasTask && shown.every(isOnlyAddress))) return "stack";
  return task === NO_TASK || (hasTask && event === undefined) ? undefined : "first line";
}

function isOnlyAddress({ symbol, module }: PrintedFrame): boolean {
  return symbol === undefined && module === undefined;
}
