import { emptyInfo, type RecordingInfo } from "../../profile/recording-info.ts";
import { InputError } from "../../util/errors.ts";
import type { ParseContext, TextForm } from "./form.ts";
import { splitLines } from "./lines.ts";
import { noteCommands } from "./paste/commands.ts";
import { Excerpt } from "./paste/excerpt.ts";
import { type PastedLine, pastedLines } from "./paste/pasted-line.ts";
import { PERF } from "./perf/form.ts";
import type { TextSink, TextSummary } from "./printed.ts";
import { ReadingSummary } from "./reading-summary.ts";
import { askedForDwarf } from "./text-info.ts";
import { BCC } from "./tracers/bcc.ts";
import { BPFTRACE } from "./tracers/bpftrace.ts";
import { BPFTRACE_JSON } from "./tracers/bpftrace-json.ts";
import { FOLDED } from "./tracers/folded.ts";

/** The first wins a tie. */
const FORMS: TextForm[] = [PERF, BPFTRACE_JSON, BPFTRACE, BCC, FOLDED];
const WHAT_IS_READ =
  "stackproof reads perf.data; the text of perf script, perf script -D, perf trace with call chains, " +
  "and perf report --stdio with call graphs; the stacks that bpftrace and bcc print; and folded stacks";

/** Anything longer is a tool's own output, and is read as it streams by. */
const LONGEST_PASTE = 1 << 20;
const BYTES_TO_RECOGNISE = 1 << 18;

/** Reads any form of text, also among prose. Throws `InputError` if it holds no stack. */
export async function parseText(
  source: AsyncIterable<Uint8Array>,
  info: RecordingInfo,
  sink: TextSink,
): Promise<TextSummary> {
  const { head, isAll, chunks } = await readAhead(source);
  const text = head.toString("utf8", 0, isAll ? head.length : BYTES_TO_RECOGNISE);
  if (/\r./.test(text) && !text.trimEnd().includes("\n")) {
    throw new InputError("its lines end in carriage returns alone: convert them with tr '\\r' '\\n'");
  }
  const lines = pastedLines(text);
  const forms = likelyForms(lines.map((line) => line.text));
  const outcome = new ReadingSummary(info, sink);
  if (isAll) await parsePasted(await firstWithStacks(forms, lines), lines, outcome);
  else await parse(forms[0], chunks, outcome.context);
  if (!outcome.hasStacks) throw new InputError(`no stacks found${outcome.likelyReason(text)}: ${WHAT_IS_READ}`);
  return outcome.context.summary;
}

/** The likeliest first. perf's is always among them, since its choice of fields may leave no sign. */
function likelyForms(lines: string[]): TextForm[] {
  const ranked = FORMS.map((form) => ({ form, signs: form.signs(lines) })).sort((a, b) => b.signs - a.signs);
  return ranked.filter(({ form, signs }) => signs > 0 || form === PERF).map(({ form }) => form);
}

/** Prose can have more signs of one form than a short excerpt has of its own. */
async function firstWithStacks(forms: TextForm[], lines: PastedLine[]): Promise<TextForm> {
  for (const form of forms.slice(0, -1)) {
    const trial = new ReadingSummary(emptyInfo("text"), undefined);
    await parsePasted(form, lines, trial);
    if (trial.hasStacks) return form;
  }
  return forms[forms.length - 1];
}

async function parsePasted(form: TextForm, lines: PastedLine[], { context }: ReadingSummary): Promise<void> {
  const { info } = context.events;
  const excerpt = new Excerpt(form.mend(lines), context);
  await parse(form, [excerpt.bytes()], { ...context, sink: excerpt, unread: excerpt.unread });
  excerpt.finish();
  noteCommands(
    lines.map((line) => line.text),
    info,
  );
  if (askedForDwarf(info)) context.events.assumeDwarf();
}

async function parse(
  form: TextForm,
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
  context: ParseContext,
): Promise<void> {
  const parser = form.parser(context);
  await splitLines(chunks, parser);
  parser.finish();
}

/** `chunks` starts from the beginning again. */
async function readAhead(
  source: AsyncIterable<Uint8Array>,
): Promise<{ head: Buffer; isAll: boolean; chunks: AsyncIterable<Uint8Array> }> {
  const iterator = source[Symbol.asyncIterator]();
  const copies: Uint8Array[] = [];
  let size = 0;
  while (size <= LONGEST_PASTE) {
    const next = await iterator.next();
    if (next.done) break;
    copies.push(Buffer.from(next.value));
    size += next.value.length;
  }
  const head = Buffer.concat(copies);
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { head, isAll: size <= LONGEST_PASTE, chunks: chunks() };
}
