/** A mail or a web page as lines, without its encoding and its quoting. */
import { plainLine, QUOTING } from "../lines.ts";

export interface PastedLine {
  text: string;
  /** In the input, from 1. */
  number: number;
  /** How many times it is quoted. */
  depth: number;
}

const QUOTED_PRINTABLE = /^Content-Transfer-Encoding: quoted-printable/im;
/** Only at the edge of a line, since the name of a function can hold anything. */
const IS_HTML = /^ {0,3}<(?:!doctype html|(?:html|body|pre|div|p)[ >])|(?:<br ?\/?>|<\/(?:pre|code|html)>)\r?$/im;
const BREAKS = /<br ?\/?>(?:\r?\n)?|<\/?(?:p|pre|div|li|tr|h\d|blockquote|title)(?: [^<>]{0,2000})?>/gi;
const TAGS = /<\/?[a-z!][^<>]{0,2000}>/gi;
const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'", nbsp: " " };
/** `<--- this one`. A Go signature has `<-chan`, and C++ has `operator<<` and `<=`. */
const REMARK = /\s*(?:<--|<==|←|⬅)|\s(?:<- |<<<|\^\^)|(?<=\)|\+(?:0x)?[0-9a-f]{1,16})\s+(?:\/\/|\/\*|#|--) /;

/** After a whole frame in perf's own layout, anything is a remark. */
const AFTER_FRAME = /^(\t[ 0-9a-f]{16} .{0,999}\+0x[0-9a-f]+ \([/[][^()]*\)) +[^\s(].*(?<!\))$/;
const TWO_WORDS = /(?<!\S)(?![0-9a-f]{6})[a-z]{2,} [a-z]/i;
export const FOUR_WORDS = /(?<!\S)(?:[a-z']{1,30},? ){3}[a-z]/i;

export function pastedLines(input: string): PastedLine[] {
  const decoded = QUOTED_PRINTABLE.test(input) ? fromQuotedPrintable(input) : input;
  return (IS_HTML.test(decoded) ? fromHtml(decoded) : decoded).split(/(?<=\n)/).map((raw, index) => {
    const line = plainLine(raw);
    const quoting = QUOTING.exec(line)?.[0] ?? "";
    return { text: line.slice(quoting.length), number: index + 1, depth: quoting.split(">").length - 1 };
  });
}

function fromQuotedPrintable(text: string): string {
  const bytes = (run: string): string => Buffer.from(run.replaceAll("=", ""), "hex").toString();
  return text.replace(/=\r?\n/g, "").replace(/(?:=[0-9A-F]{2})+/g, bytes);
}

function fromHtml(page: string): string {
  return page
    .replace(BREAKS, "\n")
    .replace(TAGS, "")
    .replace(/&(?:([a-z]+)|#(\d{1,5})|#(x[0-9a-f]{1,4}));/gi, (entity, name, decimal, hex) =>
      name ? (ENTITIES[name] ?? entity) : String.fromCharCode(Number(decimal ?? `0${hex}`)),
    );
}

/** A line without what a writer added after it. */
export function withoutRemark(text: string): string {
  // The patterns need the spaces before a mark, but would take quadratic time over a long run of them.
  const at = text.replace(/\s(?=\s)/g, "\0").search(REMARK);
  return (at < 0 || text.slice(0, at).trim() === "" ? text : text.slice(0, at).trimEnd()).replace(AFTER_FRAME, "$1");
}

/**
 * Whether text reads as a sentence, or its start. Most names with spaces have brackets or `::` too, but a few such as
 * `vtable stub` do not, so a line that is indented like a frame needs more words.
 */
export function isSentence(text: string): boolean {
  if (/^\s*(?:\^+|<--.*|\*)(?:\s|$)|[a-z][:.,?!]$/i.test(text)) return true;
  return !/::|\w[(<]|\/|^\s*\[/.test(text) && (/^\s/.test(text) ? FOUR_WORDS : TWO_WORDS).test(text);
}
