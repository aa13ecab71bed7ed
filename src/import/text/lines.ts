import { stripVTControlCharacters } from "node:util";
import { bufferOf, viewOf } from "../../util/cursor.ts";

export const MAX_LINE_BYTES = 1 << 20;
export const NEWLINE = 10;

export interface LineReader {
  /** One line without its newline. Of a line longer than `MAX_LINE_BYTES`, only a little more than that may come. */
  line(bytes: Buffer, view: DataView, start: number, end: number): void;
  /** Takes the lines from `start` on that it recognises without a search for their ends, and gives where it stopped. */
  expectedLines(bytes: Buffer, view: DataView, start: number): number;
}

/** Cuts chunks into lines, copying only those that straddle two chunks. */
export async function splitLines(chunks: AsyncIterable<Uint8Array> | Uint8Array[], reader: LineReader): Promise<void> {
  const carried = Buffer.allocUnsafe(MAX_LINE_BYTES + 1);
  const carriedView = viewOf(carried);
  let length = 0;
  for await (const chunk of chunks) {
    const bytes = bufferOf(chunk);
    const first = bytes.indexOf(NEWLINE);
    length += bytes.copy(carried, length, 0, first < 0 ? bytes.length : first);
    if (first < 0) continue;
    reader.line(carried, carriedView, 0, length);
    length = bytes.copy(carried, 0, readWholeLines(bytes, first + 1, reader));
  }
  if (length > 0) reader.line(carried, carriedView, 0, length);
}

/** Gives the start of the unfinished line at the end. */
function readWholeLines(bytes: Buffer, from: number, reader: LineReader): number {
  const view = viewOf(bytes);
  let start = from;
  for (let end = bytes.indexOf(NEWLINE, start); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
    reader.line(bytes, view, start, end);
    start = reader.expectedLines(bytes, view, end + 1);
  }
  return start;
}

export const ELISION =
  /^\s*(?:[[(<]\s*(?:\.{2,}|…|snip|cut)[^\])>]{0,60}[\])>]|(?:\.{3,4}|…)(?: ?\(?\d+ .{0,60})?|⋮)$/i;
export const FENCE = /^\s*(?:```|~~~)[\w`~-]*$/;
export const QUOTING = /^ {0,3}(?:>+(?: |(?=\t)|$))+/;
const NOT_PLAIN = /[^\t -~]/;

/** Undoes what terminals, editors, browsers and mail programs add to a line. */
export function cleanLine(line: string): string {
  return plainLine(line).replace(QUOTING, "");
}

export function plainLine(line: string): string {
  const plain = NOT_PLAIN.test(line)
    ? stripVTControlCharacters(line).replaceAll("\ufeff", "").replaceAll("\u00a0", " ")
    : line;
  return plain.trimEnd();
}
