/**
 * The bounded queue from the draining thread to the one that unwinds: blocks of shared memory. The first free block is
 * always taken, so memory is touched only as far as the reader has ever fallen behind.
 */

const BLOCKS = 512;
export const BLOCK_BYTES = 1 << 18;
/** Words before the blocks: whether each is taken, how many are, and how often the thread was asked to stop. */
const [TAKEN_COUNT, STOP_REQUESTS] = [BLOCKS, BLOCKS + 1];
const CONTROL_BYTES = 4096;
const WAIT_MS = 100;

export class Queue {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  private readonly control: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(CONTROL_BYTES + BLOCKS * BLOCK_BYTES)) {
    this.control = new Int32Array(memory, 0, CONTROL_BYTES / 4);
    this.bytes = new Uint8Array(memory);
    this.view = new DataView(memory);
  }

  startOf(block: number): number {
    return CONTROL_BYTES + block * BLOCK_BYTES;
  }

  /** From 0 to 1. */
  get fullness(): number {
    return Atomics.load(this.control, TAKEN_COUNT) / BLOCKS;
  }

  /** Waits while all are taken. */
  take(): number {
    const { control } = this;
    while (this.fullness === 1) Atomics.wait(control, TAKEN_COUNT, BLOCKS, WAIT_MS);
    let block = 0;
    while (Atomics.compareExchange(control, block, 0, 1) !== 0) block++;
    Atomics.add(control, TAKEN_COUNT, 1);
    return block;
  }

  release(block: number): void {
    Atomics.store(this.control, block, 0);
    Atomics.sub(this.control, TAKEN_COUNT, 1);
    Atomics.notify(this.control, TAKEN_COUNT);
  }

  /** The first request ends the recording and then the command. A second gives up waiting for the command. */
  requestStop(): void {
    Atomics.add(this.control, STOP_REQUESTS, 1);
  }

  get stopRequests(): number {
    return Atomics.load(this.control, STOP_REQUESTS);
  }
}
