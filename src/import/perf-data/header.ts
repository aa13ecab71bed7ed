import type { RecordingInfo } from "../../profile/recording-info.ts";
import { NOTES_VERSION, type Trailer, trailerOf } from "../../profile/stored.ts";
import { bufferOf, Cursor, stringAt, viewOf } from "../../util/cursor.ts";
import type { DataFile } from "../../util/data-file.ts";
import { FormatError, InputError, isDamage, type Warn } from "../../util/errors.ts";
import { grouped } from "../../util/text.ts";
import { EventType, readTracepoints, type Tracepoint } from "./event-names.ts";
import { EventTable, MAX_IDS } from "./event-table.ts";
import {
  buildIdRecords,
  readBuildId,
  readCommandLine,
  readEventDescriptions,
  readRun,
  readSampleTimes,
  readString,
} from "./features.ts";
import { NoteTable } from "./fix-notes.ts";
import {
  AttrField,
  FEATURE_BITS,
  Feature,
  FILE_HEADER_BYTES,
  HeaderField,
  MAGIC,
  MIN_ATTR_BYTES,
  PIPE_HEADER_BYTES,
  RECORD_HEADER_BYTES,
  RecordType,
  readUnsigned,
  SECTION_BYTES,
} from "./format.ts";

const BIG_ENDIAN_MAGIC = "2ELIFREP";
const FIRST_VERSION_MAGIC = "PERFFILE";
const MAX_ATTR_BYTES = 4096;
const MAX_FEATURE_BYTES = 64 << 20;
const EVENT_TYPE_BYTES = 72;
const UPDATE_OF_NAME = 2;

const TEXT_FEATURES = new Map<number, "hostname" | "kernelRelease" | "perfVersion" | "arch">([
  [Feature.Hostname, "hostname"],
  [Feature.KernelRelease, "kernelRelease"],
  [Feature.PerfVersion, "perfVersion"],
  [Feature.Arch, "arch"],
]);

export interface Section {
  offset: number;
  size: number;
}

function magicOf(head: Uint8Array): string {
  return bufferOf(head).toString("latin1", 0, MAGIC.length);
}

export function isPerfData(head: Uint8Array): boolean {
  return [MAGIC, BIG_ENDIAN_MAGIC, FIRST_VERSION_MAGIC].includes(magicOf(head));
}

function sectionAt(view: DataView, at: number): Section {
  return { offset: readUnsigned(view, at), size: readUnsigned(view, at + 8) };
}

/** What a recording says about itself. In the pipe format this arrives as records, through `takeRecord`. */
export class Header {
  readonly info: RecordingInfo = {
    format: "perf.data",
    events: [],
    buildIds: [],
    lostSamples: 0,
    skippedRecords: new Map(),
  };
  readonly events = new EventTable();
  /** Where the records are. */
  readonly data: Section;
  /** Where each feature's bytes are in the file. */
  readonly features = new Map<number, Section>();
  /** The table of tracepoint names in old files. */
  readonly eventTypes: Section = { offset: 0, size: 0 };
  /** Present in a file that stackproof wrote. Only version 1 has notes. */
  readonly trailer: Trailer | undefined;
  readonly notes: NoteTable | undefined;
  /** Whether the user has been told that the file ends early. */
  knownToBeCut = false;
  hasThreadFiles = false;
  private readonly tracepoints = new Map<number, Tracepoint>();
  private readonly buildIdKeys = new Set<string>();
  private readonly damagedFeatures = new Set<number>();

  constructor(
    private readonly file: DataFile,
    private readonly warn: Warn,
  ) {
    const head = file.read(0, FILE_HEADER_BYTES);
    this.checkMagic(magicOf(head));
    const view = viewOf(head);
    const size = head.length < PIPE_HEADER_BYTES ? FILE_HEADER_BYTES : readUnsigned(view, HeaderField.Size);
    if (size === PIPE_HEADER_BYTES) {
      this.data = { offset: size, size: file.size - size };
      return;
    }
    if (head.length < FILE_HEADER_BYTES) throw this.cutInHeader();
    this.readAttrs(sectionAt(view, HeaderField.Attrs), readUnsigned(view, HeaderField.AttrSize));
    this.eventTypes = sectionAt(view, HeaderField.EventTypes);
    this.readEventTypes(this.readSection(this.eventTypes));
    this.data = sectionAt(view, HeaderField.Data);
    if (this.data.offset > file.size) throw this.cutInHeader();
    if (this.data.size === 0 || this.data.offset + this.data.size > file.size) this.readToEndOfFile();
    else if (size >= FILE_HEADER_BYTES) this.readFeatures(head.subarray(HeaderField.Features));
    this.trailer = trailerOf(file);
    if (this.trailer?.version === NOTES_VERSION) this.notes = NoteTable.read(file, this.trailer);
    if (this.trailer) this.info.fixed = true;
  }

  /** A fixed file, and one that `record` is writing, hold their records in the order in which they were judged. */
  get inFileOrder(): boolean {
    return this.trailer !== undefined || this.features.has(Feature.Unfinished);
  }

  /** Takes what the header needs from one of perf's own records. `offset` is its place in the file, if it has one. */
  takeRecord(type: number, record: Uint8Array, offset: number | undefined): void {
    const view = viewOf(record);
    const body = record.subarray(RECORD_HEADER_BYTES);
    if (type === RecordType.Attr) {
      const size = view.getUint32(RECORD_HEADER_BYTES + AttrField.Size, true) || MIN_ATTR_BYTES;
      if (size < MIN_ATTR_BYTES || size > body.length) throw new RangeError();
      this.addEvent(body.slice(0, size), body.slice(size));
    } else if (type === RecordType.Feature && offset !== undefined) {
      this.addFeature(readUnsigned(view, RECORD_HEADER_BYTES), { offset: offset + 16, size: record.length - 16 });
    } else if (type === RecordType.EventUpdate && readUnsigned(view, 8) === UPDATE_OF_NAME) {
      this.events.withId(readUnsigned(view, 16))?.rename(stringAt(record, 24));
    } else if (type === RecordType.EventType) this.readEventTypes(body);
    else if (type === RecordType.BuildId) this.addBuildId(record);
  }

  addFeature(feature: number, section: Section): void {
    if (feature >= FEATURE_BITS) return;
    this.features.set(feature, section);
    try {
      this.readFeature(feature, () => this.readSection(section));
    } catch (error) {
      if (!isDamage(error)) throw error;
      if (!this.damagedFeatures.has(feature)) this.warn(`${this.file.name}: header feature ${feature} is damaged`);
      this.damagedFeatures.add(feature);
    }
  }

  private checkMagic(magic: string): void {
    if (magic === BIG_ENDIAN_MAGIC) {
      throw new InputError(`${this.file.name} was recorded on a big-endian machine, which is not supported`);
    }
    if (magic === FIRST_VERSION_MAGIC) {
      throw new InputError(`${this.file.name} has the perf.data format of 2011 and before, which is not supported`);
    }
    if (magic !== MAGIC) throw new InputError(`${this.file.name} is ${magic ? "not a perf.data file" : "empty"}`);
  }

  private cutInHeader(): InputError {
    return new InputError(`${this.file.name} is cut short or damaged: it ends inside its perf.data header`);
  }

  readSection({ offset, size }: Section): Uint8Array {
    return this.file.read(offset, Math.min(size, MAX_FEATURE_BYTES));
  }

  private readAttrs({ offset, size }: Section, entrySize: number): void {
    const attrSize = entrySize - SECTION_BYTES;
    if (attrSize < MIN_ATTR_BYTES || attrSize > MAX_ATTR_BYTES || size < entrySize) {
      throw new FormatError("the perf.data header is damaged: it describes no event");
    }
    if (offset + size > this.file.size) throw this.cutInHeader();
    for (let at = offset; at + entrySize <= offset + size; at += entrySize) {
      const entry = this.file.read(at, entrySize);
      const ids = sectionAt(viewOf(entry), attrSize);
      this.addEvent(entry.subarray(0, attrSize), this.file.read(ids.offset, Math.min(ids.size, 8 * MAX_IDS + 8)));
    }
  }

  private addEvent(attr: Uint8Array, ids: Uint8Array): void {
    const event = this.events.add(attr, ids);
    this.info.events.push(event.info);
    if (event.type === EventType.Tracepoint) Object.assign(event.info, this.tracepoints.get(event.config));
    if (event.recordsSwitches) this.info.hasSwitchRecords = true;
  }

  private readToEndOfFile(): void {
    const { data, file } = this;
    const cause =
      data.size === 0
        ? "has a data size of zero: perf was killed, or is still recording"
        : `is cut short by at least ${grouped(data.offset + data.size - file.size)} bytes`;
    this.warn(`${file.name} ${cause}. Reading every complete record; the header's build ids are lost`);
    this.knownToBeCut = true;
    data.size = file.size - data.offset;
  }

  private readFeatures(bitmap: Uint8Array): void {
    let entryAt = this.data.offset + this.data.size;
    let missing = false;
    for (let feature = 0; feature < FEATURE_BITS; feature++) {
      if (!(bitmap[feature >> 3] & (1 << (feature & 7)))) continue;
      const entry = this.file.read(entryAt, SECTION_BYTES);
      entryAt += SECTION_BYTES;
      const section = entry.length === SECTION_BYTES ? sectionAt(viewOf(entry), 0) : undefined;
      if (section && section.offset + section.size <= this.file.size) this.addFeature(feature, section);
      else missing = true;
    }
    if (missing) this.warn(`${this.file.name} is cut short after its last record; part of its header is lost`);
  }

  private readFeature(feature: number, bytes: () => Uint8Array): void {
    const textField = TEXT_FEATURES.get(feature);
    if (textField) this.info[textField] = readString(new Cursor(bytes()));
    else if (feature === Feature.CommandLine) this.info.commandLine = readCommandLine(new Cursor(bytes()));
    else if (feature === Feature.BuildId) for (const record of buildIdRecords(bytes())) this.addBuildId(record);
    else if (feature === Feature.EventDescriptions) this.readNames(bytes());
    else if (feature === Feature.TracingData) this.addTracepoints(readTracepoints(bytes()));
    else if (feature === Feature.CpuCount) this.info.cpuCount = new Cursor(bytes(), 4).u32();
    else if (feature === Feature.SampleTime) this.info.sampledNs = readSampleTimes(new Cursor(bytes()));
    else if (feature === Feature.Run) Object.assign(this.info, readRun(new Cursor(bytes())));
    else if (feature === Feature.Unfinished)
      this.warn(
        `${this.file.name} is unfinished: stackproof record was killed, or is still recording. Reading what it holds`,
      );
    else if (feature === Feature.Directory) this.hasThreadFiles = new Cursor(bytes()).u32() > 0;
  }

  private addBuildId(record: Uint8Array): void {
    const entry = readBuildId(record);
    if (!entry || this.buildIdKeys.has(`${entry.buildId} ${entry.path}`)) return;
    this.buildIdKeys.add(`${entry.buildId} ${entry.path}`);
    this.info.buildIds.push(entry);
  }

  private readNames(section: Uint8Array): void {
    let index = 0;
    for (const { name, firstId } of readEventDescriptions(section)) {
      const event = (firstId !== undefined && this.events.withId(firstId)) || this.events.all[index];
      event?.rename(name);
      index++;
    }
  }

  /** Old versions of perf name tracepoints in a table of ids and names. */
  private readEventTypes(table: Uint8Array): void {
    const names = new Map<number, Tracepoint>();
    for (let at = 0; at + 8 < table.length; at += EVENT_TYPE_BYTES) {
      names.set(readUnsigned(viewOf(table), at), { name: stringAt(table.subarray(at, at + EVENT_TYPE_BYTES), 8) });
    }
    this.addTracepoints(names);
  }

  private addTracepoints(tracepoints: Map<number, Tracepoint>): void {
    for (const [id, tracepoint] of tracepoints) this.tracepoints.set(id, tracepoint);
    for (const event of this.events.all) {
      const tracepoint = event.type === EventType.Tracepoint ? tracepoints.get(event.config) : undefined;
      if (tracepoint?.fields) event.info.fields = tracepoint.fields;
      if (tracepoint && !event.named) event.rename(tracepoint.name);
    }
  }
}
