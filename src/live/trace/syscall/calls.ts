/** Puts the recorded hits together into system calls, thread by thread. */
import type { SampleRecord } from "../../../import/records.ts";
import { type Address, readAddress } from "../../../util/address.ts";
import { isError } from "../kernel/errno.ts";
import type { Argument } from "../why/calls.ts";
import { argumentIn } from "../why/raw-fields.ts";
import type { KernelHit } from "./invocations.ts";
import type { KernelFunction } from "./kernel-function.ts";
import { type Probe, SECCOMP_FUNCTION } from "./probes.ts";
import type { Syscall } from "./signature.ts";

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
  /** Some function returned its error with a kernel stack that does not lead back to this call. */
  hasStrayHits: boolean;
}

interface OpenCall {
  call: SystemCall;
  /** Where the system call's own function returns to. */
  caller: Address;
  /** The errors whose stacks do not lead there. */
  strayErrors: Set<bigint>;
  /** The tail calls of functions that have yet to return. At a jump the frame is gone, so a stack would say no more. */
  jumps: { routine: KernelFunction; target: Address; stackPointer: Address }[];
}

/** In the data of `sys_exit_NAME`. */
const [NUMBER_AT, RESULT_AT] = [8, 16];

export const sampleKey = (tid: number, timeHigh: number, timeLow: number): string => `${tid} ${timeHigh} ${timeLow}`;

export class SystemCallTracker {
  private readonly open = new Map<number, OpenCall>();
  private readonly refusedBySeccomp = new Set<number>();
  private count = 0;

  /** The first probe is at the entry. `layouts` are the fields' offsets, by perf's names for the probes' events. */
  constructor(
    private readonly syscall: Syscall,
    private readonly probes: Probe[],
    private readonly layouts: Map<string, Map<string, number>>,
    /** What return probes put in place of return addresses. */
    private readonly trampolines: Address[],
    private readonly onCall: (call: SystemCall) => void,
  ) {}

  add(sample: SampleRecord, eventName: string): void {
    const layout = this.layouts.get(eventName.replace(/\/.*/, ""));
    if (!layout) {
      this.exit(sample);
      return;
    }
    const { view, rawAt, tid } = sample;
    const at = (field: string): number => rawAt + (layout.get(field) ?? 0);
    const probe = this.probes[view.getUint32(at("probe"), true)];
    const open = this.open.get(tid);
    if (probe.event === "entered") this.enter(sample, layout, readAddress(view, at("caller")));
    else if (probe.event === "denied" || (probe.event === "returned" && probe.routine.name === SECCOMP_FUNCTION))
      this.refusedBySeccomp.add(tid);
    else if (open) {
      const hit = this.hitOf(open, probe, sample, at);
      if (hit) open.call.hits.push(hit);
    }
  }

  private hitOf(
    open: OpenCall,
    probe: Probe,
    sample: SampleRecord,
    at: (field: string) => number,
  ): KernelHit | undefined {
    const { event, routine, site } = probe;
    const [bits, target] = [sample.view.getBigUint64(at("bits"), true), readAddress(sample.view, at("target"))];
    if (site && event === "came_back") return { kind: "came back", site, bits };
    const stackPointer = readAddress(sample.view, at("frame"));
    if (site && event === "jumped") {
      open.jumps.push({ routine, target: site.step.target ?? target, stackPointer });
      return undefined;
    }
    const stack = this.stackBelow(open.caller, sample);
    // A stack starts with the probe's own address, which for a return probe is a return address too.
    if (site) return stack && { kind: "called", site, target, stack: stack.slice(0, -1) };
    // A jump further up the stack is that of an outer call to the same function.
    const jump = open.jumps.findLast((one) => one.routine === routine && one.stackPointer < stackPointer);
    if (jump) open.jumps.length = open.jumps.indexOf(jump);
    const ret = BigInt.asIntN(32, bits);
    if (!isError(ret)) return undefined;
    if (!stack) open.strayErrors.add(ret);
    return stack && { kind: "failed", routine, bits, stack, jumpedTo: jump?.target };
  }

  /** Outermost first. Undefined if the kernel's walk did not get back to the system call, or met a return probe. */
  private stackBelow(caller: Address, { view, chainAt, chainLength }: SampleRecord): Address[] | undefined {
    const stack: Address[] = [];
    // The first entry is the kernel's marker.
    for (let at = 1; at < chainLength; at++) {
      const address = readAddress(view, chainAt + 8 * at);
      if (address === caller) return stack.reverse();
      if (this.trampolines.includes(address)) break;
      stack.push(address);
    }
    return undefined;
  }

  /** Hands over the calls that never returned. */
  finish(): void {
    for (const { call } of this.open.values()) this.onCall(call);
  }

  private enter(sample: SampleRecord, layout: Map<string, number>, caller: Address): void {
    const { tid } = sample;
    const unfinished = this.open.get(tid);
    if (unfinished) this.onCall(unfinished.call);
    const call = this.newCall(tid, "seen");
    for (const [at, name] of [...this.syscall.parameters.keys()].entries())
      call.arguments.set(name, argumentIn(sample, layout, at));
    this.open.set(tid, { call, caller, strayErrors: new Set(), jumps: [] });
    this.refusedBySeccomp.delete(tid);
  }

  private exit({ view, rawAt, tid, timeHigh, timeLow }: SampleRecord): void {
    const result = view.getBigInt64(rawAt + RESULT_AT, true);
    const isStopped = this.refusedBySeccomp.delete(tid);
    const { call: entered, strayErrors, jumps } = this.open.get(tid) ?? {};
    this.open.delete(tid);
    // A new thread returns from its parent's `clone`, and the command from perf's `execve`.
    if (!entered && !isStopped && result >= 0n) return;
    const call = entered ?? this.newCall(tid, isStopped ? "seccomp" : "unseen");
    // A filter that raises SIGSYS leaves the call's own number in the result register.
    const isSignalled =
      call.start === "seccomp" && result > 0n && result === BigInt(view.getInt32(rawAt + NUMBER_AT, true));
    if (!isSignalled) call.result = result;
    call.hasStrayHits = strayErrors?.has(result) ?? false;
    const jump = jumps?.find(({ routine }) => routine === this.probes[0].routine);
    if (jump) call.hits.push({ kind: "failed", routine: jump.routine, bits: result, stack: [], jumpedTo: jump.target });
    call.exitKey = sampleKey(tid, timeHigh, timeLow);
    this.onCall(call);
  }

  private newCall(tid: number, start: SystemCall["start"]): SystemCall {
    return { number: ++this.count, tid, arguments: new Map(), start, hits: [], hasStrayHits: false };
  }
}
