import type { FrameId } from "../../binary/frames.ts";
import type { Segment, Space } from "../../import/capture/segments.ts";
import type { Cause } from "../../profile/causes.ts";
import {
  type Evidence,
  isTrusted,
  type Link,
  type Origin,
  type ProblemKind,
  VERDICTS,
  type Verdict,
} from "../../profile/verdicts.ts";

export interface Problem {
  cause: Cause;
  /** The index of the frame to blame; -1 if there is none. */
  at: number;
  /** The best verdict that the stack can have with this problem. */
  verdict: Verdict;
  kind: ProblemKind;
  /** Only the stack's shape suggests it. */
  suspected?: boolean;
}

/** Where a segment's frames start in a judgement. */
export interface Span extends Omit<Segment, "stack"> {
  readonly start: number;
}

/** One trace with all that is known of each frame, leaf first. It never changes once it is made. */
export interface Judgement {
  readonly length: number;
  /** Parallel columns. `links[i]` joins frames i and i + 1. */
  readonly frames: readonly FrameId[];
  readonly origins: readonly Origin[];
  readonly evidence: readonly Evidence[];
  readonly links: readonly Link[];
  /** One for each segment. The last is the user's, and starts at `firstUser`. */
  readonly spans: readonly Span[];
  readonly firstUser: number;
  /** Frames from here on are not believed. */
  readonly soundLength: number;
  /** The index of the first user frame that is a root, or -1. */
  readonly root: number;
  readonly problems: readonly Readonly<Problem>[];
  /** The best verdict that the links allow, whatever the problems. */
  readonly ceiling: Verdict;
  readonly verdict: Verdict;
  readonly causes: Cause[];
  /** The cause that best says why the stack is incomplete, if it is. */
  readonly mainCause: Cause | undefined;
}

export function spaceAt({ spans }: Judgement, at: number): Space {
  return (spans.findLast(({ start }) => start <= at) as Span).space;
}

/** A judgement in the making. Only the verifier, an annotator and repair ever see one. */
export class Draft implements Judgement {
  length = 0;
  readonly frames: FrameId[] = [];
  readonly origins: Origin[] = [];
  readonly evidence: Evidence[] = [];
  readonly links: Link[] = [];
  readonly spans: Span[] = [];
  firstUser = 0;
  soundLength = 0;
  root = -1;
  problems: Problem[] = [];
  ceiling: Verdict = "whole";

  get verdict(): Verdict {
    let verdict = this.ceiling;
    for (const problem of this.problems) verdict = worse(verdict, problem.verdict);
    return verdict;
  }

  get causes(): Cause[] {
    const causes: Cause[] = [];
    for (const { cause } of this.problems) if (!causes.includes(cause)) causes.push(cause);
    return causes;
  }

  get mainCause(): Cause | undefined {
    const { verdict } = this;
    if (isTrusted(verdict)) return undefined;
    const decisive = this.problems.filter((problem) => problem.verdict === verdict);
    return (decisive.find(({ kind }) => kind === "end") ?? decisive[0])?.cause;
  }

  /** The frames that are added next belong to this segment. */
  begin({ space, method, ending }: Omit<Segment, "stack">): void {
    this.spans.push({ space, method, ending, start: this.length });
    this.firstUser = this.length;
  }

  add(frame: FrameId, origin: Origin, evidence: Evidence, link: Link): void {
    const at = this.length++;
    this.frames[at] = frame;
    this.origins[at] = origin;
    this.evidence[at] = evidence;
    this.links[at] = link;
  }

  note(cause: Cause, at: number, verdict: Verdict, kind: Problem["kind"], suspected = false): void {
    this.problems.push({ cause, at, verdict, kind, suspected });
  }

  limitTo(verdict: Verdict): void {
    this.ceiling = worse(this.ceiling, verdict);
  }
}

function worse(a: Verdict, b: Verdict): Verdict {
  return a === b || VERDICTS.indexOf(a) >= VERDICTS.indexOf(b) ? a : b;
}
