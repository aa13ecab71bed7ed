import type { Cause } from "../causes/index.ts";
import type { FrameId } from "../profile/frames.ts";

/** Worst last. */
export const VERDICTS = ["whole", "plausible", "unknown", "broken"] as const;
export type Verdict = (typeof VERDICTS)[number];

export const ORIGINS = ["recorded", "unwound", "inferred", "joined", "tail-call"] as const;
export const Origin = { Recorded: 0, Unwound: 1, Inferred: 2, Joined: 3, TailCall: 4 } as const;
export type Origin = (typeof Origin)[keyof typeof Origin];

export const EVIDENCE = ["confirmed", "consistent", "refuted", "unchecked"] as const;
export const Evidence = { Confirmed: 0, Consistent: 1, Refuted: 2, Unchecked: 3 } as const;
export type Evidence = (typeof Evidence)[keyof typeof Evidence];

/** What is known of the step from one frame to the next one out. */
export const Link = {
  /** There is no next frame. */
  None: 1,
  /** The next frame is this one's caller. */
  Confirmed: 2,
  /** Nothing refutes it, and there is no code to check it by. */
  Unchecked: 3,
  /** There is such code, but it is not at hand. */
  Unseen: 4,
  /** Callers are missing, and the call graph shows how the next frame leads to this one. */
  Skipped: 5,
  /** Callers are missing, and it does not. */
  Doubtful: 6,
  /** The next frame was read from data. */
  Derailed: 7,
  /** The next frame is no return address. */
  Invalid: 8,
  /** The next frame's call cannot lead here. */
  Impossible: 9,
} as const;
export type Link = (typeof Link)[keyof typeof Link];

export interface Problem {
  cause: Cause;
  /** The index of the frame to blame; -1 if there is none. */
  at: number;
  /** The best verdict that the stack can have with this problem. */
  verdict: Verdict;
  /**
   * - `gap`: frames are missing, or wrong, just outside the blamed one.
   * - `end`: why the stack stops short of a root.
   * - `debris`: false frames after the blamed one, which repair cuts.
   * - `note`: anything else.
   */
  kind: "gap" | "end" | "debris" | "note";
  /** Only the stack's shape suggests it. */
  suspected?: boolean;
}

/** One stack with all that is known of it, leaf first and kernel frames first. Reused from one stack to the next. */
export class Judgement {
  length = 0;
  /** Parallel columns; entries past `length` are stale. `links[i]` joins frames i and i + 1. */
  readonly frames: FrameId[] = [];
  readonly origins: Origin[] = [];
  readonly evidence: Evidence[] = [];
  readonly links: Link[] = [];
  firstUser = 0;
  /** Frames from here on are not believed. */
  soundLength = 0;
  /** The index of the first frame that is a root, or -1. */
  root = -1;
  problems: Problem[] = [];
  /** The best verdict that the links allow, whatever the problems. */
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

  has(cause: Cause): boolean {
    return this.problems.some((problem) => problem.cause === cause);
  }

  /** The cause that best says why the stack is incomplete, if it is. */
  get mainCause(): Cause | undefined {
    const { verdict } = this;
    if (verdict === "whole" || verdict === "plausible") return undefined;
    const decisive = this.problems.filter((problem) => problem.verdict === verdict);
    return (decisive.find(({ kind }) => kind === "end") ?? decisive[0])?.cause;
  }

  clear(): void {
    this.length = 0;
    this.firstUser = 0;
    this.soundLength = 0;
    this.root = -1;
    if (this.problems.length > 0) this.problems = [];
    this.ceiling = "whole";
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
