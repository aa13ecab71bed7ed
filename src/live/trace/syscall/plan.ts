/** Chooses the probes for a system call: on the functions through which its errors can come back, nearest first. */
import type { Effect } from "../../../binary/arch/effect.ts";
import { Chance, type Failures } from "./failures.ts";
import type { KernelFunction } from "./kernel-function.ts";
import { remotenessOfCandidates } from "./likelihood.ts";
import { PointerTargets } from "./pointer-targets.ts";
import type { CallSite } from "./result-flow.ts";
import { probesAround, type SiteProbe, siteProbeOf } from "./site-probes.ts";

export interface ProbePlan {
  /** Each gets a return probe. */
  returns: Set<KernelFunction>;
  sites: Map<Effect, SiteProbe>;
  /** The limit left out functions that would otherwise have been probed. */
  isCut: boolean;
}

/** How far each kind of call takes the search from the system call. */
const Distance = { Returned: 1, Tested: 3, Limit: 13 } as const;
/** Bounds the reading of code, which finds many functions that need no probe. */
const READ_PER_PROBE = 4;

/** If this call had returned an error, a probe would have seen it. */
export function isWatched({ returns, sites }: ProbePlan, step: Effect, callee: KernelFunction | undefined): boolean {
  const site = sites.get(step);
  if (site) return site.isResultProbed || returns.has(site.routine);
  return callee !== undefined && returns.has(callee);
}

/** A function to look into, or the name of one that a pointer may lead to. */
interface Lead {
  to: KernelFunction | string;
  /** The way here has passed a call whose result is not returned. A second such call is too far afield. */
  isAside: boolean;
}

class Planner {
  readonly plan: ProbePlan = { returns: new Set(), sites: new Map(), isCut: false };
  private readonly leads: Lead[][] = [];
  private readonly opened = new Map<KernelFunction | string, boolean>();
  private readonly targets: PointerTargets;
  private readonly remoteness = remotenessOfCandidates();
  private probes = 0;

  constructor(
    private readonly failures: Failures,
    private readonly limit: number,
  ) {
    this.targets = new PointerTargets(failures.routines);
  }

  search(roots: KernelFunction[]): void {
    for (const root of roots) this.add(0, { to: root, isAside: false });
    for (let distance = 0; distance <= Distance.Limit; distance++) {
      for (const lead of this.leads[distance] ?? []) {
        if (this.opened.get(lead.to) === false || this.opened.get(lead.to) === lead.isAside) continue;
        if (this.probes >= this.limit || this.opened.size > READ_PER_PROBE * this.limit) {
          this.plan.isCut = true;
          return;
        }
        this.opened.set(lead.to, lead.isAside);
        const routines = typeof lead.to === "string" ? this.pointedTo(lead.to) : [lead.to];
        for (const routine of routines) this.open(routine, distance, lead.isAside);
      }
    }
  }

  private pointedTo(name: string): KernelFunction[] {
    return this.failures.routines
      .named(name)
      .filter((one) => !one.isSealed && this.failures.chanceOf(one) > Chance.None);
  }

  private add(distance: number, lead: Lead): void {
    this.leads[distance] ??= [];
    this.leads[distance].push(lead);
  }

  private open(routine: KernelFunction, distance: number, cameAside: boolean): void {
    for (const site of this.failures.flowOf(routine).sites) {
      // A yes-or-no function such as `capable` turns the error that explains its answer into that answer.
      const isOnTheWay = site.isReturned || routine.result === "boolean";
      if (cameAside && !isOnTheWay) continue;
      const further = distance + (isOnTheWay ? Distance.Returned : Distance.Tested);
      const isAside = cameAside || !isOnTheWay;
      const callee = this.failures.calleeOf(site);
      const matters = this.failures.matters(site);
      if (matters && callee?.hasTracingHook) this.probeReturn(callee);
      else if (matters) this.probeSite(routine, site);
      if (callee && (matters || callee.result === "boolean")) this.add(further, { to: callee, isAside });
      else if (matters) this.addCandidates(routine, site.step, further, isAside);
    }
  }

  private addCandidates(routine: KernelFunction, step: Effect, distance: number, isAside: boolean): void {
    const names = this.targets.shapesAt(routine, step).flatMap((shape) => this.targets.namesOf(shape));
    for (const name of names) this.add(distance + this.remoteness(names.length, name), { to: name, isAside });
  }

  private probeReturn(routine: KernelFunction): void {
    if (!this.plan.returns.has(routine) && this.spend(1)) this.plan.returns.add(routine);
  }

  private probeSite(routine: KernelFunction, site: CallSite): void {
    const probe = this.plan.sites.has(site.step) ? undefined : siteProbeOf(routine, site);
    if (!probe) return;
    // What comes back after a jump is the function's own result.
    if (!probe.isResultProbed) this.probeReturn(routine);
    if (this.spend(probesAround(probe))) this.plan.sites.set(site.step, probe);
  }

  private spend(probes: number): boolean {
    const fits = this.probes + probes <= this.limit;
    if (fits) this.probes += probes;
    else this.plan.isCut = true;
    return fits;
  }
}

/** `roots` are the system call's own function, and any that the user wants followed. */
export function planProbes(failures: Failures, roots: KernelFunction[], limit: number): ProbePlan {
  const planner = new Planner(failures, limit);
  planner.search(roots);
  return planner.plan;
}
