/** The line that starts a sample, in `perf script` and in `perf trace`. */
import { remember } from "../../../util/memo.ts";
import { LONGEST_COMM, NO_TASK, type Task } from "../printed.ts";

export interface SampleLine {
  form: "perf script" | "perf trace";
  task: Task;
  timeLow: number;
  timeHigh: number;
  period: number;
  event: string | undefined;
  /** What follows the event's name: a payload, the sampled address, or a side-band record. */
  rest: string;
  /** False if prose could look like this, so that only frames can show it to be a sample. */
  certain: boolean;
}

/** The fields up to the event's name are short; not looking further keeps every pattern's cost bounded. */
const HEAD_LENGTH = 256;
const MAX_REMEMBERED_TASKS = 1 << 16;
const FULL_TIME = /(?<!\S)(\d{1,11})\.(\d{6,9}):(?!\S)/;
const ANY_TIME = /(?<!\S)(\d{1,11})\.(\d{1,9}):(?!\S)/;
const PERIOD_AND_EVENT = /^(?:\s{1,10}(\d{1,20})(?!\S))?(?:\s+(?!PERF_RECORD_)(\S+):(?!\S))?/;
const EVENT_AFTER_NUMBER = /(?<=(?:^|[\s/[])-?\d+\]?\s+)([^\s\d]\S*):(?!\S)/;
const EVENT = /(?<!\S)(\S+):(?!\S)/;
/** A period fills ten columns, and a tid at most seven. */
const PERIOD_COLUMNS = /(?<!\S)(?=[ \d]{10}$) *(\d+)$|(?<=\d\]?)\s+(\d{8,20})$/;
const TIME_OF_DAY = /(?<!\S)\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+$/;
const MISC_FLAGS = /(?<=[\d\]])\s+[KUHGgMESp]{1,3}$/;
const TASK = /(?:(?<!\S)(-?\d{1,10})(?:\/(-?\d{1,10}))?)?(?:\s*(?<!\S)\[(-?\d{1,5})\])?$/;

const tasks = new Map<string, Task>();

function parseTask(text: string): Task {
  if (tasks.size > MAX_REMEMBERED_TASKS) tasks.clear();
  return remember(tasks, text, () => {
    const fields = text.trim().replace(TIME_OF_DAY, "").trimEnd().replace(MISC_FLAGS, "");
    const { 1: first, 2: second, 3: cpu, index } = TASK.exec(fields) as RegExpExecArray;
    const comm = fields.slice(0, index).trimEnd() || undefined;
    return { comm, pid: second ? Number(first) : -1, tid: Number(second ?? first ?? -1), cpu: Number(cpu ?? -1) };
  });
}

/** Exact beyond 2^53: the low half is worked out modulo 2^32, and the high half needs few digits. */
export function timeHalves(seconds: number, nanoseconds: number): { timeLow: number; timeHigh: number } {
  const timeLow = (Math.imul(seconds, 1e9) + nanoseconds) >>> 0;
  return { timeLow, timeHigh: Math.round((seconds * 1e9 + nanoseconds - timeLow) / 2 ** 32) >>> 0 };
}

/** `comm pid/tid [cpu] time: period event: rest`, with a time or an event at least. */
export function parseScriptLine(line: string): SampleLine | undefined {
  const head = line.slice(0, HEAD_LENGTH);
  const time = FULL_TIME.exec(head) ?? ANY_TIME.exec(head);
  if (!time) {
    const event = EVENT_AFTER_NUMBER.exec(head) ?? EVENT.exec(head);
    return event ? untimed(head.slice(0, event.index), event[1], line.slice(event.index + event[0].length)) : undefined;
  }
  const after = time.index + time[0].length;
  const [fields, period, event] = PERIOD_AND_EVENT.exec(head.slice(after)) as RegExpExecArray;
  const task = parseTask(head.slice(0, time.index));
  const { timeLow, timeHigh } = timeHalves(Number(time[1]), Number(time[2]) * 10 ** (9 - time[2].length));
  const certain = time[2].length >= 6 || (task.cpu >= 0 && event !== undefined);
  const rest = line.slice(after + fields.length);
  return { form: "perf script", task, timeLow, timeHigh, period: Number(period ?? 1), event, rest, certain };
}

/** The same with neither: a few words and numbers at most. */
export function parseBareLine(fields: string, rest: string): SampleLine | undefined {
  return fields.length > HEAD_LENGTH ? undefined : untimed(fields, undefined, rest);
}

function untimed(text: string, event: string | undefined, rest: string): SampleLine | undefined {
  const fields = text.trimEnd();
  const found = PERIOD_COLUMNS.exec(fields);
  const task = parseTask(fields.slice(0, found?.index));
  if (task.comm && task.comm.length > LONGEST_COMM && task.tid < 0) return undefined;
  const period = Number(found?.[1] ?? found?.[2] ?? 1);
  return { form: "perf script", task, timeLow: 0, timeHigh: 0, period, event, rest, certain: false };
}

const TRACE_START = /^\s*(?:(\d{1,14})\.(\d{3})|\?) +(?:\((?: *\d+\.\d+ ms| *\??\s*)\): +)?(?:\[(\d{1,5})\] )?/;
const TRACE_EVENT =
  /^(?:(.{0,16}?)\/(\d{1,10}) +|(\d{1,10}) +)?(?:\.\.\. \[continued\]: )?([a-z_][^\s(]*?)(?::?\(| \[|:\S+=)/i;

/** `time (duration): comm/tid name(arguments) = result`, where the time is in milliseconds. */
export function parseTraceLine(line: string): SampleLine | undefined {
  const start = TRACE_START.exec(line.slice(0, HEAD_LENGTH));
  const found = start && TRACE_EVENT.exec(line.slice(start[0].length, HEAD_LENGTH));
  if (!start || !found) return undefined;
  const [, comm, tid, loneTid, name] = found;
  const milliseconds = Number(start[1] ?? 0);
  return {
    form: "perf trace",
    task: { ...NO_TASK, comm: comm || undefined, tid: Number(tid ?? loneTid ?? -1), cpu: Number(start[3] ?? -1) },
    ...timeHalves(Math.floor(milliseconds / 1000), (milliseconds % 1000) * 1e6 + Number(start[2] ?? 0) * 1000),
    period: 1,
    event: /^\w+$/.test(name) && !name.endsWith("fault") && start[0].includes("(") ? "syscalls" : name,
    rest: line.slice(start[0].length + found[0].length),
    certain: start[0].includes("(") || tid !== undefined,
  };
}
