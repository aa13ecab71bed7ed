/**
 * When a sleep will time out. The timer goes off outside the recorded threads, but each sets its own just before it sleeps.
 * These samples have no stack, and go into the recording as the thread's state.
 */
import { EventType } from "../../import/perf-data/event-names.ts";
import { AttrField, readUnsigned, SampleField } from "../../import/perf-data/format.ts";
import type { ThreadState } from "../../import/records.ts";
import { Attribute } from "./attribute.ts";
import type { OpenEvent } from "./open-events.ts";
import type { TimerTracepoint } from "./protocol.ts";

const { Identifier, Tid, Time, Raw } = SampleField;
const [PID_AT, TID_AT, TIME_AT, RAW_AT] = [16, 20, 24, 36];
/** No machine has been up for 30 years, so a later time is a date. */
const LEAST_DATE_NS = 1e18;

/** It is enabled and inherited as another of the waits' events is. Kernels before 6.4 refuse the filter. */
export function deadlineEvent({ id }: TimerTracepoint, like: Attribute): OpenEvent {
  const attribute = Attribute.of(EventType.Tracepoint, id).setWord(AttrField.Period, 1);
  attribute.setWord(AttrField.SampleType, Identifier | Tid | Time | Raw);
  for (const flag of ["disabled", "enableOnExec", "inherit"] as const) attribute.set({ [flag]: like.has(flag) });
  const filter = "function.function == hrtimer_wakeup";
  return { name: "timer:hrtimer_start", attribute, descriptors: [], ids: [], isForWaits: true, filter, twins: [] };
}

export function readDeadline({ expiresAt }: TimerTracepoint, view: DataView, at: number): [ThreadState, time: bigint] {
  const expires = readUnsigned(view, at + RAW_AT + expiresAt);
  // The date is known only to a millisecond, so this errs on the early side.
  const value = expires < LEAST_DATE_NS ? expires : expires - (Date.now() + 1) * 1e6 + Number(process.hrtime.bigint());
  const [pid, tid] = [view.getInt32(at + PID_AT, true), view.getInt32(at + TID_AT, true)];
  return [{ kind: "deadline", pid, tid, value: Math.max(value, 0) }, view.getBigUint64(at + TIME_AT, true)];
}
