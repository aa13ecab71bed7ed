/**
 * How a file that `stackproof fix` wrote remembers its verdicts and added frames. Each sample ends with the number of
 * a line in a table, and the table follows the header's last feature. Other readers look at neither.
 */
import { bufferOf } from "../../util/cursor.ts";
import type { DataFile } from "../../util/data-file.ts";
import { InputError } from "../../util/errors.ts";
import { remember } from "../../util/memo.ts";
import type { FixNotes } from "../records.ts";
import { MAX_RECORD_BYTES } from "./format.ts";
import type { Sample } from "./sample.ts";

/** After the line number in a sample: `SPfx`. */
export const NOTE_TAG = 0x7866_5053;
export const NOTE_TAG_BYTES = 8;
export const MAX_TABLE_BYTES = 64 << 20;

/** The file ends with the table's size and the version, 4 bytes each, and then this. */
const FOOTER_MAGIC = "stackproof notes";
const FOOTER_BYTES = 8 + FOOTER_MAGIC.length;
const VERSION = 1;
const NEWLINE = 10;
/** No real line is this short, so a table of blank lines cannot fill memory. */
const SHORTEST_LINE = 16;

/** For a tagged sample whose table is gone, as when the file was cut or another tool rewrote it. */
export const LOST_NOTES: FixNotes = { text: "", interrupted: [] };

/** -1 if the sample has no tag. */
export function noteIndexOf({ view, end, userStateEnd }: Sample): number {
  const tagged = end - userStateEnd >= NOTE_TAG_BYTES && view.getInt32(end - 4, true) === NOTE_TAG;
  return tagged ? view.getInt32(end - NOTE_TAG_BYTES, true) : -1;
}

export function noteLine({ text, interrupted }: FixNotes): string {
  return interrupted.length > 0 ? `${text}\t${interrupted.join()}\n` : `${text}\n`;
}

export function encodeNoteTable(lines: Iterable<string>): Uint8Array {
  const table = Buffer.from([...lines].join(""));
  return Buffer.concat([
    table,
    new Uint8Array(Uint32Array.of(table.length, VERSION).buffer),
    Buffer.from(FOOTER_MAGIC),
  ]);
}

export class NoteTable {
  private readonly notes = new Map<number, FixNotes>();
  private readonly lineStarts = [0];

  private constructor(private readonly table: Buffer) {
    for (let end = table.indexOf(NEWLINE); end >= 0; end = table.indexOf(NEWLINE, end + SHORTEST_LINE)) {
      this.lineStarts.push(end + 1);
    }
  }

  static read(file: DataFile): NoteTable | undefined {
    const footer = bufferOf(file.read(file.size - FOOTER_BYTES, FOOTER_BYTES));
    if (footer.toString("latin1", 8) !== FOOTER_MAGIC) return undefined;
    if (footer.readUInt32LE(4) !== VERSION) {
      throw new InputError(`${file.name} was fixed by a newer version of stackproof: upgrade to read it`);
    }
    const size = footer.readUInt32LE(0);
    if (size > MAX_TABLE_BYTES) return undefined;
    return new NoteTable(bufferOf(file.read(file.size - FOOTER_BYTES - size, size)));
  }

  get(index: number): FixNotes | undefined {
    const { lineStarts, table } = this;
    if (index + 1 >= lineStarts.length) return undefined;
    return remember(this.notes, index, () => {
      const [text, interrupted] = table.toString("utf8", lineStarts[index], lineStarts[index + 1] - 1).split("\t", 2);
      return { text, interrupted: interrupted?.split(",", MAX_RECORD_BYTES / 8).map(Number) ?? [] };
    });
  }
}
