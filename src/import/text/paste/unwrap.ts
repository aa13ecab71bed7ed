import { lazy } from "../../../util/memo.ts";
import { type PastedLine, withoutRemark } from "./pasted-line.ts";

/** Whether `joined` is a whole line. `next` is the line after it. */
export type Completion = (joined: string, next: string) => boolean;

/** What a form knows of its own lines. */
export interface Grammar {
  /** Whether a line is part of the form by itself, and so continues no other. */
  stands(line: string): boolean;
  /** Undefined unless the line may be an unfinished one of the form's. */
  completionOf(line: string): Completion | undefined;
}

/** No mail program wraps a line that would be shorter. */
export const NARROWEST = 56;
const REMARK_START = /^ ?(?:<[-=]|←)/;
const MOST_PIECES = 64;
/** In characters. Bounds the work on a text in which every line looks unfinished. */
const MOST_TRIED = 1 << 21;

/** Joins the lines that a mail program broke at a space, and then takes writers' remarks off them. */
export function unwrap(lines: PastedLine[], grammar: Grammar): PastedLine[] {
  const plain = lines.map(({ text }) => withoutRemark(text));
  const mayContinue = plain.map((text) => lazy(() => /^ ?\S/.test(text) && !grammar.stands(text)));
  // Only the output's going on, at once or after a blank line, shows that more of a remark is no sentence of the mail.
  const remarkEnds: Completion = (joined, next) =>
    joined.length > NARROWEST && (/^\s/.test(next) || grammar.stands(next));
  let tried = 0;

  /** The finished line, and the index of the one after it. */
  const finish = (first: string, from: number): [string, number] | undefined => {
    if (first === "" || !mayContinue[from]?.()) return undefined;
    const isRemark = withoutRemark(first) !== first || REMARK_START.test(lines[from].text);
    const completes = isRemark ? remarkEnds : grammar.completionOf(first);
    let joined = first;
    for (let at = from; completes && at < from + MOST_PIECES && tried < MOST_TRIED && mayContinue[at]?.(); at++) {
      joined += ` ${lines[at].text.trimStart()}`;
      tried += joined.length;
      const next = plain[at + 1] || (isRemark && plain[at + 2]) || "";
      if (completes(isRemark ? joined : withoutRemark(joined), next)) return [joined, at + 1];
    }
    return undefined;
  };

  const mended: PastedLine[] = [];
  for (let at = 0; at < lines.length; ) {
    const [start, line] = [at, lines[at++]];
    let { text } = line;
    for (let more = finish(text, at); more; more = finish(text, at)) [text, at] = more;
    mended.push({ ...line, text: at === start + 1 ? plain[start] : withoutRemark(text) });
  }
  return mended;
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
