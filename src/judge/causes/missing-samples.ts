/** Stacks that are sound, and of little use because the samples that matter were never taken. */

import type { Cure } from "../../profile/diagnosis.ts";
import { ProcessTree } from "../../util/processes.ts";
import { counted } from "../../util/text.ts";
import { isTracepoint, isUserOnly, withoutModifiers } from "../plan/events.ts";
import type { CauseContext, CauseText, RecordingFacts } from "./cause.ts";
import { recordAfterCure, recordCure } from "./cures.ts";

function omitsKernel({ capture, planner, plan }: RecordingFacts): boolean {
  const sampled = planner.events.filter((event) => !isTracepoint(event));
  return capture.samples > 0 && sampled.length > 0 && (plan.has("all-user") || sampled.every(isUserOnly));
}

function kernelSamplingCure(context: CauseContext): Cure {
  const { plan, planner } = context;
  const asRoot = !planner.allowance().kernel;
  const both = plan.without("all-user").withEachEvent((event) => withoutModifiers(event, /[uh]/));
  const text = `If \`time\` shows much sys time, sample the kernel too${asRoot ? ", which takes privilege" : ""}:`;
  return recordAfterCure(context, text, both.with({ chains: undefined, asRoot }));
}

function idleProcessCure(context: CauseContext): Cure {
  const { plan, planner } = context;
  const { pids } = plan.fields;
  const living = planner.isHere ? new ProcessTree().under(pids) : [];
  const children = living.filter((pid) => !pids.includes(pid));
  const why = "The process was idle, and perf -p leaves out the children that it had already";
  const text = `${why}. Record its ${counted(children.length, "descendant")} too:`;
  const followed = children.length > 0 && recordCure(context, text, plan.without("no-inherit").with({ pids: living }));
  if (followed) return followed;
  if (living.length > 0 || pids.length !== 1)
    return {
      text: "The tasks were asleep, and only time on a CPU was sampled. `stackproof record --blocked` shows where they wait. If they are only idle, record them under load.",
    };
  const following = plan.without("no-inherit").with({ keepsFiles: true });
  return recordAfterCure(context, `${why}. If they do the work, this follows them:`, following);
}

function noSamplesCure(context: CauseContext): Cure | undefined {
  const { capture, plan, planner } = context;
  const { events } = planner;
  if (capture.filteredOut > 0)
    return {
      text: `The filters match none of its ${counted(capture.filteredOut, "sample")}. Widen them, or leave them out.`,
    };
  if (plan.attaches) return idleProcessCure(context);
  if (plan.has("no-inherit"))
    return recordCure(context, "--no-inherit left out the command's threads and children:", plan.without("no-inherit"));
  if (plan.has("delay"))
    return recordCure(context, "The command may have ended before --delay was over:", plan.without("delay"));
  if (events.length > 0 && events.every(isTracepoint))
    return { text: "The event never happened in the recorded tasks, or its filter matched nothing." };
  const space = events.length > 0 && events.every(isUserOnly) ? " in user space" : "";
  return {
    text: `The command used too little CPU${space} to be sampled: it failed at once, waited, or left the work to a server. Give it more to do, or record the server with -p.`,
  };
}

export const MISSING_SAMPLES = {
  "kernel-not-sampled": {
    title: "only user space was sampled, so all time in system calls and page faults is left out",
    mark: "",
    isNoFault: true,
    // The samples that it affects are those that were never taken.
    notice: (facts) => (omitsKernel(facts) ? { samples: 0 } : undefined),
    cures: (context) => [kernelSamplingCure(context)],
  },
  "no-samples": {
    title: "the recording has no samples",
    mark: "",
    isNoFault: true,
    notice: ({ capture }) => (capture.samples === 0 && capture.info.lostSamples === 0 ? { samples: 0 } : undefined),
    cures: (context) => [noSamplesCure(context)],
  },
} satisfies Record<string, CauseText>;
