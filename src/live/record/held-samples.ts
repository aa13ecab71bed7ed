/**
 * Whole samples that stay in memory, compressed, for a second reading. A runtime describes its code only some time after
 * running it, so stacks through such code unwind better at the end. Beyond the bound, the first result has to stand.
 */
import type { EventTable } from "../../import/perf-data/event-table.ts";
import { MOST_PACKED_BYTES, type Packer } from "../../import/perf-data/packing.ts";
import { Sample } from "../../import/perf-data/sample.ts";
import { viewOf } from "../../util/cursor.ts";

const MOST_BYTES = 48 << 20;
/** Each sample follows its number in the recording. */
const NUMBER_BYTES = 8;

export class HeldSamples {
  private readonly frames: Uint8Array[] = [];
  private heldBytes = 0;
  private readonly block = new Uint8Array(MOST_PACKED_BYTES);
  private used = 0;

  constructor(private readonly packer: Packer) {}

  hold(number: number, { view, start, end }: Sample): void {
    if (this.heldBytes > MOST_BYTES) return;
    const { block } = this;
    if (this.used + NUMBER_BYTES + end - start > block.length) {
      const frame = this.packer.compress(block.subarray(0, this.used));
      this.frames.push(frame);
      this.heldBytes += frame.length;
      this.used = 0;
    }
    viewOf(block).setFloat64(this.used, number, true);
    block.set(new Uint8Array(view.buffer, view.byteOffset + start, end - start), this.used + NUMBER_BYTES);
    this.used += NUMBER_BYTES + end - start;
  }

  /** Gives a function to call with each sample of the recording in turn. It gives the held one, if there is one. */
  replay(events: EventTable): (sample: Sample) => Sample {
    const records = this.records();
    const held = new Sample();
    let next = records.next().value;
    let number = 0;
    return (sample) => {
      if (next?.number !== number++) return sample;
      held.parse(events.all[sample.event], next.view, next.at, next.view.getUint16(next.at + 6, true));
      next = records.next().value;
      return held;
    };
  }

  private *records(): Generator<{ number: number; view: DataView; at: number }, undefined> {
    for (const frame of [...this.frames, undefined]) {
      const view = viewOf(frame ? this.packer.decompress(frame) : this.block.subarray(0, this.used));
      for (let at = NUMBER_BYTES; at < view.byteLength; at += view.getUint16(at + 6, true) + NUMBER_BYTES)
        yield { number: view.getFloat64(at - NUMBER_BYTES, true), view, at };
    }
  }
}
