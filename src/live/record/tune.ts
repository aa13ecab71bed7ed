/** What a second recording should do differently, going by the first. */

import { planOfCure } from "../../judge/causes/cures.ts";
import { runtimesIn } from "../../judge/causes/recorded-runtimes.ts";
import { leavesOf } from "../../judge/diagnose/leaves.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import type { Results } from "../../judge/results.ts";
import type { Diagnosis } from "../../profile/diagnosis.ts";
import { percent } from "../../util/text.ts";
import type { HostFacts } from "../machine/machine.ts";
import { harmlessRecipe } from "../program/settings.ts";
import type { ProgramSurvey } from "../program/survey.ts";
import { type Proposal, planRecording } from "./plan.ts";

/** Fewer samples than this share are not worth running the command again for. */
const WORTHWHILE = 0.01;

export interface FirstTry {
  host: HostFacts;
  program: ProgramSurvey;
  /** The user's own options. */
  given: Plan;
  plan: Plan;
}

/** A runtime that the command turned out to start comes first, and then the cure for the largest finding. */
export function tuned(first: FirstTry, results: Results, diagnosis: Diagnosis): Proposal | undefined {
  return forRuntime(first, results) ?? forFinding(first, diagnosis, results.capture.samples);
}

function forRuntime({ host, program, given, plan }: FirstTry, results: Results): Proposal | undefined {
  const { capture } = results;
  const started = runtimesIn(capture, leavesOf(results)).filter(
    ({ samples }) => samples > WORTHWHILE * capture.samples,
  );
  // Their memory was read, whatever started them.
  if (host.hasOwnRecorder && plan.fields.stacks?.mode === "dwarf" && started.every(({ runtime }) => runtime.reading))
    return undefined;
  if (given.attaches || started.every(({ runtime }) => runtime === program.runtime)) return undefined;
  const [busiest, ...others] = started;
  const proposal = planRecording(host, { ...program, ...busiest }, given);
  for (const { runtime, paths } of others)
    proposal.plan = proposal.plan.withSettings(harmlessRecipe(runtime, paths, proposal.plan.fields.workload));
  return proposal.plan.equals(plan) ? undefined : proposal;
}

function forFinding(
  { host, program, given }: FirstTry,
  { findings }: Diagnosis,
  samples: number,
): Proposal | undefined {
  for (const finding of findings.filter((finding) => finding.samples > WORTHWHILE * samples)) {
    const cure = finding.cures.map(planOfCure).find((plan) => plan && !plan.fields.asRoot && keeps(given, plan));
    if (!cure) continue;
    const proposal = planRecording(host, program, cure.with({ output: given.fields.output, keepsFiles: false }));
    const share = finding.cause === "lost-samples" ? "" : `for ${percent(finding.samples, samples)} of samples, `;
    proposal.choices.unshift({ words: [finding.cause], reason: `${share}${finding.title}` });
    return proposal;
  }
  return undefined;
}

/** The user's own mode, rate and ring buffer stand. */
function keeps(given: Plan, plan: Plan): boolean {
  const [theirs, ours] = [given.optionWords(), plan.optionWords()];
  return (["stacks", "rate", "ring"] as const).every(
    (part) => !theirs[part].length || `${theirs[part]}` === `${ours[part]}`,
  );
}
