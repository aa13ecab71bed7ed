/** Asks why a system call failed: plans the probes, records, and explains each call that meets the condition. */
import type { LocateOptions } from "../../../binary/locate/locator.ts";
import { InputError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { openTracefs } from "../../machine/tracefs.ts";
import { isError } from "../kernel/errno.ts";
import { openLiveKernel } from "../kernel/live-kernel.ts";
import { type Run, type Session, withSession } from "../why/session.ts";
import { testOf } from "../why/values.ts";
import { type SystemCall, SystemCallTracker } from "./calls.ts";
import { type ErrorPath, PathFinder } from "./error-path.ts";
import { Failures } from "./failures.ts";
import { invocationTree, type KernelHit } from "./invocations.ts";
import { type KernelFunction, Routines } from "./kernel-function.ts";
import { type KernelLines, openKernelLines } from "./kernel-lines.ts";
import { type ProbePlan, planProbes } from "./plan.ts";
import { exitEventOf, FIXED_PROBES, type Probe, perfOptions, planWithout, probesOf, setProbes } from "./probes.ts";
import { findSyscall, type Syscall } from "./signature.ts";
import { type UserStack, userStacks } from "./user-stacks.ts";

export interface Question extends LocateOptions {
  name: string;
  /** Without it: the calls that return an error, and those that seccomp stops. */
  when?: string;
  maxProbes: number;
  /** Kernel functions whose callees get probes first. */
  follow: string[];
}

export interface Inquiry {
  question: Question;
  syscall: Syscall;
  failures: Failures;
  handler: KernelFunction;
  plan: ProbePlan;
  probes: Probe[];
  lines: KernelLines;
  meetsCondition(call: SystemCall): boolean | undefined;
}

export interface ExplainedCall extends Omit<SystemCall, "hits"> {
  /** Absent unless it was seen to begin, and returned an error. Calls that went the same way share one. */
  explanation?: ErrorPath;
  stack?: UserStack;
}

export interface Answer {
  /** In the order that they began. */
  matching: ExplainedCall[];
  total: number;
  /** Calls for which a value that the condition needs was not seen. */
  undecided: number;
}

/** Before Linux 5.16, stacks show these in place of the return addresses of probed functions. */
const TRAMPOLINES = ["kretprobe_trampoline", "__kretprobe_trampoline"];

async function syscallNamed(name: string): Promise<Syscall> {
  const tracefs = await openTracefs();
  try {
    return findSyscall(tracefs, name);
  } finally {
    tracefs.close();
  }
}

function routinesNamed(routines: Routines, name: string): KernelFunction[] {
  const found = routines.named(name);
  if (found.length === 0) throw new InputError(`the running kernel has no function ${name}, or has only inlined it`);
  return found;
}

/** Chooses the probes, and sets none. The kernel's code can be read for as long as `use` runs. */
export async function withInquiry(
  question: Question,
  run: Run,
  use: (inquiry: Inquiry) => Promise<void>,
): Promise<void> {
  if (process.arch !== "x64") throw new InputError("--syscall reads the kernel's code, and can do so only for x86-64");
  const syscall = await syscallNamed(question.name);
  const test = testOf(question.when ?? "ret < 0", syscall);
  const meetsCondition = (call: SystemCall): boolean | undefined =>
    question.when === undefined ? call.start === "seccomp" || test(call) === true : test(call);
  const kernel = openLiveKernel(run.warn);
  const lines = openKernelLines(kernel.symbols, question, run.warn);
  try {
    const failures = new Failures(new Routines(kernel));
    const { routines } = failures;
    const [handler] = routinesNamed(routines, `__x64_sys_${syscall.kernelName}`);
    const roots = [handler, ...question.follow.flatMap((name) => routinesNamed(routines, name))];
    const plan = planProbes(failures, roots, question.maxProbes - FIXED_PROBES);
    const probes = probesOf(routines, syscall, handler, plan);
    await use({ question, syscall, failures, handler, plan, probes, lines, meetsCondition });
  } finally {
    lines.close();
    kernel.close();
  }
}

function keyOf(hit: KernelHit): string {
  if (hit.kind === "failed") return `${hit.stack} ${hit.routine.start}>${hit.jumpedTo}=${hit.bits}`;
  return hit.kind === "called"
    ? `${hit.stack} ${hit.site.step.start}>${hit.target}`
    : `${hit.site.step.end}=${hit.bits}`;
}

async function answerOf(inquiry: Inquiry, session: Session, run: Run): Promise<Answer> {
  const { syscall, failures, handler, probes } = inquiry;
  const { group } = session;
  const accepted = await setProbes(session, probes);
  await session.record(perfOptions(group.name, syscall, accepted));
  const events = [...new Set(accepted.map(({ event }) => event))];
  const layouts = new Map(events.map((event) => [`${group.name}:${event}`, group.fieldOffsets(event)]));
  // The silence of a probe that the kernel skipped at times proves nothing.
  const missed = group.missedHits();
  const reliable = new Set(accepted.filter((_, at) => !missed[at]));
  const unreliable = probes.filter((probe) => !reliable.has(probe));
  const plan = planWithout(inquiry.plan, unreliable);
  const finder = new PathFinder(failures, plan);
  const explanations = new Map<string, ErrorPath>();
  const explain = (result: bigint, hits: KernelHit[]): ErrorPath =>
    remember(explanations, `${result};${hits.map(keyOf).join(";")}`, () =>
      finder.pathOf(invocationTree(failures.routines, plan, handler, hits), Number(result)),
    );
  const answer: Answer = { matching: [], total: 0, undecided: 0 };
  const trampolines = TRAMPOLINES.flatMap((name) => failures.routines.named(name)).map(({ start }) => start);
  const tracker = new SystemCallTracker(syscall, probes, layouts, trampolines, (whole) => {
    const holds = inquiry.meetsCondition(whole);
    answer.total++;
    if (holds === undefined) answer.undecided++;
    if (!holds) return;
    const { hits, ...call } = whole;
    const { result = 0n, start } = call;
    answer.matching.push({
      ...call,
      explanation: start === "seen" && isError(result) ? explain(result, hits) : undefined,
    });
  });
  await session.read((sample, eventName) => tracker.add(sample, eventName));
  tracker.finish();
  const failing = answer.matching.filter(({ result = 0n }) => result < 0n);
  const wanted = new Set(failing.map(({ exitKey }) => exitKey));
  const stacks = await userStacks(session.path, exitEventOf(syscall), wanted, inquiry.question, run.warn);
  for (const call of failing) call.stack = stacks.get(call.exitKey);
  answer.matching.sort((a, b) => a.number - b.number);
  return answer;
}

export function answerInquiry(inquiry: Inquiry, run: Run, show: (answer: Answer) => Promise<void>): Promise<void> {
  return withSession("kprobe", run, async (session) => {
    session.announceKernelProbes(inquiry.probes.length);
    await show(await answerOf(inquiry, session, run));
  });
}
