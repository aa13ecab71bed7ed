import { DataFile } from "../../util/data-file.ts";
import { FormatError } from "../../util/errors.ts";
import { chunksOf } from "../../util/files.ts";
import { checkExpansion } from "../compression.ts";

interface SeekBzip {
  decode(input: object, output: { writeByte(byte: number): void }, multistream: boolean): void;
}

const BUFFER_BYTES = 1 << 20;

export function isBzip2(head: Uint8Array): boolean {
  return /^BZh[1-9]1AY&SY/.test(Buffer.from(head.subarray(0, 10)).toString("latin1"));
}

/** The library pulls bytes synchronously, so both sides go through temporary files. Damage throws `FormatError`. */
export async function* bunzip2(input: AsyncIterable<Uint8Array>, name: string): AsyncGenerator<Uint8Array> {
  const [packed, plain] = [DataFile.temporary(name), DataFile.temporary(name)];
  try {
    for await (const chunk of input) packed.write(chunk, packed.size);
    decode(packed, plain);
    yield* chunksOf(plain);
  } finally {
    packed.close();
    plain.close();
  }
}

function decode(packed: DataFile, plain: DataFile): void {
  const buffer = new Uint8Array(BUFFER_BYTES);
  let filled = 0;
  const flush = (): void => {
    plain.write(buffer.subarray(0, filled), plain.size);
    filled = 0;
    checkExpansion(packed.size, plain.size);
  };
  const writeByte = (byte: number): void => {
    buffer[filled++] = byte;
    if (filled === BUFFER_BYTES) flush();
  };
  try {
    (require("seek-bzip") as SeekBzip).decode(byteReader(packed), { writeByte }, true);
  } catch (error) {
    throw error instanceof TypeError ? new FormatError("its bzip2 data is damaged") : error;
  }
  flush();
}

function byteReader(file: DataFile): object {
  let window: Uint8Array = new Uint8Array(0);
  let [windowAt, at] = [0, 0];
  const readByte = (): number => {
    if (at >= file.size) throw new FormatError("its bzip2 data is cut short");
    if (at >= windowAt + window.length) [windowAt, window] = [at, file.read(at, BUFFER_BYTES)];
    return window[at++ - windowAt];
  };
  const read = (target: Uint8Array, start: number, length: number): number => {
    for (let index = 0; index < length; index++) target[start + index] = readByte();
    return length;
  };
  return { readByte, read, eof: () => at >= file.size };
}
