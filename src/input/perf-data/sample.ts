import { type FixNotes, RegisterAbi, type SampleRecord } from "../records.ts";
import type { PerfEvent } from "./event.ts";
import { BranchFormat, Misc, ReadFormat, readUnsigned, SampleField } from "./format.ts";

const BRANCH_BYTES = 24;
/** A field that starts as a small integer and later holds a larger number makes V8 discard all code that reads it. */
const UNSET = Number.NaN;

/** A sample record's fields, and where its parts lie in `view`. One object serves every sample. */
export class Sample implements SampleRecord {
  event = 0;
  pid = -1;
  tid = -1;
  cpu = -1;
  timeLow = UNSET;
  timeHigh = 0;
  period = 1;
  cpuMode = 0;
  hasIp = false;
  ipLow = 0;
  ipHigh = 0;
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

  /** The whole record. With a deferred chain spliced in, it can be longer than its own header says. */
  start = 0;
  end = 0;
  hasChain = false;
  /** Where the chain field ends, or where it would be. */
  chainEnd = 0;
  /** The registers and the stack copy with their length words, or where they would be. */
  userStateStart = 0;
  userStateEnd = 0;

  /** False if the fields run past the end of the record. */
  parse(event: PerfEvent, view: DataView, start: number, size: number): boolean {
    if (event.variableAt > size) return false;
    const { ipAt, tidAt, timeAt, cpuAt, periodAt } = event;
    this.event = event.index;
    this.view = view;
    this.start = start;
    this.end = start + size;
    this.cpuMode = view.getUint16(start + 4, true) & Misc.CpuMode;
    this.hasIp = ipAt !== 0;
    this.ipLow = ipAt === 0 ? 0 : view.getInt32(start + ipAt, true);
    this.ipHigh = ipAt === 0 ? 0 : view.getInt32(start + ipAt + 4, true);
    this.pid = tidAt === 0 ? -1 : view.getInt32(start + tidAt, true);
    this.tid = tidAt === 0 ? -1 : view.getInt32(start + tidAt + 4, true);
    this.timeLow = timeAt === 0 ? 0 : view.getUint32(start + timeAt, true);
    this.timeHigh = timeAt === 0 ? 0 : view.getUint32(start + timeAt + 4, true);
    this.cpu = cpuAt === 0 ? -1 : view.getInt32(start + cpuAt, true);
    this.period = periodAt === 0 ? event.defaultPeriod : readUnsigned(view, start + periodAt);

    let at = start + event.variableAt;
    if (event.fields & SampleField.Read) at = this.skipCounters(event, at);
    this.chainLength = 0;
    this.hasChain = (event.fields & SampleField.Chain) !== 0;
    if (this.hasChain) {
      this.chainLength = this.countAt(at);
      at += 8;
    }
    this.chainAt = at;
    at += 8 * this.chainLength;
    this.chainEnd = at;
    this.rawSize = 0;
    if (event.fields & SampleField.Raw) {
      if (at + 4 > this.end) return false;
      this.rawSize = view.getUint32(at, true);
      this.rawAt = at + 4;
      at += 4 + this.rawSize;
    }
    if (event.fields & SampleField.Branches) at = this.skipBranches(event, at);
    return at <= this.end && this.parseUserState(event, at);
  }

  /** A length word. One that is missing or absurd comes back too large to fit, and still a small integer. */
  private countAt(at: number): number {
    return at + 8 <= this.end ? Math.min(readUnsigned(this.view, at), 1 << 20) | 0 : 1 << 20;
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
    this.registerAbi = RegisterAbi.None;
    this.stackCapacity = 0;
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
