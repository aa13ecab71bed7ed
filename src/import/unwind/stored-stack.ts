/**
 * What unwinding found, stored in a sample in the place of its stack copy. `record` writes such samples until it has
 * finished. They hold all that judging needs, and nothing of the program's memory but addresses of code:
 *
 *     stack pointer (8) │ ending (8) │ for each frame: address (8), step (4) with the role in its top bit
 */
import type { FrameTable, Role } from "../../binary/frames.ts";
import type { FrameList } from "../capture/frame-list.ts";
import type { Process } from "../capture/process.ts";
import type { SampleRow } from "../capture/sample-log.ts";
import { Ending } from "../capture/segments.ts";
import { MAX_RECORD_BYTES } from "../perf-data/format.ts";
import type { SampleRecord } from "../records.ts";
import type { Workspace } from "../workspace.ts";

const [ENDING_AT, FRAMES_AT, FRAME_BYTES] = [8, 16, 12];
const ROLE_SHIFT = 31;
const ENDINGS: number[] = Object.values(Ending);

/** One object serves every sample. */
export class StoredStack {
  readonly bytes = new Uint8Array(MAX_RECORD_BYTES);
  /** 0 if the sample was not unwound. */
  size = 0;
  private readonly view = new DataView(this.bytes.buffer);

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
    const count = Math.max(0, Math.min(list.length, Math.floor((room - FRAMES_AT) / FRAME_BYTES)));
    view.setFloat64(0, stackPointer, true);
    view.setUint32(ENDING_AT, count < list.length ? Ending.ShortDump : ending, true);
    for (let index = 0, at = FRAMES_AT; index < count; index++, at += FRAME_BYTES) {
      const frame = list.frames[index];
      const halves = table.halves(frame, process.biases.get(table.image(frame)) ?? 0);
      view.setInt32(at, halves[0], true);
      view.setInt32(at + 4, halves[1], true);
      view.setInt32(at + 8, list.steps[index] | (table.role(frame) << ROLE_SHIFT), true);
    }
    this.size = FRAMES_AT + FRAME_BYTES * count;
  }
}

export function listStoredStack(
  { view, stackAt, stackSize }: SampleRecord,
  { capture, sites }: Workspace,
  process: Process,
  into: FrameList,
  row: SampleRow,
): Ending {
  if (stackSize < FRAMES_AT) return Ending.NotRecorded;
  row.stackPointer = view.getFloat64(stackAt, true) || 0;
  for (let at = stackAt + FRAMES_AT; at + FRAME_BYTES <= stackAt + stackSize; at += FRAME_BYTES) {
    const word = view.getInt32(at + 8, true);
    const frame = process.frameOfHalves(
      view.getInt32(at, true),
      view.getInt32(at + 4, true),
      (word >>> ROLE_SHIFT) as Role,
    );
    into.add(frame, word & ~(1 << ROLE_SHIFT));
    // The frames beyond were found by the tables of a file that has since proved to be another build.
    if (sites.binaries.isKnownWrong(capture.frames.module(frame))) return Ending.NoRule;
  }
  const ending = view.getUint32(stackAt + ENDING_AT, true);
  return ENDINGS.includes(ending) && ending !== Ending.Tagged ? (ending as Ending) : Ending.Unstated;
}
