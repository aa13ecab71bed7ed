/**
 * Reads the judgements that release 0.1.0 stored in a fixed recording, one on each line:
 *
 *     broken root=4 frames=1rcc,1icd,2rsc,1rcn causes=skipped-caller:1:broken:gap
 *
 * Indexes count from the leaf, and a root of -1 is none. `frames` has runs: a count, then letters for origin, evidence and
 * link. A cause has the frame to blame, the best verdict that it allows, its kind, and perhaps `:suspected`. After a tab
 * come the frames that a signal interrupted, as indexes among the user frames.
 */

import type { Capture } from "../../import/capture/capture.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { FixNotes } from "../../import/records.ts";
import { CAUSE_IDS } from "../../profile/causes.ts";
import { Evidence, Link, Origin, PROBLEM_KINDS, VERDICTS } from "../../profile/verdicts.ts";
import type { Draft, Judgement, Problem } from "../verify/judgement.ts";

const ORIGIN_OF = new Map(
  Object.entries({ r: Origin.Recorded, u: Origin.Unwound, i: Origin.Inferred, j: Origin.Joined, t: Origin.TailCall }),
);
const EVIDENCE_OF = new Map(
  Object.entries({ c: Evidence.Confirmed, s: Evidence.Consistent, x: Evidence.Refuted, u: Evidence.Unchecked }),
);
const LINK_OF = new Map(
  Object.entries({
    n: Link.None,
    c: Link.Confirmed,
    u: Link.Unchecked,
    b: Link.Unseen,
    s: Link.Skipped,
    d: Link.Doubtful,
    r: Link.Derailed,
    j: Link.Invalid,
    x: Link.Impossible,
  }),
);
/** Far above any real line, and low enough that restoring each trace stays quick. */
const MAX_LINE = 1 << 18;

interface Stored {
  verdict: Judgement["verdict"];
  root: number;
  length: number;
  runs: { count: number; origin: Origin; evidence: Evidence; link: Link }[];
  problems: Problem[];
}

const parsed = new WeakMap<FixNotes, Stored | undefined>();

export function restoreJudgement({ stacks, traces }: Capture, trace: TraceId, notes: FixNotes, stack: Draft): void {
  for (const segment of traces.segmentsOf(trace)) {
    stack.begin(segment);
    for (let at = segment.stack; at !== NO_STACK; at = stacks.parent(at)) {
      stack.add(stacks.frame(at), Origin.Recorded, Evidence.Unchecked, Link.Unseen);
    }
  }
  stack.soundLength = stack.length;
  if (!parsed.has(notes)) parsed.set(notes, parse(notes.text));
  const stored = parsed.get(notes);
  if (stored?.length !== stack.length) {
    if (stack.length > 0) stack.links[stack.length - 1] = Link.None;
    stack.limitTo("unknown");
    return;
  }
  let at = 0;
  for (const { count, origin, evidence, link } of stored.runs) {
    stack.origins.fill(origin, at, at + count);
    stack.evidence.fill(evidence, at, at + count);
    stack.links.fill(link, at, at + count);
    at += count;
  }
  stack.root = stored.root;
  stack.problems = [...stored.problems];
  stack.limitTo(stored.verdict);
}

function parse(text: string): Stored | undefined {
  const fields = text.length <= MAX_LINE && /^(\w+) root=(-1|\d+) frames=(\S*) causes=(\S*)/.exec(text);
  const verdict = fields && VERDICTS.find((name) => name === fields[1]);
  if (!fields || !verdict) return undefined;
  const stored: Stored = { verdict, root: Number(fields[2]), length: 0, runs: [], problems: [] };
  for (const run of fields[3].match(/[^,]+/g) ?? []) {
    const [, count, first, second, third] = /^([1-9]\d*)(.)(.)(.)$/.exec(run) ?? [];
    const [origin, evidence, link] = [ORIGIN_OF.get(first), EVIDENCE_OF.get(second), LINK_OF.get(third)];
    if (origin === undefined || evidence === undefined || link === undefined) return undefined;
    stored.runs.push({ count: Number(count), origin, evidence, link });
    stored.length += Number(count);
  }
  for (const entry of fields[4].match(/[^,]+/g) ?? []) {
    const problem = parseProblem(entry);
    if (!problem || problem.at >= stored.length) return undefined;
    stored.problems.push(problem);
  }
  const pointsOutside = stored.root >= stored.length || stored.problems.length > 2 * stored.length + CAUSE_IDS.length;
  return pointsOutside ? undefined : stored;
}

function parseProblem(entry: string): Problem | undefined {
  const [, name, at, limit, role, suspected] = /^([\w-]+):(-1|\d+):(\w+):(\w+)(:suspected)?$/.exec(entry) ?? [];
  const cause = CAUSE_IDS.find((known) => known === name);
  const verdict = VERDICTS.find((known) => known === limit);
  const kind = PROBLEM_KINDS.find((known) => known === role);
  return cause && verdict && kind && { cause, at: Number(at), verdict, kind, suspected: suspected !== undefined };
}
