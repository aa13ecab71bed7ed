import { type PastedLine, withoutRemark } from "./pasted-line.ts";

/** What a form knows of its own lines. */
export interface Grammar {
  /** Whether a line is part of the form by itself, and so continues no other. */
  stands(line: string): boolean;
  /** Whether `first` was unfinished, and `joined` is a whole line. `next` is the line after that. */
  completes(first: string, joined: string, next: string): boolean;
}

/** No mail program wraps a line that would be shorter. */
export const NARROWEST = 56;
const MOST_PIECES = 64;
const LONGEST_JOINED = 1 << 14;

/** Joins the lines that a mail program broke at a space, and then takes writers' remarks off them. */
export function unwrap(lines: PastedLine[], grammar: Grammar): PastedLine[] {
  const mended: PastedLine[] = [];
  for (let at = 0; at < lines.length; ) {
    const line = { ...lines[at++] };
    for (let more = rest(line.text, lines, at, grammar); more; more = rest(line.text, lines, at, grammar)) {
      [line.text, at] = more;
    }
    mended.push({ ...line, text: withoutRemark(line.text) });
  }
  return mended;
}

/** The finished line, and the index of the one after it. */
function rest(first: string, lines: PastedLine[], from: number, grammar: Grammar): [string, number] | undefined {
  let joined = first;
  for (let at = from; first !== "" && at < Math.min(lines.length, from + MOST_PIECES); at++) {
    const { text } = lines[at];
    if (!/^ ?\S/.test(text) || joined.length > LONGEST_JOINED || grammar.stands(withoutRemark(text))) break;
    joined += ` ${text.trimStart()}`;
    const next = withoutRemark(lines[at + 1]?.text ?? "");
    const [before, after] = [withoutRemark(first), withoutRemark(joined)];
    // When all that was added is a remark, only the stack's going on shows that it is no sentence of the mail.
    const isRemark =
      before !== first && before === after && joined.length > NARROWEST && (/^\s/.test(next) || grammar.stands(next));
    if (isRemark || (before !== after && grammar.completes(before, after, next))) return [joined, at + 1];
  }
  return undefined;
}

/** Whether a name has a bracket that is still open, as one that was broken at a space mostly has. */
export function isUnbalanced(text: string): boolean {
  const plain = text.replace(/operator ?(?:<=>|<<=?|>>=?|[<>]=?)|->|<-/g, "");
  return plain.split(/[(<]/).length !== plain.split(/[)>]/).length;
}

/** Gives each line's pieces a line of their own, if `split` finds any. */
export function unjoin(lines: PastedLine[], split: (text: string) => string[] | undefined): PastedLine[] {
  return lines.flatMap((line) => split(line.text)?.map((text) => ({ ...line, text })) ?? line);
}
