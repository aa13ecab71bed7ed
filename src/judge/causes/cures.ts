/** The cures that several causes share. Each is undefined where it would change nothing. */

import type { Cure } from "../../profile/diagnosis.ts";
import { MENDED_PLACEHOLDER } from "../../profile/diagnosis.ts";
import type { Plan } from "../plan/plan.ts";
import type { CauseContext } from "./cause.ts";

/** A cure may leave this share of a cause's samples uncured. */
export const MAY_REMAIN = 0.1;

const plans = new WeakMap<Cure, Plan>();

/** The plan that a cure records with, if running that is all there is to it. */
export function planOfCure(cure: Cure): Plan | undefined {
  return plans.get(cure);
}

/** Record again with `changed`, which is `context.plan` with one thing changed. */
export function recordCure({ planner, plan }: CauseContext, text: string, changed: Plan): Cure | undefined {
  if (changed.equals(plan)) return undefined;
  const runnable = planner.runnable(changed);
  const cure = { text, command: `${runnable}` };
  plans.set(cure, runnable);
  return cure;
}

/** Record again once the user has done what `text` says, so the plan need not change. */
export function recordAfterCure({ planner, plan }: CauseContext, text: string, changed = plan): Cure {
  return { text, command: `${planner.runnable(changed)}` };
}

export function repairCure(context: CauseContext, text: string): Cure {
  return { text, command: context.again("stacks", "--repair", "-o", "flame.svg") };
}

/** `what` says what repair does for a share of the samples. Where that is only some, it is a remark and no cure. */
export function mendingCure(context: CauseContext, what: (share: string) => string): Cure | undefined {
  const { mended, samples } = context.tally;
  const text = what(MENDED_PLACEHOLDER);
  if (mendsNearlyAll(context)) return repairCure(context, `${text}:`);
  return mended > MAY_REMAIN * samples ? { text: `${text}, with --repair.` } : undefined;
}

export function mendsNearlyAll({ tally }: CauseContext): boolean {
  return tally.mended > (1 - MAY_REMAIN) * tally.samples;
}
