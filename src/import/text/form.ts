import { InputError } from "../../util/errors.ts";
import { cleanLine, type LineReader, MAX_LINE_BYTES } from "./lines.ts";
import type { PastedLine } from "./paste/pasted-line.ts";
import type { TextSink, TextSummary } from "./printed.ts";
import type { TextInfo } from "./text-info.ts";

export interface ParseContext {
  events: TextInfo;
  sink: TextSink;
  summary: TextSummary;
  /** For a line that is neither blank nor part of the form. */
  unread(text: string, number: number): void;
}

export interface FormParser extends LineReader {
  finish(): void;
}

/** The way that one tool prints stacks. */
export interface TextForm {
  /** How many of these lines only this form would print. The form with the most reads the text. */
  signs(lines: string[]): number;
  /** Undoes what mail programs and web pages do to its line breaks. What the tool printed comes back unchanged. */
  mend(lines: PastedLine[]): PastedLine[];
  parser(context: ParseContext): FormParser;
}

/** For forms that are small enough to be decoded line by line. */
export function byLine(parser: { add(text: string, number: number): void; finish(): void }): FormParser {
  let number = 0;
  return {
    line(bytes, _, start, end): void {
      number++;
      if (end - start > MAX_LINE_BYTES)
        throw new InputError(`line ${number} is longer than ${MAX_LINE_BYTES >> 20} MiB`);
      parser.add(cleanLine(bytes.toString("utf8", start, end)), number);
    },
    expectedLines: (_bytes, _view, start) => start,
    finish: () => parser.finish(),
  };
}
