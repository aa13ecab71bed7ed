import type { FrameId } from "../binary/frames.ts";
import { CAUSE_IDS, type Cause } from "../profile/causes.ts";
import { isAdded, PROBLEM_KINDS, VERDICTS, type Verdict } from "../profile/verdicts.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { Judgement, Problem } from "./verify/judgement.ts";

/** A problem by the frame that it blames, wherever in a stack that stands. */
export interface Fault extends Readonly<Omit<Problem, "at">> {
  readonly frame: FrameId | undefined;
}

/** A judgement without the frames about which there is nothing to say. */
export interface Assessment {
  readonly verdict: Verdict;
  readonly causes: Cause[];
  readonly mainCause: Cause | undefined;
  readonly faults: readonly Fault[];
  /** How many of the outermost frames are not believed. */
  readonly falseFrames: number;
  /** The user frames that repair added, up to the root. */
  readonly added: readonly FrameId[];
  readonly inKernel: boolean;
}

const INDEX_OF_CAUSE = new Map(CAUSE_IDS.map((cause, index) => [cause, index]));
const IS_ADDED = -1;

/** Keeps one object for each distinct assessment, since there are far fewer than stacks. */
export class Assessments {
  private readonly all: Assessment[] = [];
  private readonly ids = new TupleTable();
  private readonly lists = new TupleTable();

  of(judgement: Judgement): Assessment {
    const { problems, frames, origins, verdict, root, length } = judgement;
    const [falseFrames, inKernel] = [length - judgement.soundLength, judgement.firstUser > 0];
    const added: FrameId[] = [];
    for (let at = judgement.firstUser; at < (root < 0 ? length : root + 1); at++) {
      if (isAdded(origins[at])) added.push(frames[at]);
    }
    let list = -1;
    for (const problem of problems) {
      list = this.lists.intern(list, problem.at < 0 ? -1 : frames[problem.at], packed(problem));
    }
    for (const frame of added) list = this.lists.intern(list, frame, IS_ADDED);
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
      added,
      inKernel,
    };
    return this.all[id];
  }
}

export function packed({ cause, verdict, kind, suspected }: Problem): number {
  const details = (VERDICTS.indexOf(verdict) << 4) | (PROBLEM_KINDS.indexOf(kind) << 1) | Number(suspected === true);
  return ((INDEX_OF_CAUSE.get(cause) as number) << 8) | details;
}
