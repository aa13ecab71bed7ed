import { viewOf } from "../../util/cursor.ts";
import { DataFile } from "../../util/data-file.ts";

export const NO_PAYLOAD = -1;
const BLOCK_BYTES = 1 << 20;
/** Ids count in these, so that 31 bits reach 16 GiB. */
const UNIT = 8;

/** The samples' own data, such as a tracepoint's. All is added before any is read. Full blocks go to a temporary file. */
export class Payloads {
  private block = new Uint8Array(0);
  /** Where the block that is in memory starts. */
  private start = 0;
  private used = 0;
  private file: DataFile | undefined;

  /** At most 64 KiB, as a record is. */
  add(bytes: Uint8Array): number {
    const size = UNIT * Math.ceil((4 + bytes.length) / UNIT);
    if (this.block.length === 0) this.block = new Uint8Array(BLOCK_BYTES);
    if (this.used + size > BLOCK_BYTES) {
      this.spill();
      this.start += BLOCK_BYTES;
    }
    viewOf(this.block).setUint32(this.used, bytes.length, true);
    this.block.set(bytes, this.used + 4);
    this.used += size;
    return (this.start + this.used - size) / UNIT;
  }

  /** Valid until the next call. */
  get(id: number): Uint8Array {
    const at = (id * UNIT) % BLOCK_BYTES;
    const start = id * UNIT - at;
    if (start !== this.start) {
      if (this.used > 0) this.spill();
      this.file?.readInto(this.block, start, BLOCK_BYTES);
      this.start = start;
    }
    return this.block.subarray(at + 4, at + 4 + viewOf(this.block).getUint32(at, true));
  }

  close(): void {
    this.file?.close();
  }

  private spill(): void {
    this.file ??= DataFile.temporary("the tracepoints' data");
    this.file.write(this.block, this.start);
    this.used = 0;
  }
}
