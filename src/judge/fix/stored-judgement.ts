/**
 * A judgement as one line of a fixed file's notes. Files outlive versions, so the words and letters here never change,
 * and whatever this version does not understand makes the stack `unknown`.
 */

import { type FrameTable, Role } from "../../binary/frames.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { FixNotes } from "../../import/records.ts";
import { CAUSE_IDS } from "../causes/index.ts";
import {
  type Draft,
  Evidence,
  type Judgement,
  Link,
  Origin,
  PROBLEM_KINDS,
  type Problem,
  VERDICTS,
} from "../verify/judgement.ts";

const ORIGIN_LETTERS: Record<Origin, string> = {
  [Origin.Recorded]: "r",
  [Origin.Unwound]: "u",
  [Origin.Inferred]: "i",
  [Origin.Joined]: "j",
  [Origin.TailCall]: "t",
};
const EVIDENCE_LETTERS: Record<Evidence, string> = {
  [Evidence.Confirmed]: "c",
  [Evidence.Consistent]: "s",
  [Evidence.Refuted]: "x",
  [Evidence.Unchecked]: "u",
};
const LINK_LETTERS: Record<Link, string> = {
  [Link.None]: "n",
  [Link.Confirmed]: "c",
  [Link.Unchecked]: "u",
  [Link.Unseen]: "b",
  [Link.Skipped]: "s",
  [Link.Doubtful]: "d",
  [Link.Derailed]: "r",
  [Link.Invalid]: "j",
  [Link.Impossible]: "x",
};
/** Far above any real line, and low enough that restoring each trace stays quick. */
const MAX_LINE = 1 << 18;

function inverse<Value extends number>(letters: Record<Value, string>): Map<string, Value> {
  return new Map(Object.entries<string>(letters).map(([value, letter]) => [letter, Number(value) as Value]));
}

const [ORIGIN_OF, EVIDENCE_OF, LINK_OF] = [inverse(ORIGIN_LETTERS), inverse(EVIDENCE_LETTERS), inverse(LINK_LETTERS)];

export function storeJudgement(frames: FrameTable, stack: Judgement): FixNotes {
  const { length, firstUser, origins, evidence, links } = stack;
  const runs: string[] = [];
  const interrupted: number[] = [];
  for (let at = 0, start = 0; at < length; at++) {
    if (at > firstUser && frames.role(stack.frames[at]) === Role.Instruction) interrupted.push(at - firstUser);
    const next = at + 1;
    const same = origins[next] === origins[at] && evidence[next] === evidence[at] && links[next] === links[at];
    if (same && next < length) continue;
    runs.push(
      `${next - start}${ORIGIN_LETTERS[origins[at]]}${EVIDENCE_LETTERS[evidence[at]]}${LINK_LETTERS[links[at]]}`,
    );
    start = next;
  }
  const causes = stack.problems.map(
    ({ cause, at, verdict, kind, suspected }) => `${cause}:${at}:${verdict}:${kind}${suspected ? ":suspected" : ""}`,
  );
  return { text: `${stack.verdict} root=${stack.root} frames=${runs.join()} causes=${causes.join()}`, interrupted };
}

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
