/** The header's optional sections. */

import type { BuildIdEntry, RecordingInfo } from "../../profile/recording-info.ts";
import { isRunFacts } from "../../profile/schema.ts";
import { bufferOf, Cursor, stringAt, viewOf } from "../../util/cursor.ts";
import { FormatError } from "../../util/errors.ts";
import { CpuMode } from "../records.ts";
import { Misc, readUnsigned } from "./format.ts";

const BUILD_ID_AT = 12;
const BUILD_ID_PATH_AT = 36;
const MAX_BUILD_ID_BYTES = 20;
const MAX_COMMAND_WORDS = 1 << 20;

export function readString(cursor: Cursor): string {
  return stringAt(cursor.take(cursor.u32()), 0);
}

export function readCommandLine(cursor: Cursor): string[] {
  const words: string[] = [];
  const count = cursor.u32();
  if (count > MAX_COMMAND_WORDS) throw new FormatError("the command line is too long");
  while (words.length < count) words.push(readString(cursor));
  return words;
}

/** perf leaves them at zero unless it has read the samples back, for their build ids. */
export function readSampleTimes(cursor: Cursor): RecordingInfo["sampledNs"] {
  const [first, last] = [cursor.word(8), cursor.word(8)];
  return first > 0 && last >= first ? { first, last } : undefined;
}

export function readRun(cursor: Cursor): Pick<RecordingInfo, "run" | "exit"> {
  const text = readString(cursor);
  try {
    const { run, exit } = JSON.parse(text);
    if (isRunFacts(run)) return { run, ...(exit && { exit: { status: exit.status, signal: exit.signal } }) };
  } catch {
    // Said below.
  }
  throw new FormatError("the facts of the run are damaged");
}

export interface EventDescription {
  /** A view of the section's own bytes. */
  attr: Uint8Array;
  name: string;
  firstId?: number;
}

export function* readEventDescriptions(section: Uint8Array): Generator<EventDescription> {
  const cursor = new Cursor(section);
  const count = cursor.u32();
  const attrSize = cursor.u32();
  for (let index = 0; index < count; index++) {
    const attr = cursor.take(attrSize);
    const idCount = cursor.u32();
    const name = readString(cursor);
    const ids = cursor.take(8 * idCount);
    yield { attr, name, firstId: idCount > 0 ? readUnsigned(viewOf(ids), 0) : undefined };
  }
}

/** The section is a row of build-id records. */
export function* buildIdRecords(section: Uint8Array): Generator<Uint8Array> {
  for (const cursor = new Cursor(section); !cursor.done; ) {
    const size = cursor.view.getUint16(cursor.at + 6, true);
    if (size < BUILD_ID_PATH_AT) throw new FormatError("a build id is too short");
    yield cursor.take(size);
  }
}

export function isGuest(misc: number): boolean {
  const mode = misc & Misc.CpuMode;
  return mode === CpuMode.GuestKernel || mode === CpuMode.GuestUser;
}

export function buildIdHex(record: Uint8Array, at: number, size: number): string {
  return bufferOf(record).toString("hex", at, at + Math.min(size, MAX_BUILD_ID_BYTES));
}

/** Undefined for a guest's file, whose path means nothing on the host. */
export function readBuildId(record: Uint8Array): BuildIdEntry | undefined {
  const misc = viewOf(record).getUint16(4, true);
  if (isGuest(misc) || record.length <= BUILD_ID_PATH_AT) return undefined;
  const size = misc & Misc.BuildIdSize ? record[BUILD_ID_AT + MAX_BUILD_ID_BYTES] : MAX_BUILD_ID_BYTES;
  return {
    path: stringAt(record, BUILD_ID_PATH_AT),
    buildId: buildIdHex(record, BUILD_ID_AT, size),
    kernel: (misc & Misc.CpuMode) === CpuMode.Kernel,
  };
}
