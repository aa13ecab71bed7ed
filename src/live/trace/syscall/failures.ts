/** Which functions can return an error, going by their code. */
import { remember } from "../../../util/memo.ts";
import type { KernelFunction, Routines } from "./kernel-function.ts";
import { type CallSite, type ResultFlow, resultFlowOf } from "./result-flow.ts";

/** `Slight`: it returns a signed number that it loads or computes, which need not be an error code at all. */
export const Chance = { None: 0, Slight: 1, Real: 2 } as const;

export class Failures {
  private readonly flows = new Map<KernelFunction, ResultFlow>();
  private readonly chances = new Map<KernelFunction, number>();

  constructor(readonly routines: Routines) {}

  flowOf(routine: KernelFunction): ResultFlow {
    return remember(this.flows, routine, resultFlowOf);
  }

  calleeOf({ step }: CallSite): KernelFunction | undefined {
    return this.routines.startingAt(step.target);
  }

  chanceOf(routine: KernelFunction): number {
    if (routine.result === "none" || routine.result === "boolean") return Chance.None;
    // A BPF security program takes the place of this empty function.
    if (routine.name.startsWith("bpf_lsm_")) return routine.isHooked ? Chance.Real : Chance.None;
    return remember(this.chances, routine, () => {
      // What it answers to itself, should it recur.
      this.chances.set(routine, Chance.None);
      const { errors, isLoaded, sites } = this.flowOf(routine);
      const { steps } = routine.body();
      if (errors.some(({ index }) => steps[index].action === "move")) return Chance.Real;
      let chance: number = errors.length > 0 || (isLoaded && routine.result === "signed") ? Chance.Slight : Chance.None;
      for (const site of sites) {
        if (site.isReturned && chance < Chance.Real) chance = Math.max(chance, this.chanceAt(site));
      }
      return routine.result === "pointer" && chance === Chance.Slight ? Chance.None : chance;
    });
  }

  /** An error from this call may become its caller's, or decide it. */
  matters(site: CallSite): boolean {
    return this.chanceAt(site) >= (site.isReturned ? Chance.Slight : Chance.Real);
  }

  /** Whether this very error can come from a call. */
  canReturn(site: CallSite, ret: number, seen = new Set<KernelFunction>()): boolean {
    const callee = this.calleeOf(site);
    if (!this.matters(site) || !callee || seen.has(callee)) return !callee && this.matters(site);
    seen.add(callee);
    const { errors, isLoaded, sites } = this.flowOf(callee);
    return (
      errors.some((error) => error.ret === ret) ||
      (isLoaded && callee.result === "signed") ||
      sites.some((inner) => inner.isReturned && this.canReturn(inner, ret, seen))
    );
  }

  private chanceAt(site: CallSite): number {
    const callee = this.calleeOf(site);
    if (callee) return this.chanceOf(callee);
    return site.step.target === undefined ? Chance.Real : Chance.None;
  }
}
