/** Opens an input and tells its kind by its content. */
import { constants, createReadStream, fstatSync, openSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { emptyInfo, type RecordingInfo } from "../profile/recording-info.ts";
import { DataFile, explained } from "../util/data-file.ts";
import { FormatError, InputError, type Warn } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import { compressionOf, decompress } from "./compression.ts";
import { isPerfData } from "./perf-data/header.ts";
import { PerfDataInput } from "./perf-data/recording.ts";

export type { PerfDataInput };

/** Anything that is not perf.data. */
export interface OtherInput {
  kind: "other";
  /** Empty until a reader fills it in. */
  info: RecordingInfo;
  /** The first 4 KiB or more, after decompression. */
  head: Uint8Array;
  /** All of it from the start, decompressed. Call it once; the caller may keep the chunks. */
  chunks(): AsyncIterable<Uint8Array>;
  /** The same in place of `chunks`, for a caller that is done with each chunk when it asks for the next. */
  passingChunks(): AsyncIterable<Uint8Array>;
  close(): void;
}

export type Input = PerfDataInput | OtherInput;

const HEAD_BYTES = 4096;
const CHUNK_BYTES = 1 << 18;

/** `-` is standard input. */
export async function openInput(path: string, warn: Warn): Promise<Input> {
  const name = path === "-" ? "standard input" : printable(path);
  try {
    const stats = path === "-" ? fstatSync(0) : statSync(path);
    if (stats.isDirectory()) return openDirectory(path, name, warn);
    // Files under /proc claim to be empty.
    if (!stats.isFile() || stats.size === 0) {
      const stream = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
      return await openStream(stream, name, warn, () => stream.destroy());
    }
    const file = path === "-" ? new DataFile(0, stats.size, name) : openFile(path);
    if (!isPerfData(file.read(0, 8))) return await openOtherFile(file, warn);
    const input = new PerfDataInput(file, warn);
    if (input.header.hasThreadFiles) addThreadFilesBeside(input, path, warn);
    return input;
  } catch (error) {
    throw readFailure(error, name);
  }
}

function readFailure(error: unknown, name: string): unknown {
  return error instanceof FormatError ? new InputError(`${name}: ${error.message}`) : explained(error, `read ${name}`);
}

function openFile(path: string): DataFile {
  const name = printable(path);
  const stats = statSync(path);
  if (!stats.isFile()) throw new InputError(`${name} is not a regular file`);
  return new DataFile(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), stats.size, name);
}

/** `perf record --threads` and `--kcore` write a directory, with the header in a file named `data`. */
function openDirectory(path: string, name: string, warn: Warn): PerfDataInput {
  if (path === "-" || !readdirSync(path).includes("data")) {
    throw new InputError(`${name} is a directory, and not one that perf record wrote: it has no file named data`);
  }
  const input = new PerfDataInput(openFile(join(path, "data")), warn);
  addThreadFiles(input, path);
  return input;
}

function addThreadFilesBeside(input: PerfDataInput, path: string, warn: Warn): void {
  if (basename(path) === "data") addThreadFiles(input, dirname(path));
  if (input.threadFiles.length === 0) warnOfMissingThreadFiles(input, warn);
}

function warnOfMissingThreadFiles(input: PerfDataInput, warn: Warn): void {
  warn(`${input.file.name} is only the header of a perf record --threads directory; its samples are in data.0 and on`);
}

function addThreadFiles(input: PerfDataInput, folder: string): void {
  try {
    const names = readdirSync(folder).filter((name) => /^data\.\d+$/.test(name));
    names.sort((a, b) => Number(a.slice("data.".length)) - Number(b.slice("data.".length)));
    for (const name of names) input.threadFiles.push(openFile(join(folder, name)));
  } catch (error) {
    input.close();
    throw error;
  }
}

/** Fresh memory for each chunk costs several times as much as reading it. */
async function openOtherFile(file: DataFile, warn: Warn): Promise<Input> {
  const input = await openStream(chunksOf(file), file.name, warn, () => file.close());
  if (input.kind === "other" && !compressionOf(file.read(0, HEAD_BYTES))) {
    input.passingChunks = () => chunksOf(file, new Uint8Array(CHUNK_BYTES));
  }
  return input;
}

async function* chunksOf(file: DataFile, reused?: Uint8Array): AsyncGenerator<Uint8Array> {
  for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
    yield reused ? reused.subarray(0, file.readInto(reused, offset, CHUNK_BYTES)) : file.read(offset, CHUNK_BYTES);
    await setImmediate();
  }
}

async function openStream(
  source: AsyncIterable<Uint8Array>,
  name: string,
  warn: Warn,
  close: () => void,
): Promise<Input> {
  try {
    let stream = await peek(source, name);
    const compression = compressionOf(stream.head);
    if (compression) {
      const onCut = (): void => warn(`${name}: the ${compression} data is cut short; reading what there is`);
      stream = await peek(decompress(compression, stream.chunks(), onCut), name);
    }
    if (stream.head.length === 0) throw new InputError(`${name} is empty`);
    if (!isPerfData(stream.head)) {
      return { kind: "other", info: emptyInfo("text"), ...stream, passingChunks: stream.chunks, close };
    }
    const input = new PerfDataInput(await spool(stream.chunks(), name), warn);
    if (input.header.hasThreadFiles) warnOfMissingThreadFiles(input, warn);
    close();
    return input;
  } catch (error) {
    close();
    throw error;
  }
}

async function peek(source: AsyncIterable<Uint8Array>, name: string): Promise<Pick<OtherInput, "head" | "chunks">> {
  const iterator = source[Symbol.asyncIterator]();
  const first: Uint8Array[] = [];
  for (let size = 0; size < HEAD_BYTES; ) {
    const next = await iterator.next();
    if (next.done) break;
    first.push(next.value);
    size += next.value.length;
  }
  const head = Buffer.concat(first);
  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      yield head;
      for (let next = await iterator.next(); !next.done; next = await iterator.next()) yield next.value;
    } catch (error) {
      throw readFailure(error, name);
    } finally {
      await iterator.return?.();
    }
  }
  return { head, chunks };
}

/** The header's features come last, and putting records in order re-reads them, so perf.data needs a real file. */
async function spool(chunks: AsyncIterable<Uint8Array>, name: string): Promise<DataFile> {
  const file = DataFile.temporary(name);
  try {
    for await (const chunk of chunks) file.write(chunk, file.size);
    return file;
  } catch (error) {
    file.close();
    throw error;
  }
}
