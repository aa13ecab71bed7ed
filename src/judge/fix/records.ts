/** The data section of a fixed file: every record as it was, and every sample with its new chain. */

import type { RawRecordSink } from "../../import/perf-data/dispatcher.ts";
import { NOTE_TAG, NOTE_TAG_BYTES } from "../../import/perf-data/fix-notes.ts";
import { MAX_RECORD_BYTES, RecordType } from "../../import/perf-data/format.ts";
import type { Header, Section } from "../../import/perf-data/header.ts";
import { END_OF_ROUND } from "../../import/perf-data/made-records.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import { ChainMarker, CpuMode } from "../../import/records.ts";
import { viewOf } from "../../util/cursor.ts";
import type { DataFile } from "../../util/data-file.ts";
import { getsNewChains } from "./attributes.ts";
import type { BlockWriter } from "./block-writer.ts";

/** Viewers sort two rounds at a time, so this bounds their memory. */
const ROUND_BYTES = 1 << 20;

/** A pipe's header records go into the file's header, and deferred chains are now inside their samples. */
const ABSORBED = new Set<number>([
  RecordType.Attr,
  RecordType.Feature,
  RecordType.TracingData,
  RecordType.DeferredChain,
]);

export interface UserChain {
  /** How many frames `write` will put down. */
  length: number;
  write(view: DataView, at: number): void;
  /** How many frames repair has added to the kernel's part, which `writeKernel` then puts down whole. */
  addedToKernel: number;
  writeKernel(view: DataView, at: number): void;
}

/** Asked once for each sample, in order. */
export interface ChainSource {
  /** At most `room` frames. */
  next(sample: Sample, room: number): UserChain;
  skip(sample: Sample): void;
}

export class RecordWriter implements RawRecordSink {
  /** The build-id records of a pipe, which belong in the header of a file. */
  readonly buildIds: Uint8Array[] = [];
  /** Where each processor-trace record went. */
  readonly traceIndex: Section[] = [];
  /** The most frames in one chain, kernel and user together. */
  deepest = 0;
  private readonly rewritten: boolean[];
  private roundStart = 0;

  constructor(
    private readonly header: Header,
    private readonly out: BlockWriter,
    /** Without them, samples are copied whole. */
    private readonly chains: ChainSource | undefined,
  ) {
    this.rewritten = header.events.all.map(getsNewChains);
  }

  sample(sample: Sample, overtaking: boolean): void {
    const { out } = this;
    if (sample.isRepeat) {
      // Its record is written already, with the counts from which a reader makes this sample again.
      if (this.rewritten[sample.event]) this.chains?.next(sample, MAX_RECORD_BYTES >> 3);
      else this.chains?.skip(sample);
      return;
    }
    if (!overtaking && !this.header.inFileOrder && out.position - this.roundStart >= ROUND_BYTES) {
      this.roundStart = out.append(END_OF_ROUND).offset;
    }
    if (this.chains && this.rewritten[sample.event]) {
      this.writeWithNewChain(sample, this.chains);
      return;
    }
    this.chains?.skip(sample);
    const keptEnd = this.chains ? sample.userStateStart : sample.userStateEnd;
    const start = out.reserve(sample.end - sample.start - (sample.userStateEnd - keptEnd));
    const at = this.copy(sample, sample.start, keptEnd, start);
    out.view.setUint16(start + 6, this.copy(sample, sample.userStateEnd, sample.end, at) - start, true);
  }

  otherRecord(record: Uint8Array): void {
    const type = viewOf(record).getUint32(0, true);
    if (type === RecordType.BuildId) this.buildIds.push(record.slice());
    else if (type === RecordType.AuxTrace) this.traceIndex.push(this.out.append(record));
    else if (!ABSORBED.has(type)) this.out.append(record);
  }

  trace(file: DataFile, section: Section): void {
    this.out.copy(file, section);
  }

  private writeWithNewChain(sample: Sample, chains: ChainSource): void {
    const { out } = this;
    const { start, chainAt, chainEnd, userStateStart, userStateEnd } = sample;
    const end = sample.notes ? sample.end - NOTE_TAG_BYTES : sample.end;
    const countAt = sample.hasChain ? chainAt - 8 : chainAt;
    const kernelEnd = endOfKernelPart(sample);
    const keptBytes = countAt - start + 8 + (kernelEnd - chainAt) + (userStateStart - chainEnd) + (end - userStateEnd);
    const room = (MAX_RECORD_BYTES - keptBytes - 8 - NOTE_TAG_BYTES) >> 3;
    const chain = chains.next(sample, Math.max(room, 0));
    const userBytes = chain.length > 0 ? 8 + 8 * chain.length : 0;
    const tagged = keptBytes + NOTE_TAG_BYTES <= MAX_RECORD_BYTES;
    const kernelBytes = kernelEnd - chainAt + 8 * chain.addedToKernel;
    const size = keptBytes + 8 * chain.addedToKernel + userBytes + (tagged ? NOTE_TAG_BYTES : 0);
    this.deepest = Math.max(this.deepest, chain.length + Math.max(kernelBytes / 8 - 1, 0));

    const record = out.reserve(size);
    let at = this.copy(sample, start, countAt, record);
    out.view.setUint16(record + 6, size, true);
    at = this.putWord(at, (kernelBytes + userBytes) / 8, 0);
    if (chain.addedToKernel > 0) chain.writeKernel(out.view, this.putWord(at, ChainMarker.Kernel, -1));
    else this.copy(sample, chainAt, kernelEnd, at);
    at += kernelBytes;
    if (chain.length > 0) chain.write(out.view, this.putWord(at, ChainMarker.User, -1));
    at = this.copy(sample, chainEnd, userStateStart, at + userBytes);
    at = this.copy(sample, userStateEnd, end, at);
    if (tagged) this.putWord(at, 0, NOTE_TAG);
  }

  private putWord(at: number, low: number, high: number): number {
    this.out.view.setInt32(at, low, true);
    this.out.view.setInt32(at + 4, high, true);
    return at + 8;
  }

  /** The pieces are a few words long, for which a loop beats making a view to copy from. */
  private copy({ view: source }: Sample, from: number, to: number, target: number): number {
    const { view } = this.out;
    let at = from;
    for (; at + 4 <= to; at += 4) view.setInt32(target + at - from, source.getInt32(at, true), true);
    for (; at < to; at++) view.setUint8(target + at - from, source.getUint8(at));
    return target + to - from;
  }
}

/** Where the user chain starts, or the marker of a deferred one that never came, which older viewers reject. */
function endOfKernelPart({ view, chainAt, chainEnd, cpuMode }: Sample): number {
  for (let at = chainAt; at < chainEnd; at += 8) {
    const low = view.getInt32(at, true);
    const isMarker = view.getInt32(at + 4, true) === -1 && low < 0 && low >= ChainMarker.Lowest;
    if (isMarker && (low === ChainMarker.User || low === ChainMarker.UserDeferred)) return at;
    if (!isMarker && at === chainAt && cpuMode === CpuMode.User) return at;
  }
  return chainEnd;
}
