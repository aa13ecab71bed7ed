/** Decides how a command or some processes will be recorded, and by what. */
import type { Plan } from "../../judge/plan/plan.ts";
import { type HostFacts, inspectHost, withPerf } from "../machine/machine.ts";
import type { ProgramSurvey } from "../program/survey.ts";
import type { EventRequest } from "../recorder/protocol.ts";
import { hasSystemCalls } from "../recorder/system.ts";
import { withBlockedTime } from "./blocked.ts";
import { eventRequests } from "./events.ts";
import { type Proposal, planRecording } from "./plan.ts";

export interface Wishes {
  blocked?: boolean;
  /** Record with perf, or plan as if. */
  perf?: boolean;
}

export interface Prepared extends Proposal {
  host: HostFacts;
  /** For our own recorder. Undefined if perf is to record. */
  events: EventRequest[] | undefined;
}

/** `propose` is asked again if perf turns out to be needed, since asking perf what it can do takes time. */
export function prepare(propose: (host: HostFacts) => Proposal, wishes: Wishes, known = inspectHost()): Prepared {
  const completed = (host: HostFacts): Proposal =>
    wishes.blocked ? withBlockedTime(propose(host), host) : propose(host);
  // perf's executable may carry capabilities that this process lacks.
  if (!wishes.perf && hasSystemCalls() && known.access?.via === "system call") {
    const proposal = completed({ ...known, hasOwnRecorder: true });
    const events = eventRequests(proposal.plan, known);
    if (events) return { ...proposal, host: { ...known, hasOwnRecorder: true }, events };
  }
  const host = withPerf({ ...known, hasOwnRecorder: false });
  return { ...completed(host), host, events: undefined };
}

/** `given` holds the user's own options. */
export function prepareFor(program: ProgramSurvey, given: Plan, wishes: Wishes = {}): Prepared {
  return prepare((host) => planRecording(host, program, given), wishes);
}
