/** Holds the bytes of records that wait for their turn: in memory up to a budget, and beyond it on disk. */
import { DataFile } from "../../util/data-file.ts";

export const CHUNK_BYTES = 1 << 19;
const MAX_CHUNKS_IN_MEMORY = 72;

export class Block {
  readonly bytes: Uint8Array;
  readonly view: DataView;

  constructor(size: number) {
    const buffer = new ArrayBuffer(size);
    this.bytes = new Uint8Array(buffer);
    this.view = new DataView(buffer);
  }
}

/** A stretch of whole records. */
export interface Chunk {
  /** Undefined once the bytes have to be read again from `file`. */
  block: Block | undefined;
  /** Undefined for decompressed bytes, until they are spilled. */
  file: DataFile | undefined;
  offset: number;
  /** The scanner that fills it, and the runs that lie in it. */
  users: number;
}

export type OpenChunk = Chunk & { block: Block };

export class ChunkStore {
  private readonly freeBlocks: Block[] = [];
  private inMemory = 0;
  private spill: DataFile | undefined;
  private readonly freeSpillOffsets: number[] = [];
  private spillEnd = 0;

  open(file: DataFile | undefined, offset: number): OpenChunk {
    this.inMemory++;
    return { block: this.freeBlocks.pop() ?? new Block(CHUNK_BYTES), file, offset, users: 1 };
  }

  /** Ends the scanner's use of a chunk. Over budget the newest chunk goes, as the oldest are needed first. */
  seal(chunk: Chunk, length: number, budget = MAX_CHUNKS_IN_MEMORY): void {
    this.release(chunk);
    if (!chunk.block || this.inMemory <= budget) return;
    if (!chunk.file) {
      this.spill ??= DataFile.temporary("a temporary file");
      chunk.file = this.spill;
      chunk.offset = this.freeSpillOffsets.pop() ?? this.spillEnd;
      this.spillEnd = Math.max(this.spillEnd, chunk.offset + CHUNK_BYTES);
      this.spill.write(chunk.block.bytes.subarray(0, length), chunk.offset);
    }
    this.dropBlock(chunk);
  }

  release(chunk: Chunk): void {
    if (--chunk.users > 0) return;
    this.dropBlock(chunk);
    if (this.spill && chunk.file === this.spill) this.freeSpillOffsets.push(chunk.offset);
  }

  close(): void {
    this.spill?.close();
  }

  private dropBlock(chunk: Chunk): void {
    if (!chunk.block) return;
    this.freeBlocks.push(chunk.block);
    chunk.block = undefined;
    this.inMemory--;
  }
}
