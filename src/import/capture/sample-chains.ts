/** Turns the addresses in samples' chains into frames and stacks. */

import { archOfProcess } from "../../binary/arch/select.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import { type Address, readAddress } from "../../util/address.ts";
import { lazy } from "../../util/memo.ts";
import { ChainMarker, CpuMode, type SampleRecord } from "../records.ts";
import type { Capture } from "./capture.ts";
import { FrameList } from "./frame-list.ts";
import type { Machine } from "./machine.ts";
import type { PendingStack } from "./pending-stacks.ts";
import type { Process } from "./process.ts";
import { NOT_RECENT } from "./recent-chains.ts";
import type { SampleBatch } from "./sample-batch.ts";
import { NO_STACK, type StackId, Step } from "./stacks.ts";

/** Whether the address that follows a kernel frame in a chain is a return address. */
export type RoleAfter = (lower: FrameId, address: Address) => Role;

export class SampleChains {
  private readonly list = new FrameList();
  private readonly signsPointers = lazy(() => archOfProcess(this.capture.info.arch ?? "", false)?.signsPointers);

  constructor(
    private readonly capture: Capture,
    private readonly machine: Machine,
    private readonly roleAfter: RoleAfter,
    private readonly batch: SampleBatch,
  ) {}

  /** The first `count` entries, which precede the user chain: the kernel, or a guest or hypervisor. */
  kernelStack(sample: SampleRecord, count: number): StackId {
    const { view, chainAt, cpuMode } = sample;
    const { list } = this;
    const { recent } = this.batch;
    const { stacks } = this.capture;
    const end = chainAt + 8 * count;
    const context = count > 0 ? markerAt(view, chainAt) : 0;
    const { kernelStamp } = this.machine;
    const known = context ? recent.get(view, chainAt, end, kernelStamp) : NOT_RECENT;
    if (known !== NOT_RECENT) return known;
    const isHost = context ? context === ChainMarker.Kernel : cpuMode <= CpuMode.Kernel;
    list.length = 0;
    let lower: FrameId | undefined;
    for (let at = chainAt; at < end; at += 8) {
      const role = lower === undefined ? Role.Instruction : this.roleAfter(lower, readAddress(view, at));
      lower = markerAt(view, at)
        ? undefined
        : this.systemFrame(isHost, view.getInt32(at, true), view.getInt32(at + 4, true), role);
      if (lower !== undefined) list.add(lower, 0);
    }
    if (list.length > 0)
      return context ? recent.keep(view, chainAt, end, kernelStamp, stacks.intern(list, 0)) : stacks.intern(list, 0);
    if (!sample.hasIp || cpuMode === CpuMode.User) return NO_STACK;
    return stacks.push(NO_STACK, this.systemFrame(isHost, sample.ipLow, sample.ipHigh, Role.Instruction), 0);
  }

  /** The stack of the return addresses from an index on, in a process whose addresses mean the same at any time. */
  callers(sample: SampleRecord, process: Process, first: number): PendingStack {
    const { view, chainAt, chainLength } = sample;
    const { recent, pending } = this.batch;
    const start = chainAt + 8 * first;
    const end = chainAt + 8 * chainLength;
    const { stamp } = process;
    const known = recent.get(view, start, end, stamp);
    if (known !== NOT_RECENT) return known;
    this.list.length = 0;
    this.listCallers(sample, process, first, this.list);
    return recent.keep(view, start, end, stamp, pending.add(this.list));
  }

  listCallers({ view, chainAt, chainLength }: SampleRecord, process: Process, first: number, into: FrameList): void {
    const highMask = this.signsPointers() ? process.highAddressMask : -1;
    for (let at = chainAt + 8 * first; at < chainAt + 8 * chainLength; at += 8) {
      const high = view.getInt32(at + 4, true) & highMask;
      into.add(process.frameOfHalves(view.getInt32(at, true), high, Role.Return), Step.Walk);
    }
  }

  private systemFrame(isHost: boolean, low: number, high: number, role: Role): FrameId {
    const { machine } = this;
    return isHost
      ? machine.kernelFrame(low, high, role)
      : this.capture.frames.internHalves(machine.guest(), low, high, role);
  }
}

export function leafAt({ view, chainAt }: SampleRecord, process: Process, index: number): FrameId {
  const at = chainAt + 8 * index;
  return process.frameOfHalves(view.getInt32(at, true), view.getInt32(at + 4, true), Role.Instruction);
}

/** The first user marker: whatever looks like a marker after it is junk that the walk picked up. */
export function userMarkerIndex({ view, chainAt, chainLength, cpuMode }: SampleRecord): number {
  if (chainLength > 0 && cpuMode === CpuMode.User && !markerAt(view, chainAt)) return -1;
  let index = 0;
  while (index < chainLength && markerAt(view, chainAt + 8 * index) !== ChainMarker.User) index++;
  return index;
}

/** The context marker at a chain entry, or 0 if the entry is an address. */
function markerAt(view: DataView, at: number): number {
  const low = view.getInt32(at, true);
  return view.getInt32(at + 4, true) === -1 && low < 0 && low >= ChainMarker.Lowest ? low : 0;
}
