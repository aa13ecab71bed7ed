/** Puts back the line breaks that a mail archive took out of `perf script` text. */
import { LONGEST_COMM } from "../printed.ts";

const FRAME_END = / \((?:[/[][^()]{0,4096}(?:\(deleted\))?|inlined)\)/g;
const HEAD = /\d+ +(?:\[\d+\] +)?\d+\.\d{6,9}: /;
const ADDRESS = /(?<![0-9a-f]|0x)[0-9a-f]{1,16}(?= \S)/g;
/** A one-line sample with a data address, or the two ends of a branch, has two frames in perf's own columns. */
const IN_COLUMNS = /^[^\t]*(?: [ 0-9a-f]{15}[0-9a-f] [^\t]*){2}$/;
const DUMP_LINE = /(?<!\.)(?=\.{5} +\d+: [0-9a-f]{16}| ?\.{3} (?:FP chain|chain|thread):| ?\.{6} dso:)/;
const RECORD = /(?:\d+ ){0,2}0x[0-9a-f]+ \[0x[0-9a-f]+\]: PERF_RECORD_SAMPLE/g;

export function splitJoined(text: string): string[] | undefined {
  if (/: [0-9a-f]{16}.{0,40}\.{5} +\d+: /.test(text)) return splitDump(text);
  const ends = [...text.matchAll(FRAME_END)].map(({ 0: end, index }) => index + end.length);
  if (ends.length < 2 || text.includes(" =>") || (ends.length === 2 && IN_COLUMNS.test(text))) return undefined;
  const pieces = ends.map((end, at) => text.slice(ends[at - 1] ?? 0, end)).map(linesOf);
  if (pieces.includes(undefined)) return undefined;
  return [...(pieces as string[][]).flat(), "", text.slice(ends[ends.length - 1])];
}

/** A frame, and before it whatever sample line and prose there are. */
function linesOf(piece: string): string[] | undefined {
  const head = HEAD.exec(piece);
  const from = head ? head.index + head[0].length : 0;
  const addresses = [...piece.slice(from).matchAll(ADDRESS)];
  const isFirst = !head && /^[\s>]*$/.test(piece.slice(0, addresses[0]?.index));
  const address = isFirst ? addresses[0] : addresses.findLast(([digits]) => digits.length > 2 && /\d/.test(digits));
  if (!address) return undefined;
  const start = from + address.index;
  const frame = `\t${address[0].padStart(16)}${piece.slice(start + address[0].length)}`;
  if (!head) return isFirst ? [frame] : ["", piece.slice(0, start), "", frame];
  const comm = commStart(piece.slice(0, head.index));
  return ["", piece.slice(0, comm), "", piece.slice(comm, start).trim(), frame];
}

/** A thread's name may have spaces, so it reaches back to the end of a sentence if that is near enough. */
function commStart(before: string): number {
  const text = before.replace(/\d+\/$/, "").trimEnd();
  const quoting = text.lastIndexOf("> ");
  if (quoting >= 0 && text.length - quoting <= LONGEST_COMM + 1) return quoting + 2;
  if (text.trimStart().length < LONGEST_COMM) return 0;
  const tail = text.slice(-LONGEST_COMM - 1);
  const sentenceEnd = /[a-z][:.?!](?![\d:])/i.exec(tail);
  return text.length - tail.length + (sentenceEnd ? sentenceEnd.index + 2 : tail.lastIndexOf(" ") + 1);
}

function splitDump(text: string): string[] {
  return text
    .replace(RECORD, "\n$&")
    .split("\n")
    .flatMap((record) => record.split(DUMP_LINE))
    .flatMap((line) => line.split(/(?<=^\.{5} +\d+: [0-9a-f]{16})(?! \(PERF_CONTEXT)|(?<=thread: .{1,16}:\d+)(?!\d)/));
}
