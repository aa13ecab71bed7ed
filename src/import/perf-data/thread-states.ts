/**
 * What `record --blocked` learns from /proc and the kernel does not record. perf refuses a file with a type of record that
 * it does not know, so these are records of a counter's value, which it passes over, with a flag of our own.
 *
 *     header │ pid │ tid │ value │ running time │ kind │ the system call's name │ the first event's closing fields
 */
import { stringAt } from "../../util/cursor.ts";
import { STATE_KINDS, type ThreadState } from "../records.ts";
import type { PerfEvent } from "./event.ts";
import { RecordType, readUnsigned } from "./format.ts";
import { recordOf, u32s, u64s } from "./made-records.ts";

export const THREAD_STATE_FLAG = 1 << 11;
const [VALUE_AT, RUNNING_AT, KIND_AT, NAME_AT, NAME_BYTES] = [16, 24, 32, 33, 23];
export const THREAD_STATE_BYTES = NAME_AT + NAME_BYTES;

export function threadStateRecord(first: PerfEvent, time: bigint, state: ThreadState): Uint8Array {
  const { kind, pid, tid, value, runningNs = 0, syscall = "" } = state;
  const trailer = Buffer.alloc(first.tidFromEnd);
  trailer.set(u32s(pid, tid));
  trailer.writeBigUInt64LE(time, trailer.length - first.timeFromEnd);
  const name = Buffer.concat([Buffer.from(syscall)], NAME_BYTES);
  return recordOf(
    RecordType.Read,
    THREAD_STATE_FLAG,
    u32s(pid, tid),
    u64s(value, runningNs),
    Uint8Array.of(STATE_KINDS.indexOf(kind)),
    name,
    trailer,
  );
}

export function readThreadState(record: Uint8Array, view: DataView): ThreadState {
  return {
    kind: STATE_KINDS[record[KIND_AT]],
    pid: view.getInt32(8, true),
    tid: view.getInt32(12, true),
    value: readUnsigned(view, VALUE_AT),
    runningNs: readUnsigned(view, RUNNING_AT),
    syscall: stringAt(record.subarray(NAME_AT, THREAD_STATE_BYTES), 0),
  };
}
