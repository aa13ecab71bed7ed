/** Sorts a function's calls by whether they meet a condition. */
import type { Target } from "../probe/target.ts";
import { type Call, CallTracker } from "./calls.ts";
import { ProbeEvents } from "./events.ts";
import { UsualMoves } from "./forks.ts";
import { requireRunning } from "./running.ts";
import { type Run, withSession } from "./session.ts";
import { testOf } from "./values.ts";
import type { Watch } from "./watch.ts";

export interface Findings {
  /** In the order that they began. */
  matching: Call[];
  /** The calls that did not meet the condition, and the steps that they took. */
  others: number;
  usual: UsualMoves;
  /** Calls for which a value that the condition needs was not seen. */
  undecided: number;
}

/** With no condition, every call matches. */
export function inquire(
  target: Target,
  watch: Watch,
  when: string | undefined,
  run: Run,
  show: (findings: Findings) => Promise<void>,
): Promise<void> {
  const readable = watch.points.flatMap((point) => point.parameters);
  const meetsCondition = testOf(when ?? "true", watch, new Map(readable.map(({ name, type }) => [name, type])));
  const findings: Findings = { matching: [], others: 0, usual: new UsualMoves(), undecided: 0 };
  const tracker = new CallTracker((call) => {
    const holds = meetsCondition(call);
    if (holds === undefined) findings.undecided++;
    else if (holds) findings.matching.push(call);
    else {
      findings.others++;
      findings.usual.add(call);
    }
  });
  if (target.isKernel) requireRunning(target, run.warn);
  return withSession(target.isKernel ? "kprobe" : "uprobe", run, async (session) => {
    if (target.isKernel) session.announceKernelProbes(watch.points.length);
    const events = await ProbeEvents.define(session, target, watch, run);
    await session.record(events.names().flatMap((event) => ["-e", event]));
    if (target.isKernel && session.group.missedHits().some((count) => count > 0))
      run.warn(`the kernel skipped some probe hits, so calls to ${watch.name} may lack lines or results`);
    await session.read((sample, eventName) => tracker.add(events.decode(sample, eventName)));
    tracker.finish();
    findings.matching.sort((a, b) => a.number - b.number);
    await show(findings);
  });
}
