/** Reads a sleeping thread's stack without waking or stopping it, and makes a sample of that. */
import { EventType, softwareEvent } from "../../import/perf-data/event-names.ts";
import { AttrField, MAX_RECORD_BYTES, RecordType, SampleField } from "../../import/perf-data/format.ts";
import { recordOf, u32s, u64s } from "../../import/perf-data/made-records.ts";
import { CpuMode, RegisterAbi } from "../../import/records.ts";
import { kernelText, kernelTextHead } from "../../util/proc.ts";
import { copyMemory } from "../runtimes/process-memory.ts";
import { Attribute } from "./attribute.ts";
import { sleepingCallName } from "./sleeping-calls.ts";

/** By perf's numbers: the stack pointer, and then the instruction pointer. /proc gives no others that unwinding needs. */
const REGISTERS: Record<string, number> = { x64: 2 ** 7 + 2 ** 8, arm64: 2 ** 31 + 2 ** 32 };
const STACK_BYTES = (MAX_RECORD_BYTES - 256) & ~7;
const { Identifier, Ip, Tid, Time, Period, Chain, UserRegisters, UserStack } = SampleField;
/** The kernel counts its ids up from 1. */
export const SLEEPER_ID = 2n ** 48n;
const ELF_32 = "\x7fELF\x01";

export interface Schedstat {
  runningNs: number;
  queuedNs: number;
  /** How often it has been given a CPU. */
  turns: number;
}

export interface Sleeper extends Schedstat {
  /** A moment at which it was asleep on this stack. */
  time: bigint;
  syscall: string;
  sample: Uint8Array;
}

/** The event that such samples belong to. It is never opened. */
export function sleeperAttribute(first: Attribute): Attribute {
  const attribute = Attribute.of(EventType.Software, softwareEvent("dummy"));
  attribute.set({
    sampleIdAll: true,
    excludeKernelChain: true,
    excludeUserChain: true,
    enableOnExec: first.has("enableOnExec"),
  });
  attribute.view.setUint32(AttrField.UserStackSize, STACK_BYTES, true);
  return attribute
    .setWord(AttrField.Period, 1)
    .setWord(AttrField.SampleType, Identifier | Ip | Tid | Time | Period | Chain | UserRegisters | UserStack)
    .setWord(AttrField.ReadFormat, first.view.getUint32(AttrField.ReadFormat, true))
    .setWord(AttrField.UserRegisters, REGISTERS[process.arch]);
}

/** Undefined if the thread has ended, or the kernel keeps no such counts. */
export function schedstatOf(pid: number, tid: number): Schedstat | undefined {
  const [runningNs, queuedNs, turns] = kernelText(`/proc/${pid}/task/${tid}/schedstat`)?.split(" ").map(Number) ?? [];
  return turns > 0 ? { runningNs, queuedNs, turns } : undefined;
}

/** Undefined unless it slept all the while, and its memory may be read. */
export function readSleeper(pid: number, tid: number): Sleeper | undefined {
  const folder = `/proc/${pid}/task/${tid}`;
  const before = schedstatOf(pid, tid);
  const line = kernelText(`${folder}/syscall`);
  // The call's number, its arguments if there is one, the stack pointer and the instruction pointer; or `running`.
  const words = line?.trim().split(" ") ?? [];
  if (words.length < 3) return undefined;
  const [sp, pc] = words.slice(-2).map(BigInt);
  const stack = copyMemory(tid, sp, STACK_BYTES);
  const time = process.hrtime.bigint();
  const isSameSleep = kernelText(`${folder}/syscall`) === line && schedstatOf(pid, tid)?.turns === before?.turns;
  if (!isSameSleep || stack.length === 0) return undefined;
  const is32 = sp < 2n ** 32n && kernelTextHead(`${folder}/exe`, ELF_32.length)?.startsWith(ELF_32);
  const size = stack.length & ~7;
  const capacity = Math.min(size + 8, STACK_BYTES);
  const sample = recordOf(
    RecordType.Sample,
    CpuMode.User,
    ...[
      u64s(SLEEPER_ID, pc),
      u32s(pid, tid),
      u64s(time, 1, 0),
      u64s(is32 ? RegisterAbi.Bits32 : RegisterAbi.Bits64, sp, pc),
    ],
    ...[u64s(capacity), Buffer.concat([stack], capacity), u64s(size)],
  );
  const syscall = sleepingCallName(is32 ? "" : process.arch, Number(words[0]));
  return { ...(before ?? { runningNs: 0, queuedNs: 0, turns: 0 }), time, syscall, sample };
}
