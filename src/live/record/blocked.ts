import { readlinkSync } from "node:fs";
import {
  EVERY_SWITCH,
  EVERY_TRACED_SWITCH,
  EVERY_WAKE_UP,
  isEverySwitch,
  type PlannedEvent,
} from "../../judge/plan/events.ts";
import { InputError } from "../../util/errors.ts";
import { unlessFileProblem } from "../../util/files.ts";
import type { HostFacts } from "../machine/machine.ts";
import { MOUNT_TRACEFS } from "../machine/tracefs.ts";
import type { Choice, Proposal } from "./plan.ts";
import { tracepointId } from "./tracepoints.ts";

/** The kernel gives its first namespaces fixed numbers. */
const FIRST_PID_NAMESPACE = "pid:[4026531836]";

/** Why wake-ups cannot be recorded, if they cannot. */
function obstacleToWakers({
  perfmon,
  userNamespace,
  paranoid = 2,
  tracefs,
  hasOwnRecorder,
}: HostFacts): string | undefined {
  if (!hasOwnRecorder) return "perf would sample wake-ups at the rate of -F, and so miss most";
  if (!((perfmon && !userNamespace) || paranoid < 0)) return "only root may read tracepoints: run it with sudo";
  if (tracepointId(EVERY_WAKE_UP.name) !== undefined) return undefined;
  return tracefs === "unsupported"
    ? "this kernel has no tracefs"
    : `tracefs cannot be read: run it with sudo, or first: sudo ${MOUNT_TRACEFS}`;
}

/** Also records where each thread leaves the CPU, who wakes it, and when it comes back. */
export function withBlockedTime(proposal: Proposal, host: HostFacts): Proposal {
  const { plan, choices, notes } = proposal;
  if (plan.events.some(isEverySwitch) && plan.has("switch-events")) return proposal;
  if (host.access && host.access.kernel !== "ok") {
    throw new InputError(
      "--blocked needs to sample the kernel, where threads go to sleep. Run it with sudo, or first: sudo sysctl kernel.perf_event_paranoid=1",
    );
  }
  const obstacle = obstacleToWakers(host);
  // A wake-up names its thread as the first namespace does, and only the tracepoint ties that id to ours.
  const needsGlobalIds =
    !obstacle && unlessFileProblem(() => readlinkSync("/proc/self/ns/pid")) !== FIRST_PID_NAMESPACE;
  const added: [PlannedEvent, string][] = [
    [needsGlobalIds ? EVERY_TRACED_SWITCH : EVERY_SWITCH, "the stack with which each thread leaves the CPU"],
  ];
  if (!obstacle) added.push([EVERY_WAKE_UP, "the stack that ends each wait"]);
  const eventOptions = [...plan.fields.eventOptions, ...added.map(([event]) => ({ events: [event], options: [] }))];
  return {
    ...proposal,
    plan: plan.with({ eventOptions }).withOption({ name: "--switch-events" }),
    choices: [
      ...choices,
      ...added.map(([{ name }, reason]): Choice => ({ words: ["-e", name], reason })),
      { words: ["--switch-events"], reason: "when a thread comes back, and whether it slept or was preempted" },
    ],
    notes: obstacle ? [...notes, `which thread ends each wait is not recorded, since ${obstacle}`] : notes,
  };
}
