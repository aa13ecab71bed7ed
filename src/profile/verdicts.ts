/** What can be concluded about a stack and its frames. Stored profiles hold these numbers, so they never change. */

/** Worst last. */
export const VERDICTS = ["whole", "plausible", "unknown", "broken"] as const;
export type Verdict = (typeof VERDICTS)[number];

export function isTrusted(verdict: Verdict): boolean {
  return verdict === "whole" || verdict === "plausible";
}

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

/**
 * - `gap`: frames are missing, or wrong, just outside the blamed one.
 * - `end`: why the stack stops short of a root.
 * - `debris`: false frames after the blamed one, which repair cuts.
 * - `note`: anything else.
 */
export const PROBLEM_KINDS = ["gap", "end", "debris", "note"] as const;
export type ProblemKind = (typeof PROBLEM_KINDS)[number];

export function isAdded(origin: number): boolean {
  return origin !== Origin.Recorded && origin !== Origin.Unwound;
}

/** An added frame's address may be any of several calls in its function, and then says nothing of lines or inlining. */
export function isVague(origin: number, evidence: number): boolean {
  return origin === Origin.Inferred && evidence !== Evidence.Confirmed;
}
