/** Tells the error that a system call returned from those that were seen on the way and swallowed. */
import type { Address } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { isError } from "../kernel/errno.ts";
import { Chance, type Failures } from "./failures.ts";
import type { Invocation } from "./invocations.ts";
import type { KernelFunction } from "./kernel-function.ts";
import { isWatched, type ProbePlan } from "./plan.ts";
import type { Value } from "./registers.ts";
import { pointsOfNoReturn, type Replay, replay } from "./replay.ts";

export interface PathStep {
  routine: KernelFunction | undefined;
  ret: number;
  /**
   * The call through which it got what the step before returned. For the first step: the tests that can have decided,
   * with undefined for any other way to the same result.
   */
  places(): (Address | undefined)[];
  /** Its code allows that it got its result from the step before, but also that it got it elsewhere. */
  isUncertain: boolean;
}

export interface ErrorPath {
  /** The functions that returned the error, innermost first. */
  path: PathStep[];
  /** The results, innermost first, that left the first of those no choice: another error, or a `false`. */
  because: PathStep[];
  /** What that function calls with no probe, and could have got the error from. Undefined is a call through a pointer. */
  unprobed: (KernelFunction | undefined)[];
}

interface ResultSource {
  child: Invocation;
  bits: bigint;
  isUncertain: boolean;
}

const low = (bits: bigint): number => Number(BigInt.asIntN(32, bits));
const isKnown = (value: Value): value is { bits: bigint; traced: boolean } => typeof value === "object";

function resultOf({ routine }: Invocation, bits: bigint): number {
  return routine?.result === "boolean" ? Number(bits & 1n) : low(bits);
}

/** An `int` comes back in the low half of the register, and a `long` or a pointer in all of it. */
function canBe(value: Value, ret: number): boolean {
  return isKnown(value) ? low(value.bits) === ret : value !== "success";
}

export class PathFinder {
  private readonly results = new Map<Invocation, bigint | undefined>();

  constructor(
    private readonly failures: Failures,
    private readonly plan: ProbePlan,
  ) {}

  pathOf(root: Invocation, ret: number): ErrorPath {
    const { steps, origin } = this.follow(root, ret);
    const decider = this.deciderOf(origin, ret);
    if (!decider) return { path: steps, because: [], unprobed: this.unprobedIn(origin, ret) };
    steps[0].places = () => callsTo(origin, decider.child);
    return { path: steps, because: this.reasons(decider), unprobed: [] };
  }

  private follow(invocation: Invocation, ret: number): { steps: PathStep[]; origin: Invocation } {
    const { routine, children } = invocation;
    const decider = (): ResultSource | undefined => {
      const link = this.deciderOf(invocation, ret);
      return link && resultOf(link.child, link.bits) === ret ? link : undefined;
    };
    const link = this.sourceOf(invocation, ret) ?? decider();
    if (!link)
      return {
        steps: [{ routine, ret, places: lazy(() => this.testsIn(invocation, ret)), isUncertain: false }],
        origin: invocation,
      };
    const inner = this.follow(link.child, ret);
    const step = { routine, ret, places: () => callsTo(invocation, link.child), isUncertain: link.isUncertain };
    // `do_mkdirat(getname(path))` gives back the error that it was handed.
    const giver = children.findLast((earlier) => this.handsOver(invocation, earlier, link.child, ret));
    if (!giver) return { steps: [...inner.steps, step], origin: inner.origin };
    const first = this.follow(giver, ret);
    return { steps: [...first.steps, ...inner.steps, step], origin: first.origin };
  }

  /** The last call whose result can have become the function's. */
  private sourceOf(invocation: Invocation, ret: number): ResultSource | undefined {
    for (const child of invocation.children.toReversed()) {
      const guess = this.mayHaveFailed(invocation, child) ? BigInt.asUintN(64, BigInt(ret)) : undefined;
      if (child.call === undefined) return { child, bits: BigInt(ret), isUncertain: false };
      const bits = this.bitsOf(invocation, child) ?? guess;
      if (bits === undefined || low(bits) !== ret) continue;
      const seen = this.replayAsSeen(invocation, { child, bits }).results.filter((value) => canBe(value, ret));
      // No way through the code fits what was seen, so the replay has missed one.
      const ways = seen.length ? seen : [...this.replayAlone(invocation, child, bits), undefined];
      const passes = ways.filter((value) => isKnown(value) && value.traced && canBe(value, ret));
      if (passes.length) return { child, bits, isUncertain: passes.length < ways.length };
    }
    return undefined;
  }

  /** The last call after whose result the function could only return `ret`, where another result could have saved it. */
  private deciderOf(invocation: Invocation, ret: number): ResultSource | undefined {
    const isFailure = (value: Value): boolean =>
      value === "earlier" || (isKnown(value) && resultOf(invocation, value.bits) === ret);
    for (const child of invocation.children.toReversed()) {
      const bits = child.call === undefined ? undefined : this.bitsOf(invocation, child);
      if (bits === undefined) continue;
      const ways = this.replayAlone(invocation, child, bits);
      if (ways.length === 0 || !ways.every(isFailure)) continue;
      if (!this.replayAlone(invocation, child, undefined).every(isFailure)) return { child, bits, isUncertain: false };
    }
    return undefined;
  }

  private reasons({ child, bits }: ResultSource): PathStep[] {
    const ret = resultOf(child, bits);
    const tail = child.children.find(({ call }) => call === undefined);
    const { steps, origin } = isError(ret)
      ? this.follow(child, ret)
      : {
          steps: [{ routine: child.routine, ret, places: (): (Address | undefined)[] => [], isUncertain: false }],
          origin: child,
        };
    const decider = tail && !isError(ret) ? { child: tail, bits, isUncertain: false } : this.deciderOf(origin, ret);
    if (decider) steps[0].places = () => callsTo(origin, decider.child);
    return [...(decider ? this.reasons(decider) : []), ...steps];
  }

  private handsOver(invocation: Invocation, giver: Invocation, taker: Invocation, ret: number): boolean {
    const { children, routine } = invocation;
    const bits = children.indexOf(giver) < children.indexOf(taker) ? this.bitsOf(invocation, giver) : undefined;
    if (!routine || bits === undefined || low(bits) !== ret) return false;
    const isTaker = (index: number): boolean =>
      taker.call === undefined ? routine.body().steps[index].action === "jump" : index === taker.call;
    const between = { ...invocation, children: children.slice(0, children.indexOf(taker)) };
    return [...this.replayAsSeen(between, { child: giver, bits }).handedTo].some(isTaker);
  }

  /** A call's result: as a probe saw it, or as the last result seen inside it settles it. */
  private bitsOf(caller: Invocation, invocation: Invocation): bigint | undefined {
    return (
      invocation.bits ??
      remember(this.results, invocation, () => {
        const last = invocation.children.at(-1);
        const bits = last && this.bitsOf(invocation, last);
        if (!last || bits === undefined || invocation.routine?.result === "none") return undefined;
        const [first, ...others] =
          last.call === undefined ? [{ bits, traced: true }] : this.replayAlone(invocation, last, bits);
        const isSettled = isKnown(first) && others.every((other) => isKnown(other) && other.bits === first.bits);
        return isSettled && !(isError(low(first.bits)) && this.isWatched(caller, invocation)) ? first.bits : undefined;
      })
    );
  }

  /** With no probe on its result, it ran code that can fail. */
  private mayHaveFailed(caller: Invocation, invocation: Invocation): boolean {
    const { routine } = invocation;
    return !this.isWatched(caller, invocation) && (!routine || this.failures.chanceOf(routine) > Chance.None);
  }

  private isWatched({ routine }: Invocation, { call, routine: callee }: Invocation): boolean {
    if (!routine || call === undefined) return callee !== undefined && this.plan.returns.has(callee);
    return isWatched(this.plan, routine.body().steps[call], callee);
  }

  /** With `bits` undefined, for any result. */
  private replayAlone({ routine }: Invocation, { call }: Invocation, bits: bigint | undefined): Value[] {
    if (!routine || call === undefined) return [];
    const result = bits === undefined ? undefined : { bits, traced: true };
    return replay(this.failures, routine, { index: call, result }).results;
  }

  /** From a call with its result, or else from the start. */
  private replayAsSeen(invocation: Invocation, from?: { child: Invocation; bits: bigint }): Replay {
    const { routine, children } = invocation;
    const index = from?.child.call;
    if (!routine || (from && index === undefined)) return { results: [], handedTo: new Set(), stretches: [] };
    const later = children.slice(from ? children.indexOf(from.child) + 1 : 0).flatMap((next) => {
      const known = this.bitsOf(invocation, next);
      const unknown = this.isWatched(invocation, next) ? "success" : undefined;
      const result: Value = known === undefined ? unknown : { bits: known, traced: false };
      return next.call === undefined ? [] : [{ index: next.call, result }];
    });
    const call = from && index !== undefined ? { index, result: { bits: from.bits, traced: true } } : undefined;
    return replay(this.failures, routine, call, {
      later,
      isWatched: (step, callee) => isWatched(this.plan, step, callee),
    });
  }

  /** The tests that can have made a function return an error of its own. */
  private testsIn(invocation: Invocation, ret: number): (Address | undefined)[] {
    const { routine } = invocation;
    if (!routine) return [];
    const { steps } = routine.body();
    const { errors, isLoaded } = this.failures.flowOf(routine);
    const mayCompute = isLoaded || errors.some((error) => error.ret === ret && steps[error.index].action !== "move");
    const run = this.replayAsSeen(invocation);
    const tests = pointsOfNoReturn(run, (value) => isKnown(value) && canBe(value, ret)).map((at) => steps[at].start);
    const hasOtherWays =
      run.results.some((value) => value === "earlier" || (value === undefined && mayCompute)) ||
      this.unprobedIn(invocation, ret).length > 0;
    return tests.length && hasOtherWays ? [...tests, undefined] : tests;
  }

  private unprobedIn({ routine }: Invocation, ret: number): (KernelFunction | undefined)[] {
    if (!routine) return [undefined];
    const { failures, plan } = this;
    const sites = failures.flowOf(routine).sites.filter((site) => {
      return site.isReturned && !isWatched(plan, site.step, failures.calleeOf(site)) && failures.canReturn(site, ret);
    });
    return [...new Set(sites.map((site) => failures.calleeOf(site)))];
  }
}

function callsTo({ routine }: Invocation, { call, routine: callee }: Invocation): Address[] {
  const steps = routine?.body().steps ?? [];
  const calls =
    call === undefined
      ? steps.filter((step) => step.action === "jump" && step.target === callee?.start)
      : [steps[call]];
  return calls.map(({ start }) => start);
}
