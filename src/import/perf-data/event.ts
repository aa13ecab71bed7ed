import type { EventInfo } from "../../profile/recording-info.ts";
import { viewOf } from "../../util/cursor.ts";
import { countsNanoseconds, EventType, nameFromAttr } from "./event-names.ts";
import { AttrField, AttrFlag, BranchFormat, ReadFormat, readUnsigned, SampleField } from "./format.ts";

const { Identifier, Ip, Tid, Time, Address, Id, StreamId, Cpu, Period } = SampleField;
const { Read, Chain, Raw, Branches, UserRegisters, UserStack } = SampleField;
/** The fields of fixed size that start a sample, in their order. */
const LEADING_FIELDS = [Identifier, Ip, Tid, Time, Address, Id, StreamId, Cpu, Period];
/** The fields that end every other kernel record, last first. */
const TRAILING_FIELDS = [Identifier, Cpu, StreamId, Id, Time, Tid];
const KNOWN_ATTR_BYTES = 112;
const OFF_CPU_EVENT = "offcpu-time";

function countBits(word: number): number {
  let count = 0;
  for (let rest = word; rest !== 0; rest &= rest - 1) count++;
  return count;
}

const CLOCK_MONOTONIC = 1;
/** The kernel's timer for the clock events never fires sooner, though the samples state the period that was asked for. */
const SHORTEST_TIMER_NS = 10_000;

/** Counts 8 bytes for each field up to and including this one; 0 if it is absent. */
function offsetAmong(order: number[], present: number, field: number): number {
  return present & field ? 8 * order.slice(0, order.indexOf(field) + 1).filter((each) => present & each).length : 0;
}

/** One event's attribute, and where its records keep their fields. An offset of 0 means that a field is absent. */
export class PerfEvent {
  readonly info: EventInfo;
  /** False while `info.name` is only made up from the attribute. */
  named = false;
  readonly type: number;
  readonly config: number;
  readonly fields: number;
  readonly readFormat: number;
  readonly branchFormat: number;
  readonly registerBytes: number;
  readonly defaultPeriod: number;
  readonly shortestPeriod: number;
  /** Its samples hold counts, each with the id of its event. */
  readonly readsCounters: boolean;
  readonly isInherited: boolean;
  readonly timesAllRecords: boolean;
  readonly recordsSwitches: boolean;
  /** The newer form of `perf record --off-cpu` keeps a sample's real thread, period and chain in its raw data. */
  hasSampleInRaw = false;
  /** Of the fields that `Sample` reads, only a chain varies in size. */
  readonly hasOnlyChain: boolean;

  /** From the start of a sample record. */
  readonly ipAt: number;
  readonly tidAt: number;
  readonly timeAt: number;
  readonly idAt: number;
  readonly cpuAt: number;
  readonly periodAt: number;
  readonly variableAt: number;
  /** The sizes in a read field: what comes once, and what comes for each counter. */
  readonly readOnceBytes: number;
  readonly readEachBytes: number;

  /** Back from the end of any other kernel record. */
  readonly timeFromEnd: number;
  readonly idFromEnd: number;
  readonly tidFromEnd: number;

  constructor(
    readonly index: number,
    readonly attr: Uint8Array,
    readonly ids: Uint8Array,
  ) {
    const view = viewOf(Buffer.concat([attr], KNOWN_ATTR_BYTES));
    const word = (at: number): number => view.getInt32(at, true);
    const flags = word(AttrField.Flags);
    const fields = word(AttrField.SampleType);
    this.type = word(AttrField.Type) >>> 0;
    this.config = readUnsigned(view, AttrField.Config);
    this.fields = fields;
    this.hasOnlyChain = (fields & (Read | Chain | Raw | Branches | UserRegisters | UserStack)) === Chain;
    this.readFormat = word(AttrField.ReadFormat);
    this.branchFormat = word(AttrField.BranchFormat);
    this.registerBytes = 8 * (countBits(word(AttrField.UserRegisters)) + countBits(word(AttrField.UserRegisters + 4)));
    const isClock = countsNanoseconds(this.type, this.config);
    const rate = readUnsigned(view, AttrField.Period) || 1;
    // The kernel turns a clock's frequency into a fixed period. Any other event's period varies.
    this.defaultPeriod = !(flags & AttrFlag.Frequency) ? rate : isClock ? Math.floor(1e9 / rate) : 1;
    this.shortestPeriod = isClock && this.defaultPeriod < SHORTEST_TIMER_NS ? SHORTEST_TIMER_NS : 0;
    this.readsCounters = (fields & Read) !== 0 && (this.readFormat & ReadFormat.Id) !== 0;
    this.isInherited = (flags & AttrFlag.Inherit) !== 0;
    this.timesAllRecords = (flags & AttrFlag.SampleIdAll) !== 0;
    this.recordsSwitches = (flags & AttrFlag.ContextSwitch) !== 0;

    const leading = (field: number): number => offsetAmong(LEADING_FIELDS, fields, field);
    this.ipAt = leading(Ip);
    this.tidAt = leading(Tid);
    this.timeAt = leading(Time);
    this.idAt = leading(Identifier) || leading(Id);
    this.cpuAt = leading(Cpu);
    this.periodAt = leading(Period);
    this.variableAt = 8 + Math.max(...LEADING_FIELDS.map(leading));
    this.readOnceBytes = 8 * countBits(this.readFormat & (ReadFormat.TimeEnabled | ReadFormat.TimeRunning));
    this.readEachBytes = 8 + 8 * countBits(this.readFormat & (ReadFormat.Id | ReadFormat.Lost));

    const trailing = (field: number): number => offsetAmong(TRAILING_FIELDS, this.timesAllRecords ? fields : 0, field);
    this.timeFromEnd = trailing(Time);
    this.tidFromEnd = trailing(Tid);
    this.idFromEnd = trailing(Identifier) || trailing(Id);
    this.info = this.describe(view, flags);
  }

  rename(name: string): void {
    if (name === "") return;
    this.info.name = name;
    this.named = true;
    if (name !== OFF_CPU_EVENT) return;
    this.hasSampleInRaw = (this.fields & Raw) !== 0;
    Object.assign(this.info, { periodIsBlocked: true, periodUnit: "nanoseconds", userStacks: "fp" });
  }

  /** Its samples are those of its group's leader, and so have that one's kind of stack. */
  follow({ info }: PerfEvent): void {
    if (this.info.isOnlyCounted) return;
    const { userStacks, kernelStacks, maxStack, dumpSize, registerMask, precise } = info;
    Object.assign(this.info, {
      userStacks,
      kernelStacks,
      maxStack,
      dumpSize,
      registerMask,
      precise,
      isOnlyCounted: true,
    });
  }

  private describe(view: DataView, flags: number): EventInfo {
    const { fields } = this;
    const maskLow = view.getUint32(AttrField.UserRegisters, true);
    const maskHigh = view.getUint32(AttrField.UserRegisters + 4, true) & 0x1f_ffff;
    const maxStack = view.getUint16(AttrField.MaxStack, true);
    const dumpSize = fields & SampleField.UserStack ? view.getUint32(AttrField.UserStackSize, true) : 0;
    return {
      name: nameFromAttr(this.type, this.config, flags),
      userStacks: this.userStacks(flags, dumpSize),
      kernelStacks: (fields & SampleField.Chain) !== 0 && !(flags & AttrFlag.ExcludeKernelChain),
      ...(maxStack > 0 && { maxStack }),
      dumpSize,
      registerMask: fields & SampleField.UserRegisters ? maskHigh * 2 ** 32 + maskLow : 0,
      // perf keeps the bits when it falls back from cycles to a clock, which has no skid to correct.
      precise: this.type === EventType.Software ? 0 : (flags >> AttrFlag.PreciseShift) & 3,
      periodUnit: countsNanoseconds(this.type, this.config) ? "nanoseconds" : "events",
      opened: {
        // perf asks for a sample's CPU when it records whole CPUs, and always for a tracepoint.
        target: flags & AttrFlag.EnableOnExec ? "command" : fields & Cpu && !(fields & Raw) ? "cpus" : "tasks",
        rate: readUnsigned(view, AttrField.Period),
        isFrequency: (flags & AttrFlag.Frequency) !== 0,
      },
      ...(flags & AttrFlag.UseClockId &&
        view.getInt32(AttrField.ClockId, true) === CLOCK_MONOTONIC && { monotonic: true }),
    };
  }

  private userStacks(flags: number, dumpSize: number): EventInfo["userStacks"] {
    if (dumpSize > 0 && this.fields & SampleField.UserRegisters) return "dwarf";
    if (this.fields & SampleField.Branches && this.branchFormat & BranchFormat.CallStack) return "lbr";
    return this.fields & SampleField.Chain && !(flags & AttrFlag.ExcludeUserChain) ? "fp" : "none";
  }
}
