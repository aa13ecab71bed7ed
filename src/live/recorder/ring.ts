import { MAX_RECORD_BYTES, RecordType } from "../../import/perf-data/format.ts";
import { viewOf } from "../../util/cursor.ts";
import { InputError } from "../../util/errors.ts";
import type { Outlet } from "./outlet.ts";
import { lastError, system } from "./system.ts";

const [READ_WRITE, SHARED] = [3, 1];
const MAP_FAILED = 2n ** 64n - 1n;
/** `data_head`, which `data_tail` follows, in the page before the data. */
const POSITIONS_AT = 1024;
const [HEAD, TAIL] = [0, 1];
/** Room is given back this often, since the draining thread may lose its CPU at any moment. */
const RELEASE_BYTES = 1 << 18;

const joined = new Uint8Array(MAX_RECORD_BYTES);
const joinedView = viewOf(joined);

/** The buffer into which the kernel writes one CPU's records. */
export class Ring {
  private readonly address: bigint;
  private readonly positions: BigUint64Array;
  private readonly bytes: Uint8Array;
  private readonly view: DataView;

  constructor(
    readonly descriptor: number,
    private readonly size: number,
    private readonly pageSize: number,
  ) {
    const { mmap, koffi } = system();
    this.address = mmap(null, pageSize + size, READ_WRITE, SHARED, descriptor, 0);
    if (BigInt.asUintN(64, this.address) === MAP_FAILED) throw new RingRefused(lastError());
    const memory = koffi.view(this.address, pageSize + size);
    this.positions = new BigUint64Array(memory, POSITIONS_AT, 2);
    this.bytes = new Uint8Array(memory, pageSize, size);
    this.view = viewOf(this.bytes);
  }

  /**
   * Gives the number of bytes. The atomic accesses are the barriers that aarch64 needs: data is read after the head, and
   * before the tail moves.
   */
  drain(outlet: Pick<Outlet, "record">): number {
    const { positions, bytes, view, size } = this;
    const tail = positions[TAIL];
    const waiting = Number(Atomics.load(positions, HEAD) - tail);
    const first = Number(tail % BigInt(size));
    for (let done = 0, released = 0; done < waiting; ) {
      const at = (first + done) % size;
      const length = view.getUint16(at + 6, true);
      if (at + length <= size) outlet.record(bytes, view, at, length);
      else {
        joined.set(bytes.subarray(at));
        joined.set(bytes.subarray(0, at + length - size), size - at);
        outlet.record(joined, joinedView, 0, length);
      }
      done += length;
      if (done < waiting && done - released < RELEASE_BYTES) continue;
      Atomics.store(positions, TAIL, tail + BigInt(done));
      released = done;
    }
    return waiting;
  }

  /** The threads whose births are among the records that wait. */
  births(): number[] {
    return this.wordsOf(RecordType.Fork, 16);
  }

  /** The threads that have left or got a CPU, likewise. */
  switches(): number[] {
    return this.wordsOf(RecordType.Switch, 12);
  }

  private wordsOf(type: number, offset: number): number[] {
    const { positions, view, size } = this;
    const words: number[] = [];
    const head = Number(Atomics.load(positions, HEAD));
    for (let at = Number(positions[TAIL]); at < head; at += view.getUint16((at + 6) % size, true)) {
      if (view.getUint32(at % size, true) === type) words.push(view.getInt32((at + offset) % size, true));
    }
    return words;
  }

  close(): void {
    system().munmap(this.address, this.pageSize + this.size);
  }
}

export class RingRefused extends InputError {
  constructor(errno: string) {
    super(
      `the kernel refuses a ring buffer (${errno}): other recordings may have all the memory that this user may lock`,
    );
  }
}
