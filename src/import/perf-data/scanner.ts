/** Walks one file's records in file order: finds the sorted runs, unpacks `-z` records and feeds the header. */

import type { DataFile } from "../../util/data-file.ts";
import { FormatError, type Warn } from "../../util/errors.ts";
import { grouped } from "../../util/text.ts";
import { ZstdDecompressor } from "../../util/zstd.ts";
import { checkExpansion } from "../compression.ts";
import { CHUNK_BYTES, type OpenChunk } from "./chunks.ts";
import { UNTIMED } from "./event-table.ts";
import { bytesAt, Feature, RECORD_HEADER_BYTES, RecordType, readUnsigned } from "./format.ts";
import type { Header, Section } from "./header.ts";
import type { TimeOrder } from "./time-order.ts";

/** The largest size of a record, or the multiple of 8 below it. */
const FULL_PACK_BYTES = 65_528;

export interface ScanContext {
  header: Header;
  order: TimeOrder;
  warn: Warn;
  damagedRecord(): void;
  /** The data that follows a record of processor trace. */
  auxTrace(file: DataFile, section: Section): void;
}

/** The size of the record at `at`, or 0 if no whole record is there. */
function wholeRecordSize(view: DataView, at: number, end: number): number {
  if (at + RECORD_HEADER_BYTES > end) return 0;
  const size = view.getUint16(at + 6, true);
  return size >= RECORD_HEADER_BYTES && at + size <= end ? size : 0;
}

function hasImpossibleSize(view: DataView, at: number, end: number): boolean {
  return at + RECORD_HEADER_BYTES <= end && view.getUint16(at + 6, true) < RECORD_HEADER_BYTES;
}

export class Scanner {
  /** The latest time so far. */
  latestTime = UNTIMED;
  /** No later round holds a record older than this. */
  roundTime = UNTIMED;
  position: number;
  private readonly end: number;
  private readonly roundEnds: number[] = [];
  private zstd: ZstdDecompressor | undefined;
  /** Decompressed bytes: records up to `scanned` are queued, and the rest up to `filled` are not yet whole. */
  private unpacked: OpenChunk | undefined;
  private scanned = 0;
  private filled = 0;
  /** What does not fit in a compressed record waits for the next, so a full one at the end means that some is lost. */
  private endsWithFullPack = false;
  private packedBytes = 0;
  private unpackedBytes = 0;

  constructor(
    private readonly file: DataFile,
    readonly section: Section,
    private readonly context: ScanContext,
  ) {
    this.position = section.offset;
    this.end = section.offset + section.size;
  }

  /** Pauses after each chunk, so that the records which are due can be delivered. */
  *steps(): Generator<void> {
    try {
      while (this.position < this.end && (yield* this.scanChunk())) yield;
      this.warnOfCut();
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      const rest = `${grouped(this.end - this.position)} bytes from offset ${grouped(this.position)}`;
      this.context.warn(`${this.file.name}: ${error.message}, so the last ${rest} cannot be read`);
    } finally {
      this.zstd?.close();
    }
    if (this.unpacked) this.context.order.chunks.seal(this.unpacked, this.scanned);
  }

  private warnOfCut(): void {
    if (this.context.header.knownToBeCut) return;
    if (this.position === this.end && this.endsWithFullPack) {
      this.context.warn(
        `${this.file.name} is as perf wrote it, but its last samples are missing: the last compressed record is full, ` +
          "and perf -z never wrote the rest. Every complete record was read",
      );
    } else if (this.position !== this.end || this.scanned < this.filled) {
      this.context.warn(`${this.file.name} is cut short inside a record. Every complete record was read`);
    }
  }

  /** False if not even one record is left. */
  private *scanChunk(): Generator<void, boolean> {
    const { chunks } = this.context.order;
    const start = this.position;
    const chunk = chunks.open(this.file, start);
    const { bytes, view } = chunk.block;
    const length = this.file.readInto(bytes, start, Math.min(CHUNK_BYTES, this.end - start));
    let at = 0;
    for (;;) {
      at = this.queueKernelRecords(chunk, at, length);
      this.position = start + at;
      const size = wholeRecordSize(view, at, length);
      if (size === 0) break;
      const type = view.getUint32(at, true);
      if (type === RecordType.Compressed || type === RecordType.Compressed2) yield* this.unpack(type, view, at, size);
      else if (type === RecordType.AuxTrace || type === RecordType.TracingData) at += this.payload(chunk, at, size);
      else this.takePerfRecord(chunk, at, size);
      at += size;
    }
    if (hasImpossibleSize(view, at, length)) throw new FormatError("a record has an impossible size");
    // Stack copies leave the processor's cache while they wait, and reading them again costs less than the misses.
    const hasStackCopies = this.context.header.info.events.some(({ dumpSize }) => dumpSize > 0);
    chunks.seal(chunk, length, hasStackCopies ? 0 : undefined);
    return at > 0;
  }

  /** Returns where it stopped: at one of perf's own records, or where no whole record is left. */
  private queueKernelRecords(chunk: OpenChunk, start: number, end: number): number {
    const { order, header } = this.context;
    const { events, inFileOrder } = header;
    const { view } = chunk.block;
    let at = start;
    let runStart = start;
    let runTime = UNTIMED;
    let previous = UNTIMED;
    let latest = this.latestTime;
    for (;;) {
      const size = wholeRecordSize(view, at, end);
      if (size === 0 || view.getUint32(at, true) >= RecordType.Attr) break;
      const time = inFileOrder ? UNTIMED : events.timeOf(view, at, size);
      if (time < previous || (previous === UNTIMED && time !== UNTIMED)) {
        if (at > runStart) order.addRun(chunk, runStart, at, runTime, previous);
        runStart = at;
        runTime = time;
      }
      if (time > latest) latest = time;
      previous = time;
      at += size;
    }
    if (at > runStart) order.addRun(chunk, runStart, at, runTime, previous);
    this.latestTime = latest;
    return at;
  }

  private takePerfRecord(chunk: OpenChunk, at: number, size: number): void {
    const { view } = chunk.block;
    const type = view.getUint32(at, true);
    if (type === RecordType.FinishedRound && !this.context.header.inFileOrder) {
      this.finishRound();
      return;
    }
    try {
      this.context.header.takeRecord(type, bytesAt(view, at, size), chunk.file && chunk.offset + at);
      this.context.order.addRun(chunk, at, at + size, UNTIMED, UNTIMED);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.context.damagedRecord();
    }
  }

  /** A round can hold records older than the last one's. A compressor can hold records back for one round more. */
  private finishRound(): void {
    this.roundEnds.push(this.latestTime);
    if (this.roundEnds.length > (this.zstd ? 2 : 1)) this.roundTime = this.roundEnds.shift() as number;
  }

  /** Handles a record whose data lies outside its own size, and returns the size of that data. */
  private payload(chunk: OpenChunk, at: number, size: number): number {
    const { view } = chunk.block;
    const isTrace = view.getUint32(at, true) === RecordType.AuxTrace;
    if (size < (isTrace ? 16 : 12)) throw new FormatError("a record has an impossible size");
    const length = isTrace ? readUnsigned(view, at + 8) : view.getUint32(at + 8, true);
    // Android's simpleperf has put the tracing data inside the record.
    const isInside = !isTrace && length > 0 && size >= 12 + length;
    if (!isInside && this.position + size + length > this.end)
      throw new FormatError("a block of trace data is cut short");
    const section = { offset: this.position + (isInside ? 12 : size), size: length };
    if (isTrace) this.context.auxTrace(this.file, section);
    else this.context.header.addFeature(Feature.TracingData, section);
    this.takePerfRecord(chunk, at, size);
    return isInside ? 0 : length;
  }

  /** All compressed records of a file are one zstd stream, and the records inside it straddle them. */
  private *unpack(type: number, view: DataView, at: number, size: number): Generator<void> {
    const skip = type === RecordType.Compressed ? 8 : 16;
    const length = type === RecordType.Compressed || size < skip ? size - skip : readUnsigned(view, at + 8);
    if (length < 0 || skip + length > size) throw new FormatError("a compressed record has an impossible size");
    this.zstd ??= new ZstdDecompressor();
    this.endsWithFullPack = size >= FULL_PACK_BYTES;
    this.packedBytes += length;
    for (const piece of this.zstd.push(bytesAt(view, at + skip, length))) {
      this.unpackedBytes += piece.length;
      checkExpansion(this.packedBytes, this.unpackedBytes);
      const chunk = this.unpacked && this.filled + piece.length <= CHUNK_BYTES ? this.unpacked : this.nextUnpacked();
      chunk.block.bytes.set(piece, this.filled);
      this.filled += piece.length;
      this.scanUnpacked(chunk);
      yield;
    }
  }

  private nextUnpacked(): OpenChunk {
    const { chunks } = this.context.order;
    const next = chunks.open(undefined, 0);
    if (this.unpacked) {
      next.block.bytes.set(this.unpacked.block.bytes.subarray(this.scanned, this.filled));
      chunks.seal(this.unpacked, this.scanned);
    }
    this.filled -= this.scanned;
    this.scanned = 0;
    this.unpacked = next;
    return next;
  }

  private scanUnpacked(chunk: OpenChunk): void {
    const { view } = chunk.block;
    for (;;) {
      this.scanned = this.queueKernelRecords(chunk, this.scanned, this.filled);
      const size = wholeRecordSize(view, this.scanned, this.filled);
      if (size === 0) break;
      this.takePerfRecord(chunk, this.scanned, size);
      this.scanned += size;
    }
    if (hasImpossibleSize(view, this.scanned, this.filled)) throw new FormatError("a record has an impossible size");
  }
}
