/**
 * Each sample that stackproof gave a new chain ends with a tag, which other readers ignore. It keeps added frames from
 * passing for recorded ones if the file loses its end. In version 1 it also numbers a line in a table of judgements.
 */
import type { Trailer } from "../../profile/stored.ts";
import { bufferOf } from "../../util/cursor.ts";
import type { DataFile } from "../../util/data-file.ts";
import { remember } from "../../util/memo.ts";
import type { FixNotes } from "../records.ts";
import { MAX_RECORD_BYTES } from "./format.ts";
import type { Sample } from "./sample.ts";

/** After the line number in a sample: `SPfx`. */
export const NOTE_TAG = 0x7866_5053;
export const NOTE_TAG_BYTES = 8;
const MAX_TABLE_BYTES = 64 << 20;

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

export class NoteTable {
  private readonly notes = new Map<number, FixNotes>();
  private readonly lineStarts = [0];

  private constructor(private readonly table: Buffer) {
    for (let end = table.indexOf(NEWLINE); end >= 0; end = table.indexOf(NEWLINE, end + SHORTEST_LINE)) {
      this.lineStarts.push(end + 1);
    }
  }

  static read(file: DataFile, { offset, size }: Trailer): NoteTable | undefined {
    return size > MAX_TABLE_BYTES ? undefined : new NoteTable(bufferOf(file.read(offset, size)));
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
