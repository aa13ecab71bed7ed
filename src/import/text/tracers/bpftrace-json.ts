/** `bpftrace -f json`, whose strings hold the same stacks as its text. */
import { byLine, type ParseContext, type TextForm } from "../form.ts";
import { FENCE } from "../lines.ts";
import { BpftraceLines } from "./bpftrace-lines.ts";

const TYPE = /^\s*(?:\^C)?(?:\{ ?)?"type": ?"(?:attached_probes|map|hist|stats|printf|value)"/;
const START = /^\s*(?:\^C)?(?=\{(?:\s*"type"|$))/;
/** A message that is spread over lines is parsed again at each that could end it. */
const LONGEST_SPREAD = 1 << 20;

export const BPFTRACE_JSON: TextForm = {
  // Each message outweighs the stacks in it, which a wrapped line shows as text.
  signs: (lines) => lines.filter((line) => TYPE.test(line)).length * lines.length,
  mend: (lines) => lines,
  parser: (context) => byLine(new Messages(context)),
};

class Messages {
  private readonly lines: BpftraceLines;
  private open: { text: string; number: number } | undefined;

  constructor(private readonly context: ParseContext) {
    // What a script printed beside its stacks is no trouble, inside a message that was understood.
    this.lines = new BpftraceLines({ ...context, unread: () => {} });
  }

  add(text: string, number: number): void {
    if (START.test(text) && !/^\s{2}/.test(this.open ? text : "")) {
      this.dropOpen();
      this.open = { text: text.replace(START, ""), number };
    } else if (this.open && text !== "" && this.open.text.length < LONGEST_SPREAD) this.open.text += ` ${text.trim()}`;
    else {
      this.dropOpen();
      if (text !== "" && !FENCE.test(text)) this.context.unread(text, number);
    }
    const message = this.open && /^\S.*\}$|^\}$|^\s*\{.*\}$/.test(text) ? parsed(this.open.text) : undefined;
    if (!message || !this.open) return;
    for (const line of textOf(message).split("\n")) this.lines.add(line.trimEnd(), this.open.number);
    this.open = undefined;
  }

  finish(): void {
    this.dropOpen();
    this.lines.finish();
  }

  private dropOpen(): void {
    if (this.open) this.context.unread(this.open.text, this.open.number);
    this.open = undefined;
  }
}

function parsed(text: string): { type?: string; data?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const entriesOf = (value: unknown): [string, unknown][] =>
  typeof value === "object" && value ? Object.entries(value) : [];

/** What bpftrace would have printed without `-f json`. */
function textOf({ type, data }: { type?: string; data?: unknown }): string {
  if (type === "printf" || type === "value") return stacksIn(data);
  if (type !== "map" && type !== "hist" && type !== "stats") return "";
  return entriesOf(data)
    .flatMap(([map, entries]) =>
      typeof entries === "string"
        ? `${map}:\n${entries}`
        : entriesOf(entries).map(([key, value]) => `${map}[${withSpaces(key)}]: ${shownValue(value)}`),
    )
    .join("\n");
}

/** Newer versions take every space out of a key, so an address runs into its name. Its width must then be guessed. */
function withSpaces(key: string): string {
  if (key.includes(" ")) return key;
  return key
    .replace(/^\t([0-9a-f]+)(?=0x\1\b)/gm, "$& ")
    .replace(/^\t(?:ffff[0-9a-f]{12}|[57af][0-9a-f]{11}|[1-3][0-9a-f]{6}|[0-9a-f]{6})(?=\S*\+\d)/gm, "$& ")
    .replace(/^[0-9a-f]{32,40}(?=0x)/gm, "$& ")
    .replace(/(?<=[0-9a-f])(?=\([/[].*\)$)/gm, " ");
}

/** A tuple is a list. */
function stacksIn(value: unknown): string {
  return [value]
    .flat()
    .filter((part) => typeof part === "string")
    .join("\n");
}

function shownValue(value: unknown): string {
  if (typeof value === "string") return value;
  const counts = [value].flat().map((part) => Number((part as { count?: unknown } | null)?.count ?? part));
  return String(counts.reduce((sum, count) => sum + count, 0));
}
