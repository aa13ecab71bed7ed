/** Tells what a line is from the line alone, so that the answer can be cached by its bytes. */
import { ELISION, FENCE } from "../lines.ts";
import { FOUR_WORDS } from "../paste/pasted-line.ts";
import type { PrintedFrame } from "../printed.ts";
import { type DumpLine, parseDumpLine } from "./dump.ts";
import { hasFrameLayout, parseAddressedFrame, parseNamedFrame } from "./frame-line.ts";
import { parseBareLine, parseScriptLine, parseTraceLine, type SampleLine } from "./sample-line.ts";

export type Line =
  | DumpLine
  /** `fence` also covers the fields that perf prints after a chain: both end a sample. */
  | { kind: "blank" | "elision" | "fence" }
  | { kind: "comment" | "side-record"; text: string }
  /** `alone` marks the layout of a one-line sample that has no other fields. */
  | { kind: "frame"; frame: PrintedFrame; alone: boolean }
  | { kind: "sample"; head: SampleLine; sampled: PrintedFrame | undefined }
  | UnsureLine;

/** A line whose meaning depends on its neighbours, with each thing that it could be. */
export interface UnsureLine {
  kind: "unsure";
  text: string;
  /** If a sample is open. */
  frame?: PrintedFrame;
  /** If frames follow. */
  head?: SampleLine;
  sampled?: PrintedFrame;
  /** If a frame precedes: what the line adds to it, and the frames already made by adding that. */
  addition?: { fields: Partial<PrintedFrame>; made: WeakMap<PrintedFrame, PrintedFrame> };
}

/** What nm, kallsyms, objdump and hex dumps print also starts with an address. perf never pads one with zeros. */
const LISTING =
  /^\s*(?:[0-9a-f]{8,16} (?:[a-zA-Z?] [\w.$@]+(?:\s+\[\w+\])?|<.*>:|(?: *[0-9a-f]{8,16}){1,8})$|0{4}[0-9a-f]{12} )/;
/** A sentence that starts with a frame. */
export const MENTION = /\+0x[0-9a-f]+ \([/[][^()]*\),? [a-z]+ [a-z]+\b[^()]*$/i;
const TRAILING_FIELDS =
  /^(?:\s*(?:ABI:\d|ilen: |insn: |IPC: |metric: )|\s*0x[0-9a-f]+\S*\/0x|\|\d+ |\t[0-9a-f]{16}\t|\s*\d+[KMG]$)/;
const AFTER_SAMPLED = / (?:ilen: \d|insn: [0-9a-f]{2}|ABI:\d|0x[0-9a-f]+\/0x)|\t IPC: /;
/** A space, then an address that fills 16 columns with its padding. */
const COLUMN = Array.from({ length: 16 }, (_, padding) => ` {${padding}}[0-9a-f]{${16 - padding}}`).join("|");
const ADDRESS_COLUMN = new RegExp(` (?:${COLUMN})(?= |$)`, "g");
const LOOSE_ADDRESS = /\s[0-9a-f]{4,16} (?=\S)/g;
const SOURCE = /^\s*(\S.*:(?:\d+|\?)|:0|\S+\[[0-9a-f]+\]|\S+\+\d+)(?: \(discriminator \d+\))?( \(inlined\))?$/;
const MAX_SOURCE_LENGTH = 4096;

/** Under `perf trace` a frame starts with its name, which may well look like hex. */
export function classify(text: string, underTrace: boolean): Line {
  if (text === "") return { kind: "blank" };
  if (LISTING.test(text)) return { kind: "unsure", text };
  if (hasFrameLayout(text)) return { kind: "frame", frame: parseAddressedFrame(text) as PrintedFrame, alone: false };
  const head = parseScriptLine(text);
  if (head?.certain) return sampleOrRecord(head);
  if (ELISION.test(text)) return { kind: "elision" };
  const dumped = parseDumpLine(text);
  if (dumped) return dumped;
  const traced = parseTraceLine(text);
  if (traced?.certain) return { kind: "sample", head: traced, sampled: undefined };
  if (FENCE.test(text) || TRAILING_FIELDS.test(text)) return { kind: "fence" };
  const record = text.indexOf("PERF_RECORD_");
  if (record >= 0 && /^PERF_RECORD_[A-Z_2]+(?:$|[:(]| -?\d| lost| IN| OUT)/.test(text.slice(record))) {
    return { kind: "side-record", text: text.slice(record + "PERF_RECORD_".length) };
  }
  if (/^\s*#/.test(text) && !(head && head.task.tid >= 0 && !/ : |^# \(?\w+: /.test(text))) {
    return { kind: "comment", text: text.trimStart() };
  }
  return frameOrUnsure(text, traced ?? head, underTrace);
}

function sampleOrRecord(head: SampleLine): Line {
  if (head.rest.startsWith(" PERF_RECORD_")) return { kind: "side-record", text: head.rest.slice(13) };
  return { kind: "sample", head, sampled: sampledFrame(head.rest)?.frame };
}

function frameOrUnsure(text: string, fields: SampleLine | undefined, underTrace: boolean): Line {
  const named = parseNamedFrame(text);
  const source = /^ {2}\S/.test(text) && !fields && addition(text, named);
  if (source) return { kind: "unsure", text, addition: source };
  if (underTrace && named && /^\s/.test(text)) return { kind: "unsure", text, frame: named };
  const sampled = sampledFrame(fields?.rest ?? text);
  if (!fields && MENTION.test(text)) return { kind: "unsure", text };
  const addressed = parseAddressedFrame(text);
  const before = fields || !sampled ? "" : text.slice(0, sampled.at);
  const hasFields = fields ? sampled && (sampled.aligned || fields.task.tid >= 0) : before.trim() && sampled?.aligned;
  if (addressed && !hasFields && looksLikeFrame(addressed, text)) {
    return { kind: "frame", frame: sampled?.at === 0 ? sampled.frame : addressed, alone: sampled?.at === 0 };
  }
  const head = fields ?? parseBareLine(hasFields ? before : text, "");
  if (head && hasFields) return { kind: "sample", head, sampled: sampled?.frame };
  const frame =
    addressed && !fields && /\d/.test(text) && !FOUR_WORDS.test(text)
      ? addressed
      : /^\s/.test(text)
        ? named
        : undefined;
  return { kind: "unsure", text, frame, head, sampled: fields && sampled?.frame, addition: addition(text, named) };
}

/** Prose can start with a word such as `add`, so a frame that has lost perf's layout must show more than hex. */
function looksLikeFrame(frame: PrintedFrame, text: string): boolean {
  if (frame.inlined || frame.symbolOffset !== undefined || /^[/[]/.test(frame.module ?? "")) return true;
  return /^\s+[0-9a-f]{12,16}(?:\s|$)/.test(text) || text.search(ADDRESS_COLUMN) >= 0;
}

/** A source position, or a module that a mail program wrapped onto a line of its own. */
function addition(text: string, named: PrintedFrame | undefined): UnsureLine["addition"] {
  if (named && /^\s*\(/.test(text) && named.symbol === undefined) {
    return { fields: { module: named.module, inlined: named.inlined }, made: new WeakMap() };
  }
  const found = text.length <= MAX_SOURCE_LENGTH && SOURCE.exec(text);
  if (!found) return undefined;
  const source = /^[^?].*:[1-9]\d{0,9}$/.test(found[1]) ? found[1] : undefined;
  return { fields: found[2] ? { source, inlined: true } : { source }, made: new WeakMap() };
}

/** The sampled address at the end of a one-line sample. Earlier columns may hold a data address or a weight. */
function sampledFrame(rest: string): { frame: PrintedFrame; at: number; aligned: boolean } | undefined {
  if (rest.length < 8) return undefined;
  const extras = rest.search(AFTER_SAMPLED);
  const text = extras < 0 ? rest : rest.slice(0, extras).trimEnd();
  const column = lastIndex(text, ADDRESS_COLUMN);
  const at = column < 0 ? lastIndex(text, LOOSE_ADDRESS) : column;
  const frame = at < 0 ? undefined : parseAddressedFrame(text.slice(at));
  if (!frame || (column < 0 && !/^[/[]/.test(frame.module ?? ""))) return undefined;
  return { frame, at, aligned: column >= 0 };
}

function lastIndex(text: string, pattern: RegExp): number {
  let last = -1;
  pattern.lastIndex = 0;
  for (let found = pattern.exec(text); found; found = pattern.exec(text)) last = found.index;
  return last;
}
