/** Samples are numbered from 1, in time order: by their lines in `stacks --format jsonl`. These give an index, from 0. */
import type { Cause } from "../profile/causes.ts";
import type { Profile } from "../profile/profile.ts";
import { InputError } from "../util/errors.ts";
import { counted } from "../util/text.ts";
import { TupleTable } from "../util/tuple-table.ts";

export function sampleNumbered(profile: Profile, number: number): number {
  return found(profile, number <= profile.samples.length ? number - 1 : -1, `there is no sample ${number}`);
}

/** A sample of the commonest stack with a cause. With none given: the commonest broken stack, or else any. */
export function typicalSample(profile: Profile, cause: Cause | undefined): number {
  const { traces, outcomes, samples } = profile;
  const { count, event } = traces;
  // Only repair gives a stack this cause.
  const view = cause === "joined" ? "repaired" : "recorded";
  const [stackOf, outcomeOf] = [traces[`${view}Stack`], traces[`${view}Outcome`]];
  const stacks = new TupleTable();
  const totals: number[] = [];
  let best = { trace: -1, isBroken: false, total: -1 };
  for (let trace = 0; trace < traces.length; trace++) {
    const { causes, verdict } = outcomes[outcomeOf[trace]];
    if (cause && !causes.includes(cause)) continue;
    const id = stacks.intern(stackOf[trace], event[trace], 0);
    totals[id] = (totals[id] ?? 0) + count[trace];
    const isBroken = !cause && verdict === "broken";
    if (isBroken === best.isBroken ? totals[id] > best.total : isBroken) best = { trace, isBroken, total: totals[id] };
  }
  if (cause && best.trace < 0) {
    const present = [...new Set([...new Set(traces.recordedOutcome)].flatMap((outcome) => outcomes[outcome].causes))];
    throw new InputError(
      `no sample has the cause ${cause}${present.length ? `; those present are ${present.join(", ")}` : ""}`,
    );
  }
  return found(profile, samples.trace.indexOf(best.trace), "there is nothing to explain");
}

function found({ samples }: Profile, index: number, problem: string): number {
  if (index < 0)
    throw new InputError(`${problem}: the input has ${counted(samples.length, "sample")}, numbered from 1`);
  return index;
}
