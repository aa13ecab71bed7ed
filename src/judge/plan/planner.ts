/** Turns a change to a recording's plan into a command that this user can paste. */
import { accessSync, constants, existsSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Capture } from "../../import/capture/capture.ts";
import { unlessFileProblem } from "../../util/files.ts";
import { lazy } from "../../util/memo.ts";
import { type Allowance, ASSUMED_LIMITS, asRoot, ownAllowance, ringBytes } from "./allowance.ts";
import { isKernelOnly, isTracepoint, isUserOnly, type PlannedEvent, parseEvents } from "./events.ts";
import type { Plan, Stacks } from "./plan.ts";
import { recordedPlan } from "./recorded.ts";
import { withRoomForSamples } from "./throughput.ts";

export class Planner {
  constructor(
    private readonly capture: Pick<Capture, "info" | "modules">,
    /** The input, as the user named it. */
    private readonly file: string,
    /** The kernel has a fair share of the samples, so a recording without it would be a worse one. */
    private readonly needsKernel: boolean,
    /** Adds what the recording shows was in effect, and its command line does not. */
    private readonly withUnstated: (plan: Plan) => Plan = (plan) => plan,
  ) {}

  /** How the recording was made. Without its command line, the program is a placeholder. */
  readonly recorded = lazy((): Plan => recordedPlan(this.capture, this.allowance().pageSize));

  /** What the user who reads this report may ask of perf. On another machine, only the recording tells. */
  readonly allowance = lazy((): Allowance => {
    if (this.isHere) return ownAllowance();
    const { events } = this;
    const kernel = !events.length || !events.every(isUserOnly);
    return { ...ASSUMED_LIMITS, kernel, systemWide: kernel };
  });

  /** Text names no host, and is taken to come from this one. */
  get isHere(): boolean {
    return (this.capture.info.hostname ?? hostname()) === hostname();
  }

  /** The events as the recording names them, which shows what perf chose or fell back to. */
  get events(): PlannedEvent[] {
    return this.capture.info.events.flatMap(({ name }) => parseEvents(name)).filter(({ name }) => name !== "dummy");
  }

  /** For a change to the events, where the command line leaves them to perf. */
  withNamedEvents(plan: Plan): Plan {
    return plan.events.length > 0 || plan.fields.subcommand.length > 1 ? plan : plan.withEvents(this.events);
  }

  /** The limits that a plan will run under. */
  limitsFor(plan: Plan): Allowance {
    return this.needsRoot(plan) ? asRoot(this.allowance()) : this.allowance();
  }

  /** The plan as it should be run: within the user's privilege, losing no samples, and to a new file. */
  runnable(changed: Plan): Plan {
    const limits = this.limitsFor(changed);
    const [before, after] = [this.recorded(), changed].map(({ fields }) => dumpSizeOf(fields.stacks));
    const mappable = ringBytes(limits, Infinity);
    const isTooLarge = this.isHere && limits.lockableBytes !== undefined && (changed.fields.ringBytes ?? 0) > mappable;
    let plan = this.withUnstated(isTooLarge ? changed.with({ ringBytes: mappable }) : changed);
    if (after > before || isTooLarge) plan = withRoomForSamples(plan, limits);
    // Newer kernels refuse a chain with a kernel part to such a user, even for an event that leaves the kernel out.
    if (!limits.kernel && plan.fields.stacks && this.knowsUserCallchains) plan = plan.with({ chains: "user" });
    // perf refuses a list of processes if one has ended.
    const living = this.isHere ? plan.fields.pids.filter((pid) => existsSync(`/proc/${pid}`)) : [];
    if (living.length > 0) plan = plan.with({ pids: living });
    return plan.with({ asRoot: this.needsRoot(plan), output: this.freeName(plan.fields.output) });
  }

  private needsRoot(plan: Plan): boolean {
    const { kernel, systemWide } = this.allowance();
    // Under sudo this process has more privilege than the shell that the cure is pasted into.
    const isBorrowed = this.isHere && process.env.SUDO_UID !== undefined && process.env.SUDO_UID !== "0";
    const wantsKernel = this.needsKernel || plan.events.some((event) => isTracepoint(event) || isKernelOnly(event));
    if (plan.fields.asRoot || (isBorrowed && !this.events.every(isUserOnly))) return true;
    return (wantsKernel && !kernel) || (plan.isSystemWide && !systemWide);
  }

  /** perf has had the option since 5.3. */
  private get knowsUserCallchains(): boolean {
    return !/^([0-4]\.|5\.[0-2](\D|$))/.test(this.capture.info.perfVersion ?? "");
  }

  /** `perf.data` gives `perf-2.data`, and that gives `perf-3.data`. */
  private freeName(recorded = "perf.data"): string {
    const isWritable = unlessFileProblem(() => accessSync(dirname(recorded), constants.W_OK) ?? true);
    const folder = isWritable && !recorded.startsWith("/dev/") ? dirname(recorded) : ".";
    const [, stem, number = "1", ending = ""] = /^(.*?)(?:-(\d))?(\.data)?$/s.exec(basename(recorded)) as string[];
    for (let next = Number(number) + 1; ; next++) {
      const name = join(folder, `${stem}-${next}${ending}`);
      if (!existsSync(name) && resolve(name) !== resolve(this.file)) return name;
    }
  }
}

function dumpSizeOf(stacks: Stacks | undefined): number {
  return stacks?.mode === "dwarf" ? stacks.dumpSize : 0;
}
