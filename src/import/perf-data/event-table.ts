import { viewOf } from "../../util/cursor.ts";
import { FormatError } from "../../util/errors.ts";
import { grouped } from "../../util/text.ts";
import { PerfEvent } from "./event.ts";
import { RECORD_HEADER_BYTES, RecordType, readUnsigned } from "./format.ts";

const MAX_EVENTS = 1 << 16;
export const MAX_IDS = 1 << 21;

export const UNTIMED = Number.NEGATIVE_INFINITY;

/** A recording's events, and which of them each record belongs to. */
export class EventTable {
  readonly all: PerfEvent[] = [];
  private readonly byId = new Map<number, PerfEvent>();
  private idCount = 0;
  private only: PerfEvent | undefined = undefined;
  /** Where every event's samples keep their time, or 0 if they differ. */
  private sampleTimeAt = 0;
  /** The high half of the first time that was seen. Times relative to it are exact in a double. */
  private epoch = -1;

  add(attr: Uint8Array, ids: Uint8Array): PerfEvent {
    this.idCount += ids.length / 8;
    if (this.all.length === MAX_EVENTS || this.idCount > MAX_IDS) {
      throw new FormatError(`the header lists more than ${grouped(MAX_EVENTS)} events or ${grouped(MAX_IDS)} ids`);
    }
    const event = new PerfEvent(this.all.length, attr, ids);
    this.all.push(event);
    this.only = this.all.length === 1 ? event : undefined;
    const isSame = this.all.length === 1 ? event.timesAllRecords : event.timeAt === this.sampleTimeAt;
    this.sampleTimeAt = isSame ? event.timeAt : 0;
    const view = viewOf(ids);
    for (let at = 0; at + 8 <= ids.length; at += 8) this.byId.set(readUnsigned(view, at), event);
    return event;
  }

  withId(id: number): PerfEvent | undefined {
    return this.byId.get(id);
  }

  /** Events may differ in their fields, but perf makes them all keep the id in the same place. */
  ofSample(view: DataView, at: number, size: number): PerfEvent | undefined {
    return this.only ?? this.ofSampleById(view, at, size);
  }

  private ofSampleById(view: DataView, at: number, size: number): PerfEvent | undefined {
    if (this.all.length === 0) return undefined;
    const first = this.all[0];
    if (first.idAt === 0) return first;
    if (first.idAt + 8 > size) return undefined;
    const id = readUnsigned(view, at + first.idAt);
    return this.byId.get(id) ?? (id === 0 ? first : undefined);
  }

  /** Records that perf makes up have id 0, and the layout of the first event. */
  ofOtherRecord(view: DataView, at: number, size: number): PerfEvent {
    const first = this.all[0];
    if (first.idFromEnd === 0 || first.idFromEnd > size) return first;
    return this.byId.get(readUnsigned(view, at + size - first.idFromEnd)) ?? first;
  }

  /** A record's time, for ordering only. When mappings have no times, the file's own order is the best there is. */
  timeOf(view: DataView, at: number, size: number): number {
    const offset = (view.getInt32(at, true) === RecordType.Sample && this.sampleTimeAt) || this.timeAt(view, at, size);
    if (offset < RECORD_HEADER_BYTES || offset + 8 > size) return UNTIMED;
    const low = view.getInt32(at + offset, true);
    const high = view.getInt32(at + offset + 4, true);
    if (low === high && (low === 0 || low === -1)) return UNTIMED;
    if (this.epoch < 0) this.epoch = high >>> 0;
    return ((high >>> 0) - this.epoch) * 2 ** 32 + (low >>> 0);
  }

  /** The same by the recording's own clock, if the record has a time. */
  nanosecondsOf(view: DataView): number | undefined {
    const time = this.timeOf(view, 0, view.byteLength);
    return time === UNTIMED ? undefined : time + this.epoch * 2 ** 32;
  }

  private timeAt(view: DataView, at: number, size: number): number {
    if (this.all.length === 0 || !this.all[0].timesAllRecords) return 0;
    const type = view.getUint32(at, true);
    if (type === RecordType.Sample) return this.ofSample(view, at, size)?.timeAt ?? 0;
    return type < RecordType.Attr ? size - this.ofOtherRecord(view, at, size).timeFromEnd : 0;
  }
}
