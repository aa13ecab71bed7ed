/** What our own recorder needs of tracefs to open the scheduler's tracepoints, and readers to decode them. */
import { RecordType } from "../../import/perf-data/format.ts";
import { recordOf, u32s, u64s } from "../../import/perf-data/made-records.ts";
import { parseFields } from "../../profile/tracepoint-fields.ts";
import { lazy } from "../../util/memo.ts";
import { readTracefs } from "../machine/tracefs.ts";
import type { TimerTracepoint } from "../recorder/protocol.ts";

const TIMER = "timer:hrtimer_start";
const NAMES = ["sched:sched_switch", "sched:sched_waking", TIMER];
const HEADERS = ["header_page", "header_event"];

const files = lazy(() =>
  readTracefs([...HEADERS, ...NAMES.map((name) => `${name.replace(":", "/")}/format`)].map((path) => `events/${path}`)),
);
const formatOf = (name: string): string | undefined =>
  NAMES.includes(name) ? files()?.[HEADERS.length + NAMES.indexOf(name)] : undefined;

/** Undefined for any other, and where tracefs cannot be read. */
export function tracepointId(name: string): number | undefined {
  return Number(formatOf(name)?.match(/^ID: (\d+)/m)?.[1]) || undefined;
}

export function timerTracepoint(): TimerTracepoint | undefined {
  const [id, field] = [
    tracepointId(TIMER),
    parseFields(formatOf(TIMER) ?? "").find(({ name }) => name === "softexpires"),
  ];
  return id && field ? { id, expiresAt: field.offset } : undefined;
}

/** perf's record of the tracepoints' formats, with its data. Undefined if no event is one of them. */
export function tracingDataRecord(events: readonly string[], pageSize: number): Uint8Array | undefined {
  const formats = events.flatMap((name) => formatOf(name.replace(/\/.*/, "")) ?? []);
  if (formats.length === 0) return undefined;
  const text = (string: string): Uint8Array => Buffer.from(`${string}\0`);
  const sized = (string = ""): Uint8Array[] => [u64s(Buffer.byteLength(string)), Buffer.from(string)];
  const [isBigEndian, longBytes] = [0, 8];
  const data = Buffer.concat([
    ...[text("\x17\x08Dtracing0.6"), Uint8Array.of(isBigEndian, longBytes), u32s(pageSize)],
    ...HEADERS.flatMap((name, at) => [text(name), ...sized(files()?.[at])]),
    // None of ftrace's own events, and one system.
    ...[u32s(0, 1), text("sched"), u32s(formats.length), ...formats.flatMap((format) => sized(format))],
    // No kernel symbols, printk formats or names of tasks.
    ...[u32s(0, 0), u64s(0)],
  ]);
  const size = (data.length + 7) & ~7;
  return Buffer.concat([recordOf(RecordType.TracingData, 0, u32s(size, 0)), Buffer.concat([data], size)]);
}
