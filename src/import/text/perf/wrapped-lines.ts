/** Where perf's lines end, for text that a mail program has wrapped. */
import { isSentence, type PastedLine } from "../paste/pasted-line.ts";
import { type Completion, type Grammar, isUnbalanced, NARROWEST } from "../paste/unwrap.ts";
import { NO_TASK } from "../printed.ts";
import { classify, type Line, MENTION } from "./classify.ts";
import { hasFrameLayout, parseNamedFrame } from "./frame-line.ts";
import { BRANCH, ENTRY } from "./report-lines.ts";

const RECORD_START = /\[0x[0-9a-f]+\]:|PERF_RECORD_/;
const WHOLE_RECORD =
  /PERF_RECORD_(?:SAMPLE.* addr: \w+|MMAP.*\]: (?:\S{1,4} )?[/[].*|COMM.*:\d+\/\d+|CALLCHAIN_DEFERRED.*: 0x\w+|FORK.*\))$/;
const WHOLE_FRAME = /(?:^|\s)\((?:[/[].*|inlined)\)$/;
const FRAME_START = /^\s*[0-9a-f]{4,16}(?: |$)|^\s{8}/;
const TASK = /^\s*\S.{0,15} +\d+(?:\/\d+)?(?: +\[\d+\])?$/;
const ENTRY_SYMBOL = / \[[.kguH]\] \S/;
const GRAPH = /^\s[\s|]*(?:\||--)/;

const kindOf = (text: string): Line["kind"] => classify(text, false).kind;

function isWholeHead(text: string): boolean {
  const line = classify(text, false);
  return line.kind === "sample" && line.head.event !== undefined && line.head.task.tid !== NO_TASK.tid;
}

export const WRAPPING: Grammar = {
  stands(text) {
    const line = classify(text, false);
    if (line.kind === "sample") return line.head.task.comm !== undefined || line.head.task.tid >= 0;
    if (line.kind === "side-record") return !text.startsWith("PERF_RECORD_");
    return (line.kind !== "unsure" && line.kind !== "blank") || ENTRY.test(text);
  },

  completionOf(first) {
    if (RECORD_START.test(first)) return WHOLE_RECORD.test(first) ? undefined : (joined) => WHOLE_RECORD.test(joined);
    if (ENTRY.test(first)) return ENTRY_SYMBOL.test(first) ? closing(first) : (joined) => ENTRY_SYMBOL.test(joined);
    if (kindOf(first) === "sample") return WHOLE_FRAME.test(first) ? undefined : restOfHead(first);
    if (TASK.test(first)) return isWholeHead;
    if (GRAPH.test(first)) {
      if (first.endsWith("--")) return () => true;
      return first.endsWith("|") ? (joined) => joined.length > NARROWEST : closing(first);
    }
    if (WHOLE_FRAME.test(first) || MENTION.test(first) || !(hasFrameLayout(first) || FRAME_START.test(first)))
      return undefined;
    const closes = closing(first);
    return (joined, next) => WHOLE_FRAME.test(joined) || closes?.(joined, next) === true;
  },
};

function restOfHead(first: string): Completion {
  const lacksFields = !isWholeHead(first);
  return (joined, next) => {
    if (joined.includes(": PERF_RECORD_")) return WHOLE_RECORD.test(joined);
    if (lacksFields && isWholeHead(joined)) return true;
    // What lies between a sample's first line and its frames is the event's payload.
    const startsChain = kindOf(next) === "frame" || (/^\s/.test(next) && parseNamedFrame(next) !== undefined);
    return startsChain || (WHOLE_FRAME.test(joined) && /[0-9a-f]{4} /.test(joined));
  };
}

function closing(first: string): Completion | undefined {
  return isUnbalanced(first) ? (joined) => !isUnbalanced(joined) : undefined;
}

/** A remark on a line of its own in a report's call graph would be taken for a function, or for the graph's end. */
export function withoutRemarksInGraphs(lines: PastedLine[]): PastedLine[] {
  let inGraph = false;
  return lines.filter(({ text }, at) => {
    const isGraph = GRAPH.test(text);
    const goesOn = /^\s/.test(text) || GRAPH.test(lines[at + 1]?.text ?? "");
    if (inGraph && goesOn && !BRANCH.test(text) && isSentence(text.replace(/^[\s|]+/, " "))) return false;
    inGraph = isGraph || (inGraph && /^\s/.test(text));
    return true;
  });
}
