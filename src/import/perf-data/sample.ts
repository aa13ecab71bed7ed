import { CpuMode, type FixNotes, RegisterAbi, type SampleRecord } from "../records.ts";
import type { PerfEvent } from "./event.ts";
import { BranchFormat, Misc, ReadFormat, readUnsigned, SampleField } from "./format.ts";

const BRANCH_BYTES = 24;
/** Offsets in the raw data of an off-CPU sample. */
const InRaw = { Pid: 0, Tid: 4, Period: 8, ChainLength: 16, Chain: 24 } as const;
const TOO_MANY = 1 << 20;

/** A sample record's fields, and where its parts lie in `view`. One object serves every sample. */
export class Sample implements SampleRecord {
  event = 0;
  pid = -1;
  tid = -1;
  cpuMode = 0;
  view: DataView = new DataView(new ArrayBuffer(0));
  chainAt = 0;
  chainLength = 0;
  registerAbi = 0;
  registersAt = 0;
  stackAt = 0;
  stackSize = 0;
  stackCapacity = 0;
  rawAt = 0;
  rawSize = 0;
  notes: FixNotes | undefined = undefined;
  /** The record has been delivered already, as a sample of another event in its group. */
  isRepeat = false;
  /** Above 0, what the event's counter says that the period was. */
  countedPeriod = 0;

  /** The whole record. With a deferred chain spliced in, it can be longer than its own header says. */
  start = 0;
  end = 0;
  /** Where the chain field ends, or where it would be. */
  chainEnd = 0;
  /** The registers and the stack copy with their length words, or where they would be. */
  userStateStart = 0;
  userStateEnd = 0;
  private layout!: PerfEvent;

  // Most samples are only counted, so these are read on request.
  get hasIp(): boolean {
    return this.layout.ipAt !== 0 && !this.layout.hasSampleInRaw;
  }

  get ipLow(): number {
    return this.wordAt(this.layout.ipAt, 0, 0);
  }

  get ipHigh(): number {
    return this.wordAt(this.layout.ipAt, 4, 0);
  }

  get timeLow(): number {
    return this.wordAt(this.layout.timeAt, 0, 0) >>> 0;
  }

  get timeHigh(): number {
    return this.wordAt(this.layout.timeAt, 4, 0) >>> 0;
  }

  get cpu(): number {
    return this.wordAt(this.layout.cpuAt, 0, -1);
  }

  get period(): number {
    const { periodAt, defaultPeriod, shortestPeriod, hasSampleInRaw } = this.layout;
    if (this.countedPeriod > 0) return this.countedPeriod;
    if (hasSampleInRaw) return readUnsigned(this.view, this.rawAt + InRaw.Period);
    return Math.max(shortestPeriod, periodAt === 0 ? defaultPeriod : readUnsigned(this.view, this.start + periodAt));
  }

  get hasChain(): boolean {
    return (this.layout.fields & SampleField.Chain) !== 0;
  }

  /** False if the fields run past the end of the record. */
  parse(event: PerfEvent, view: DataView, start: number, size: number): boolean {
    const { variableAt, tidAt } = event;
    if (variableAt > size) return false;
    if (event !== this.layout) this.adopt(event);
    if (view !== this.view) this.view = view;
    this.start = start;
    this.end = start + size;
    this.cpuMode = view.getUint8(start + 4) & Misc.CpuMode;
    this.pid = tidAt === 0 ? -1 : view.getInt32(start + tidAt, true);
    this.tid = tidAt === 0 ? -1 : view.getInt32(start + tidAt + 4, true);
    if (!event.hasOnlyChain) return this.parseVaryingFields(event);
    this.chainLength = this.countAt(start + variableAt);
    this.chainAt = start + variableAt + 8;
    this.chainEnd = this.userStateStart = this.userStateEnd = this.chainAt + 8 * this.chainLength;
    return this.chainEnd <= this.end;
  }

  private adopt(event: PerfEvent): void {
    this.layout = event;
    this.event = event.index;
    this.rawSize = 0;
    this.registerAbi = RegisterAbi.None;
    this.stackCapacity = 0;
    this.stackSize = 0;
  }

  private wordAt(field: number, half: number, ifAbsent: number): number {
    return field === 0 ? ifAbsent : this.view.getInt32(this.start + field + half, true);
  }

  private parseVaryingFields(event: PerfEvent): boolean {
    const { view, start } = this;
    let at = start + event.variableAt;
    if (event.fields & SampleField.Read) at = this.skipCounters(event, at);
    this.chainLength = 0;
    if (this.hasChain) {
      this.chainLength = this.countAt(at);
      at += 8;
    }
    this.chainAt = at;
    at += 8 * this.chainLength;
    this.chainEnd = at;
    if (event.fields & SampleField.Raw) {
      if (at + 4 > this.end) return false;
      this.rawSize = view.getUint32(at, true);
      this.rawAt = at + 4;
      at += 4 + this.rawSize;
    }
    if (event.fields & SampleField.Branches) at = this.skipBranches(event, at);
    return at <= this.end && this.parseUserState(event, at) && (!event.hasSampleInRaw || this.parseRawSample());
  }

  /** The record's own fields are those of whichever thread ran the BPF program. */
  private parseRawSample(): boolean {
    const { view, rawAt, rawSize } = this;
    if (rawSize < InRaw.Chain) return false;
    this.pid = view.getInt32(rawAt + InRaw.Pid, true);
    this.tid = view.getInt32(rawAt + InRaw.Tid, true);
    this.cpuMode = CpuMode.User;
    this.chainLength = this.countAt(rawAt + InRaw.ChainLength);
    this.chainAt = rawAt + InRaw.Chain;
    return InRaw.Chain + 8 * this.chainLength <= rawSize;
  }

  /** A length word. One that is missing or absurd comes back too large to fit, and still a small integer. */
  private countAt(at: number): number {
    const isSmall = at + 8 <= this.end && this.view.getInt32(at + 4, true) === 0;
    const count = isSmall ? this.view.getInt32(at, true) : -1;
    return count >= 0 && count < TOO_MANY ? count : TOO_MANY;
  }

  private skipCounters(event: PerfEvent, at: number): number {
    if (!(event.readFormat & ReadFormat.Group)) return at + event.readOnceBytes + event.readEachBytes;
    return at + 8 + event.readOnceBytes + event.readEachBytes * this.countAt(at);
  }

  private skipBranches({ branchFormat }: PerfEvent, at: number): number {
    const each = BRANCH_BYTES + (branchFormat & BranchFormat.Counters ? 8 : 0);
    return at + (branchFormat & BranchFormat.HardwareIndex ? 16 : 8) + each * this.countAt(at);
  }

  private parseUserState(event: PerfEvent, start: number): boolean {
    let at = start;
    this.userStateStart = start;
    this.stackSize = 0;
    if (event.fields & SampleField.UserRegisters) {
      this.registerAbi = this.countAt(at);
      this.registersAt = at + 8;
      at += this.registerAbi === RegisterAbi.None ? 8 : 8 + event.registerBytes;
    }
    if (event.fields & SampleField.UserStack) {
      this.stackCapacity = this.countAt(at);
      this.stackAt = at + 8;
      at += 8 + this.stackCapacity;
      if (this.stackCapacity > 0) {
        this.stackSize = Math.min(this.countAt(at), this.stackCapacity);
        at += 8;
      }
    }
    this.userStateEnd = at;
    return at <= this.end;
  }
}
