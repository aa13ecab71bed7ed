const FULL_BYTES = 1 << 18;

/** A run of bytes that grows on demand. */
export class ByteRun {
  /** Lowering it drops the end of the run. */
  length = 0;
  private bytes = Buffer.allocUnsafe(2 * FULL_BYTES);

  /** Whether there is enough for one efficient write. */
  get isFull(): boolean {
    return this.length >= FULL_BYTES;
  }

  add(data: Uint8Array): void {
    this.reserve(data.length);
    this.bytes.set(data, this.length);
    this.length += data.length;
  }

  addText(text: string): void {
    this.reserve(3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  /** Valid until the next addition. */
  view(): Uint8Array {
    return this.bytes.subarray(0, this.length);
  }

  /** Empties the run. The result is valid until the next addition. */
  take(): Uint8Array {
    const taken = this.view();
    this.length = 0;
    return taken;
  }

  private reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.bytes = Buffer.concat([this.view()], 2 * (this.length + count));
  }
}

/** An export, piece by piece. Each piece must be written out before the next is asked for, which may overwrite it. */
export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export function* chunksOfText(pieces: Iterable<string>): Generator<Uint8Array> {
  const out = new ByteRun();
  for (const piece of pieces) {
    out.addText(piece);
    if (out.isFull) yield out.take();
  }
  yield out.take();
}
