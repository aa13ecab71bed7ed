/** Where perf's lines end, for text that a mail program has wrapped. */
import { isSentence, type PastedLine } from "../paste/pasted-line.ts";
import { type Grammar, isUnbalanced, NARROWEST } from "../paste/unwrap.ts";
import { NO_TASK } from "../printed.ts";
import { classify, type Line } from "./classify.ts";
import { hasFrameLayout, parseNamedFrame } from "./frame-line.ts";
import { BRANCH, ENTRY } from "./report-lines.ts";

const RECORD_START = /\[0x[0-9a-f]+\]:|PERF_RECORD_/;
const WHOLE_RECORD =
  /PERF_RECORD_(?:SAMPLE.* addr: \w+|MMAP.*\]: (?:\S{1,4} )?[/[].*|COMM.*:\d+\/\d+|CALLCHAIN_DEFERRED.*: 0x\w+|FORK.*\))$/;
const WHOLE_FRAME = /(?:^|\s)\((?:[/[].*|inlined)\)$/;
const FRAME_START = /^\s*[0-9a-f]{4,16}(?: |$)/;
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

  completes(first, joined, next) {
    if (RECORD_START.test(first) || (first.endsWith(":") && joined.startsWith(" PERF_RECORD_", first.length))) {
      return !WHOLE_RECORD.test(first) && WHOLE_RECORD.test(joined);
    }
    if (ENTRY.test(first)) return ENTRY_SYMBOL.test(joined) && (!ENTRY_SYMBOL.test(first) || closes(first, joined));
    if (kindOf(first) === "sample") {
      if (isWholeHead(joined) && !isWholeHead(first)) return true;
      // What lies between a sample's first line and its frames is the event's payload.
      const startsChain = kindOf(next) === "frame" || (/^\s/.test(next) && parseNamedFrame(next) !== undefined);
      return !WHOLE_FRAME.test(first) && (startsChain || (WHOLE_FRAME.test(joined) && /[0-9a-f]{4} /.test(joined)));
    }
    if (/^\s*\S.{0,15} +\d+(?:\/\d+)?(?: +\[\d+\])?$/.test(first) && isWholeHead(joined)) return true;
    if (GRAPH.test(first))
      return /--$/.test(first) || (/\|$/.test(first) && joined.length > NARROWEST) || closes(first, joined);
    if (!hasFrameLayout(first) && !FRAME_START.test(first) && !/^\s{8}/.test(first)) return false;
    return !WHOLE_FRAME.test(first) && (WHOLE_FRAME.test(joined) || closes(first, joined));
  },
};

const closes = (first: string, joined: string): boolean => isUnbalanced(first) && !isUnbalanced(joined);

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
