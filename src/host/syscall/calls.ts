/** Puts the recorded hits together into system calls, thread by thread. */
import type { SampleRecord } from "../../input/records.ts";
import { type Address, readAddress } from "../../util/address.ts";
import type { Argument } from "../why/calls.ts";
import { argumentIn } from "../why/raw-fields.ts";
import type { KernelHit } from "./invocations.ts";
import { type Probe, SECCOMP_FUNCTION } from "./probes.ts";
import type { Routine } from "./routine.ts";
import type { Syscall } from "./signature.ts";
import type { SiteProbe } from "./site-probes.ts";

export interface SystemCall {
  /** From 1, in the order that calls began. */
  number: number;
  tid: number;
  arguments: Map<string, Argument>;
  /** Absent if it had not returned when the recording ended. */
  result?: bigint;
  /** Names the sample that has its user stack. */
  exitKey?: string;
  /** `unseen`: it was under way before the probes were, or a debugger answered in the kernel's place. */
  start: "seen" | "seccomp" | "unseen";
  hits: KernelHit[];
  /** Some hit had a kernel stack that does not lead back to this call. */
  hasStrayHits: boolean;
}

interface OpenCall {
  call: SystemCall;
  /** The return addresses above the system call's own function. */
  base: Address[];
}

/** In the data of `sys_exit_NAME`. */
const [NUMBER_AT, RESULT_AT] = [8, 16];

export const sampleKey = (tid: number, timeHigh: number, timeLow: number): string => `${tid} ${timeHigh} ${timeLow}`;

/** Outermost first. */
function kernelStack({ view, chainAt, chainLength }: SampleRecord): Address[] {
  const stack: Address[] = [];
  // The first entry is the kernel's marker.
  for (let at = chainLength - 1; at > 0; at--) stack.push(readAddress(view, chainAt + 8 * at));
  return stack;
}

export class SystemCallTracker {
  private readonly open = new Map<number, OpenCall>();
  private readonly refusedBySeccomp = new Set<number>();
  private count = 0;

  /** `layouts` are the fields' offsets, by perf's names for the probes' events. */
  constructor(
    private readonly syscall: Syscall,
    private readonly probes: Probe[],
    private readonly layouts: Map<string, Map<string, number>>,
    private readonly onCall: (call: SystemCall) => void,
  ) {}

  add(sample: SampleRecord, eventName: string): void {
    const { view, rawAt, tid } = sample;
    const layout = this.layouts.get(eventName.replace(/\/.*/, ""));
    if (!layout) {
      this.exit(sample);
      return;
    }
    const at = (field: string): number => rawAt + (layout.get(field) ?? 0);
    const { event, subject } = this.probes[view.getUint32(at("probe"), true)];
    const open = this.open.get(tid);
    if (event === "entered") this.enter(sample, layout);
    else if ((subject as Routine).name === SECCOMP_FUNCTION) this.refusedBySeccomp.add(tid);
    else if (!open) return;
    else if (event === "came_back")
      open.call.hits.push({ kind: "came back", site: subject as SiteProbe, bits: view.getBigUint64(at("bits"), true) });
    else {
      const whole = kernelStack(sample);
      const stack = whole.slice(open.base.length);
      if (open.base.some((address, depth) => whole[depth] !== address)) open.call.hasStrayHits ||= event === "failed";
      else if (event === "failed")
        open.call.hits.push({
          kind: "failed",
          routine: subject as Routine,
          bits: view.getBigUint64(at("bits"), true),
          stack,
        });
      else {
        const target = readAddress(view, at("target"));
        open.call.hits.push({ kind: "called", site: subject as SiteProbe, target, stack: stack.slice(0, -1) });
      }
    }
  }

  /** Hands over the calls that never returned. */
  finish(): void {
    for (const { call } of this.open.values()) this.onCall(call);
  }

  private enter(sample: SampleRecord, layout: Map<string, number>): void {
    const { tid } = sample;
    const unfinished = this.open.get(tid);
    if (unfinished) this.onCall(unfinished.call);
    const call = this.newCall(tid, "seen");
    for (const [at, name] of [...this.syscall.parameters.keys()].entries())
      call.arguments.set(name, argumentIn(sample, layout, at));
    this.open.set(tid, { call, base: kernelStack(sample).slice(0, -1) });
    this.refusedBySeccomp.delete(tid);
  }

  private exit({ view, rawAt, tid, timeHigh, timeLow }: SampleRecord): void {
    const result = view.getBigInt64(rawAt + RESULT_AT, true);
    const isStopped = this.refusedBySeccomp.delete(tid);
    const entered = this.open.get(tid)?.call;
    this.open.delete(tid);
    // A new thread returns from its parent's `clone`, and the command from perf's `execve`.
    if (!entered && !isStopped && result >= 0n) return;
    const call = entered ?? this.newCall(tid, isStopped ? "seccomp" : "unseen");
    // A filter that raises SIGSYS leaves the call's own number in the result register.
    const isSignalled =
      call.start === "seccomp" && result > 0n && result === BigInt(view.getInt32(rawAt + NUMBER_AT, true));
    if (!isSignalled) call.result = result;
    call.exitKey = sampleKey(tid, timeHigh, timeLow);
    this.onCall(call);
  }

  private newCall(tid: number, start: SystemCall["start"]): SystemCall {
    return { number: ++this.count, tid, arguments: new Map(), start, hits: [], hasStrayHits: false };
  }
}
