import { EVERY_SWITCH, isEverySwitch } from "../../judge/plan/events.ts";
import { InputError } from "../../util/errors.ts";
import type { HostFacts } from "../machine/machine.ts";
import type { Proposal } from "./plan.ts";

/** Also records where each thread leaves the CPU, and when it comes back. */
export function withBlockedTime(proposal: Proposal, host: HostFacts): Proposal {
  const { plan, choices, notes } = proposal;
  if (plan.events.some(isEverySwitch) && plan.has("switch-events")) return proposal;
  if (host.access && host.access.kernel !== "ok") {
    throw new InputError(
      "--blocked needs to sample the kernel, where threads go to sleep. Run it with sudo, or first: sudo sysctl kernel.perf_event_paranoid=1",
    );
  }
  const eventOptions = [...plan.fields.eventOptions, { events: [EVERY_SWITCH], options: [] }];
  return {
    plan: plan.with({ eventOptions }).withOption({ name: "--switch-events" }),
    choices: [
      ...choices,
      { words: ["-e", EVERY_SWITCH.name], reason: "the stack with which each thread leaves the CPU" },
      { words: ["--switch-events"], reason: "when it comes back, and whether it slept or was preempted" },
    ],
    notes,
  };
}
