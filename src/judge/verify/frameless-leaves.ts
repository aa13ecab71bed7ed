/**
 * Finds the prologues and epilogues of JIT functions whose instructions are not at hand. A walk from one skips the
 * function's caller, so such an address always seems to be called by its callers' callers, as the rest of it does not.
 */
import type { Site } from "../../binary/code/sites.ts";
import { Role } from "../../binary/frames.ts";
import { remember } from "../../util/memo.ts";

/** The distinct steps of one process's walks, out of its named functions. */
export class FramelessLeaves {
  /** By function, and by sampled address: the call sites that the walk found next. */
  private readonly aboveFunction = new Map<string, Set<Site>>();
  private readonly aboveLeaf = new Map<Site, Site[]>();
  /** By call site: the functions that were found below it while making a call, and so surely had their frames. */
  private readonly callees = new Map<Site, Set<string>>();
  private readonly callers = new Map<string, Set<string | undefined>>();
  private readonly isSeenDirectly = new Map<string, boolean>();

  add(lower: Site, name: string, upper: Site): void {
    remember(this.aboveFunction, name, () => new Set()).add(upper);
    remember(this.callers, name, () => new Set()).add(upper.jit?.symbol);
    if (lower.role === Role.Return) remember(this.callees, upper, () => new Set()).add(name);
    else remember(this.aboveLeaf, lower, () => []).push(upper);
  }

  has(leaf: Site): boolean {
    const name = leaf.jit?.symbol;
    const above = this.aboveLeaf.get(leaf);
    if (name === undefined || !above?.every((site) => this.couldSkip(site, name))) return false;
    return remember(this.isSeenDirectly, name, () =>
      [...(this.aboveFunction.get(name) ?? [])].some((site) => !this.couldSkip(site, name)),
    );
  }

  /** Whether a call site is known to call one of a function's callers, and is not known to call the function. */
  private couldSkip(site: Site, name: string): boolean {
    const callees = this.callees.get(site);
    // One call site of an interpreter serves every function.
    if (!callees || (callees.has(name) && site.jit?.name?.kind !== "interpreter")) return false;
    return [...(this.callers.get(name) ?? [])].some(
      (caller) => caller !== undefined && caller !== name && callees.has(caller),
    );
  }
}
