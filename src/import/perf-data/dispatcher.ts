/** Turns records, already in time order, into calls on a `RecordSink`. */

import type { MappingRecord } from "../../profile/recording-info.ts";
import { NOTES_VERSION } from "../../profile/stored.ts";
import { readAddress } from "../../util/address.ts";
import { stringAt, viewOf } from "../../util/cursor.ts";
import type { DataFile } from "../../util/data-file.ts";
import type { SwitchRecord } from "../records.ts";
import { CpuMode, type RecordSink } from "../records.ts";
import { CounterReads } from "./counter-reads.ts";
import { CoverageTally } from "./coverage.ts";
import { awaitsUserChain, DeferredChains } from "./deferred.ts";
import type { PerfEvent } from "./event.ts";
import { UNTIMED } from "./event-table.ts";
import { buildIdHex, isGuest } from "./features.ts";
import { LOST_NOTES, noteIndexOf } from "./fix-notes.ts";
import { bytesAt, isKnownType, Misc, ReadFormat, RecordType, readUnsigned } from "./format.ts";
import type { Header, Section } from "./header.ts";
import { ProcessList } from "./process-list.ts";
import { Sample } from "./sample.ts";
import { readThreadState, THREAD_STATE_BYTES, THREAD_STATE_FLAG } from "./thread-states.ts";
import type { RecordHandler } from "./time-order.ts";

const PROT_WRITE = 2;
const PROT_EXEC = 4;
const SYMBOL_REMOVED = 1;
const TOP_OF_MEMORY = 2n ** 64n - 1n;
/** More distinct unknown types than this are damage, and are counted together as type 0. */
const MAX_UNKNOWN_TYPES = 256;

function readMapping(record: Uint8Array, type: number, misc: number, timeNs: number | undefined): MappingRecord {
  const view = viewOf(record);
  const end = view.getBigUint64(16, true) + view.getBigUint64(24, true);
  const kernel = (misc & Misc.CpuMode) === CpuMode.Kernel;
  // Mappings that perf makes up for the kernel leave the protection at 0.
  const protection = type === RecordType.Mmap2 ? view.getUint32(64, true) : 0;
  const mapping: MappingRecord = {
    pid: kernel ? -1 : view.getInt32(8, true),
    kernel,
    start: readAddress(view, 16),
    end: end >= TOP_OF_MEMORY ? 0 : Number(BigInt.asIntN(64, end)),
    fileOffset: readAddress(view, 32),
    executable: !(misc & Misc.MmapData) && (protection === 0 || (protection & PROT_EXEC) !== 0),
    writable: (protection & PROT_WRITE) !== 0,
    path: stringAt(record, type === RecordType.Mmap2 ? 72 : 40),
    timeNs,
  };
  if (type === RecordType.Mmap) return mapping;
  if (misc & Misc.MmapBuildId) {
    if (record[40] > 0) mapping.buildId = buildIdHex(record, 44, record[40]);
  } else if (readUnsigned(view, 48) !== 0) {
    const number = view.getBigUint64(48, true);
    mapping.inode = { major: view.getUint32(40, true), minor: view.getUint32(44, true), number };
    mapping.generation = view.getUint32(56, true);
  }
  return mapping;
}

const MINIMUM_SIZES = new Map<number, number>([
  [RecordType.Mmap, 41],
  [RecordType.Mmap2, 73],
  [RecordType.Comm, 17],
  [RecordType.Fork, 24],
  [RecordType.Exit, 24],
  [RecordType.Throttle, 32],
  [RecordType.Unthrottle, 32],
  [RecordType.Read, 24],
  [RecordType.Lost, 24],
  [RecordType.LostSamples, 16],
  [RecordType.Switch, 8],
  [RecordType.CpuWideSwitch, 16],
  [RecordType.KernelSymbol, 25],
  [RecordType.DeferredChain, 24],
]);

const DATED_TYPES = new Set<number>([RecordType.Comm, RecordType.Fork, RecordType.Exit, RecordType.Read]);

/** For a reader that copies the recording, and so needs its records whole. Their bytes are reused. */
export interface RawRecordSink {
  /** `overtaking` says that deferred chains are disturbing the order: an older sample may still follow. */
  sample(sample: Sample, overtaking: boolean): void;
  /** Any other record, except a compressed one. Ends of rounds come only from a file that is read in its own order. */
  otherRecord(record: Uint8Array): void;
  /** The data that follows the processor-trace record which was just delivered. */
  trace(file: DataFile, section: Section): void;
}

export class Dispatcher implements RecordHandler {
  damagedRecords = 0;
  /** Samples whose fields do not fit, or whose event the header does not list. */
  unreadableSamples = 0;
  samplesWithLostNotes = 0;
  readonly deferred: DeferredChains;
  private readonly counters: CounterReads;
  private readonly coverage: CoverageTally;
  private readonly processes: ProcessList;
  private readonly sample = new Sample();
  private readonly traces: [DataFile, Section][] = [];
  private lostInRing = 0;
  private lostInTotals = 0;
  private lostInHardware = 0;

  constructor(
    readonly header: Header,
    private readonly sink: RecordSink,
    private readonly raw?: RawRecordSink,
  ) {
    this.deferred = new DeferredChains((sample) => this.deliver(header.events.all[sample.event], sample));
    this.coverage = new CoverageTally(header.events);
    this.processes = new ProcessList(header.events);
    this.counters = new CounterReads(header.events, (sample) => this.take(sample));
  }

  /** After the last record. */
  finish(): void {
    const { info } = this.header;
    this.deferred.giveUpDownTo(0);
    info.processes = this.processes.all;
    info.coverage = this.coverage.result(info, (event) => this.counters.countedShare(event));
  }

  record(view: DataView, at: number, size: number): void {
    const type = view.getUint32(at, true);
    if (type !== RecordType.Sample) {
      this.otherRecord(type, view, at, size);
      return;
    }
    const { sample } = this;
    const event = this.header.events.ofSample(view, at, size);
    if (!event || !sample.parse(event, view, at, size)) this.unreadableSamples++;
    else if (awaitsUserChain(event, sample)) this.deferred.hold(event, sample);
    else {
      if (sample.notes || sample.end > sample.userStateEnd) this.annotate(sample);
      this.deliver(event, sample);
    }
  }

  private deliver(event: PerfEvent, sample: Sample): void {
    if (event.readsCounters) this.counters.split(event, sample);
    else this.take(sample);
  }

  private take(sample: Sample): void {
    this.coverage.sample(sample);
    this.sink.sample(sample);
  }

  private otherRecord(type: number, view: DataView, at: number, size: number): void {
    if (size < (MINIMUM_SIZES.get(type) ?? 0)) {
      this.damagedRecords++;
    } else {
      if (MINIMUM_SIZES.has(type)) this.dispatch(type, bytesAt(view, at, size));
      else if (!isKnownType(type)) this.countUnknown(type);
      this.raw?.otherRecord(bytesAt(view, at, size));
      const trace = type === RecordType.AuxTrace ? this.traces.shift() : undefined;
      if (trace) this.raw?.trace(...trace);
    }
  }

  /** Says where the data of a processor-trace record lies, before that record's turn comes. */
  expectTrace(file: DataFile, section: Section): void {
    if (this.raw) this.traces.push([file, section]);
  }

  private annotate(sample: Sample): void {
    const index = noteIndexOf(sample);
    sample.notes = index < 0 ? undefined : (this.header.notes?.get(index) ?? LOST_NOTES);
    const hasProfile = (this.header.trailer?.version ?? NOTES_VERSION) !== NOTES_VERSION;
    if (sample.notes === LOST_NOTES && !hasProfile) this.samplesWithLostNotes++;
  }

  private dispatch(type: number, record: Uint8Array): void {
    const { sink } = this;
    const view = viewOf(record);
    const misc = view.getUint16(4, true);
    const word = (at: number): number => view.getInt32(at, true);
    const isThreadState = type === RecordType.Read && (misc & THREAD_STATE_FLAG) !== 0;
    if (!isThreadState) this.coverage.record(type, record);
    this.processes.record(type, record);
    if (DATED_TYPES.has(type)) {
      const trailer = this.trailerOf(view);
      if (trailer) sink.moment?.(trailer);
    }
    switch (type) {
      case RecordType.Mmap:
      case RecordType.Mmap2:
        if (!isGuest(misc)) sink.mapping(readMapping(record, type, misc, this.header.events.nanosecondsOf(view)));
        break;
      case RecordType.Comm:
        if (misc & Misc.CommExec) this.deferred.giveUpOnThread(word(12));
        sink.comm(word(8), word(12), stringAt(record, 16), (misc & Misc.CommExec) !== 0);
        break;
      case RecordType.Fork:
        sink.fork(word(8), word(16), word(12), word(20), (misc & Misc.ForkOfExisting) !== 0);
        break;
      case RecordType.Exit:
        // A thread is still sampled after its exit record, so the sink can forget nothing yet.
        this.deferred.giveUpOnThread(word(16));
        sink.exit?.(word(16));
        break;
      case RecordType.Switch:
      case RecordType.CpuWideSwitch:
        this.dispatchSwitch(view, misc);
        break;
      case RecordType.Read:
        if (isThreadState && record.length >= THREAD_STATE_BYTES) sink.threadState?.(readThreadState(record, view));
        break;
      case RecordType.KernelSymbol:
        sink.kernelSymbol(
          readAddress(view, 8),
          word(16) >>> 0,
          record[22] & SYMBOL_REMOVED ? undefined : stringAt(record, 24),
        );
        break;
      case RecordType.DeferredChain:
        if (!this.deferred.answer(record)) this.damagedRecords++;
        break;
      case RecordType.Lost:
      case RecordType.LostSamples:
        this.countLoss(type, view, misc);
    }
  }

  private dispatchSwitch(view: DataView, misc: number): void {
    const record = this.trailerOf(view);
    if (!record) return;
    record.isOut = (misc & Misc.SwitchOut) !== 0;
    record.isPreempted = (misc & Misc.SwitchPreempted) !== 0;
    this.sink.switch?.(record);
  }

  /** The thread and the time that end a record, if it has them. */
  private trailerOf(view: DataView): SwitchRecord | undefined {
    const { events } = this.header;
    const size = view.byteLength;
    const event = events.all.length > 0 ? events.ofOtherRecord(view, 0, size) : undefined;
    if (!event?.timeFromEnd || !event.tidFromEnd || event.tidFromEnd > size) return undefined;
    return {
      pid: view.getInt32(size - event.tidFromEnd, true),
      tid: view.getInt32(size - event.tidFromEnd + 4, true),
      timeLow: view.getUint32(size - event.timeFromEnd, true),
      timeHigh: view.getUint32(size - event.timeFromEnd + 4, true),
      isOut: false,
      isPreempted: false,
    };
  }

  /**
   * The kernel reports a full ring buffer as it happens. Newer versions of perf also write each event's total of
   * the same losses when they finish, with no time. Only samples that the hardware dropped come on top.
   */
  private countLoss(type: number, view: DataView, misc: number): void {
    const { events, info } = this.header;
    if (type === RecordType.Lost) this.lostInRing += readUnsigned(view, 16);
    else if (misc & Misc.DroppedByFilter) return;
    else if (events.all[0]?.readFormat & ReadFormat.Lost && events.timeOf(view, 0, view.byteLength) === UNTIMED) {
      this.lostInTotals += readUnsigned(view, 8);
    } else this.lostInHardware += readUnsigned(view, 8);
    info.lostSamples = Math.max(this.lostInRing, this.lostInTotals) + this.lostInHardware;
  }

  private countUnknown(type: number): void {
    const { skippedRecords } = this.header.info;
    const key = skippedRecords.has(type) || skippedRecords.size < MAX_UNKNOWN_TYPES ? type : 0;
    skippedRecords.set(key, (skippedRecords.get(key) ?? 0) + 1);
  }
}
