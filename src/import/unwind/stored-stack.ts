/**
 * What unwinding found, stored in a sample in the place of its stack copy. `record` writes such samples until it has
 * finished. They hold all that judging needs, and nothing of the program's memory but addresses of code:
 *
 *     stack pointer (8) │ ending (4) │ length of text (4) │ text │ for each frame: address (8), step and role (4)
 *
 * A frame that was read from a runtime's memory has a number for an address. The text describes each once, in JSON.
 */

import type { FrameId, FrameTable, Role } from "../../binary/frames.ts";
import type { FrameList } from "../capture/frame-list.ts";
import type { Process } from "../capture/process.ts";
import type { ReadFrames } from "../capture/read-frames.ts";
import type { SampleRow } from "../capture/sample-log.ts";
import { Ending } from "../capture/segments.ts";
import { MAX_RECORD_BYTES } from "../perf-data/format.ts";
import type { SampleRecord } from "../records.ts";
import type { Workspace } from "../workspace.ts";

const [ENDING_AT, TEXT_BYTES_AT, FRAMES_AT, FRAME_BYTES] = [8, 12, 16, 12];
/** For the text's brackets and padding. */
const TEXT_SLACK = 4;
/** The high half of no address. */
const READ_FRAME = 0x7265_6164;
const ROLE_SHIFT = 31;
const ENDINGS: number[] = Object.values(Ending);

/** One object serves every sample. */
export class StoredStack {
  readonly bytes = new Uint8Array(MAX_RECORD_BYTES);
  /** 0 if the sample was not unwound. */
  size = 0;
  private readonly view = new DataView(this.bytes.buffer);
  private readonly buffer = Buffer.from(this.bytes.buffer);
  private readonly told = new Set<FrameId>();

  /** A stack that needs more than `room` bytes is stored as if its copy had run out. */
  store(
    table: FrameTable,
    process: Process,
    list: FrameList,
    ending: Ending,
    stackPointer: number,
    room: number,
  ): void {
    const { view } = this;
    const [count, untold] = this.fitting(table, list, room - FRAMES_AT);
    const text = untold.size > 0 ? `[${[...untold.values()].join()}]` : "";
    const textBytes = 4 * Math.ceil(this.buffer.write(text, FRAMES_AT) / 4);
    this.buffer.fill(" ", FRAMES_AT + Buffer.byteLength(text), FRAMES_AT + textBytes);
    for (const frame of untold.keys()) this.told.add(frame);
    view.setFloat64(0, stackPointer, true);
    view.setUint32(ENDING_AT, count < list.length ? Ending.ShortDump : ending, true);
    view.setUint32(TEXT_BYTES_AT, textBytes, true);
    for (let index = 0, at = FRAMES_AT + textBytes; index < count; index++, at += FRAME_BYTES) {
      const frame = list.frames[index];
      const halves = isRead(table, frame)
        ? [frame, READ_FRAME]
        : table.halves(frame, process.biases.get(table.image(frame)) ?? 0);
      view.setInt32(at, halves[0], true);
      view.setInt32(at + 4, halves[1], true);
      view.setInt32(at + 8, list.steps[index] | (table.role(frame) << ROLE_SHIFT), true);
    }
    this.size = FRAMES_AT + textBytes + FRAME_BYTES * count;
  }

  /** How many frames there is room for, and the descriptions that those need. */
  private fitting(table: FrameTable, { frames, length }: FrameList, room: number): [number, Map<FrameId, string>] {
    const untold = new Map<FrameId, string>();
    for (let count = 0, left = room - TEXT_SLACK; count < length; count++) {
      const frame = frames[count];
      const isNew = isRead(table, frame) && !this.told.has(frame) && !untold.has(frame);
      const text = isNew ? JSON.stringify([frame, table.printed.get(frame)?.read]) : "";
      left -= FRAME_BYTES + (isNew ? Buffer.byteLength(text) + 1 : 0);
      if (left < 0) return [count, untold];
      if (isNew) untold.set(frame, text);
    }
    return [length, untold];
  }
}

function isRead({ printed }: FrameTable, frame: FrameId): boolean {
  return printed.size > 0 && printed.get(frame)?.read !== undefined;
}

export function listStoredStack(
  { view, stackAt, stackSize }: SampleRecord,
  { capture, sites }: Workspace,
  readFrames: ReadFrames,
  process: Process,
  into: FrameList,
  row: SampleRow,
): Ending {
  if (stackSize < FRAMES_AT) return Ending.NotRecorded;
  row.stackPointer = view.getFloat64(stackAt, true) || 0;
  const textBytes = Math.min(view.getUint32(stackAt + TEXT_BYTES_AT, true), stackSize - FRAMES_AT);
  if (textBytes > 0)
    readFrames.learn(Buffer.from(view.buffer, view.byteOffset + stackAt + FRAMES_AT, textBytes).toString());
  for (let at = stackAt + FRAMES_AT + textBytes; at + FRAME_BYTES <= stackAt + stackSize; at += FRAME_BYTES) {
    const word = view.getInt32(at + 8, true);
    const [low, high, role] = [view.getInt32(at, true), view.getInt32(at + 4, true), (word >>> ROLE_SHIFT) as Role];
    const frame =
      (high === READ_FRAME ? readFrames.numbered(low, role) : undefined) ?? process.frameOfHalves(low, high, role);
    into.add(frame, word & ~(1 << ROLE_SHIFT));
    // The frames beyond were found by the tables of a file that has since proved to be another build.
    if (sites.binaries.isKnownWrong(capture.frames.module(frame))) return Ending.NoRule;
  }
  const ending = view.getUint32(stackAt + ENDING_AT, true);
  return ENDINGS.includes(ending) && ending !== Ending.Tagged ? (ending as Ending) : Ending.Unstated;
}
