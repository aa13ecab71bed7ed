import type { FrameId } from "../binary/frames.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { CAUSE_IDS, type Cause } from "./causes/index.ts";
import { isTrusted, type Judgement, PROBLEM_KINDS, type Problem, VERDICTS, type Verdict } from "./verify/judgement.ts";

/** A problem by the frame that it blames, wherever in a stack that stands. */
export interface Fault extends Readonly<Omit<Problem, "at">> {
  readonly frame: FrameId | undefined;
}

/** What a judgement concludes, without its frames. */
export interface Outcome {
  readonly verdict: Verdict;
  readonly causes: readonly Cause[];
  /** The cause that best says why the stack is incomplete, if it is. */
  readonly mainCause: Cause | undefined;
  readonly faults: readonly Fault[];
  /** How many of the outermost frames are not believed. */
  readonly falseFrames: number;
  readonly inKernel: boolean;
}

export const NO_STACK_NAME = "[no stack]";

/** `[broken: no-frame-pointer]` for a stack that is incomplete. */
export function causeRootOf({ verdict, mainCause }: Pick<Outcome, "verdict" | "mainCause">): string | undefined {
  if (isTrusted(verdict)) return undefined;
  return mainCause ? `[${verdict}: ${mainCause}]` : `[${verdict}]`;
}

const INDEX_OF_CAUSE = new Map(CAUSE_IDS.map((cause, index) => [cause, index]));

/** Keeps one object for each distinct outcome, since there are far fewer than stacks. */
export class Outcomes {
  private readonly all: Outcome[] = [];
  private readonly ids = new TupleTable();
  private readonly faultLists = new TupleTable();

  of(judgement: Judgement): Outcome {
    const { problems, frames, verdict } = judgement;
    const [falseFrames, inKernel] = [judgement.length - judgement.soundLength, judgement.firstUser > 0];
    let list = -1;
    for (const problem of problems) {
      list = this.faultLists.intern(list, problem.at < 0 ? -1 : frames[problem.at], packed(problem));
    }
    const id = this.ids.intern(list, falseFrames, 2 * VERDICTS.indexOf(verdict) + Number(inKernel));
    this.all[id] ??= {
      verdict,
      causes: judgement.causes,
      mainCause: judgement.mainCause,
      faults: problems.map(({ at, cause, verdict, kind, suspected }) => ({
        frame: at < 0 ? undefined : frames[at],
        cause,
        verdict,
        kind,
        suspected,
      })),
      falseFrames,
      inKernel,
    };
    return this.all[id];
  }
}

function packed({ cause, verdict, kind, suspected }: Problem): number {
  const details = (VERDICTS.indexOf(verdict) << 4) | (PROBLEM_KINDS.indexOf(kind) << 1) | Number(suspected === true);
  return ((INDEX_OF_CAUSE.get(cause) as number) << 8) | details;
}
