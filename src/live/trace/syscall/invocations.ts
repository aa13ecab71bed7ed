/** Puts the probe hits of one system call together into a tree of the functions that it ran. */
import type { Address } from "../../../util/address.ts";
import type { KernelFunction, Routines } from "./kernel-function.ts";
import type { ProbePlan } from "./plan.ts";
import type { SiteProbe } from "./site-probes.ts";

/** `stack` holds the return addresses below the system call's own function, outermost first. */
export type KernelHit =
  | { kind: "failed"; routine: KernelFunction; bits: bigint; stack: Address[]; jumpedTo?: Address }
  | { kind: "called"; site: SiteProbe; target: Address; stack: Address[] }
  | { kind: "came back"; site: SiteProbe; bits: bigint };

export interface Invocation {
  /** Absent for a call through a pointer that was not probed, and whose callee left no other trace. */
  routine: KernelFunction | undefined;
  /** The step of the caller that made the call. Absent where the caller ended by jumping here. */
  call?: number;
  /** The result register, if a probe saw an error there. */
  bits?: bigint;
  /** Only those in which a probe was hit, in order. A tail call comes last. */
  children: Invocation[];
}

/** One stack frame, which functions hand on to each other by tail calls. */
interface Frame {
  returnAddress: Address;
  /** The functions known to have run in it, in order, and those seen to return from it, innermost first. */
  ran: KernelFunction[];
  returned: (KernelFunction | undefined)[];
  bits?: bigint;
  children: Frame[];
}

export function invocationTree(
  routines: Routines,
  plan: ProbePlan,
  root: KernelFunction,
  hits: KernelHit[],
): Invocation {
  const builder = new TreeBuilder(routines, plan, { returnAddress: 0, ran: [root], returned: [], children: [] });
  for (const hit of hits) builder.add(hit);
  return builder.finish();
}

class TreeBuilder {
  /** From the root to the frame of the last hit. */
  private readonly open: Frame[];

  constructor(
    private readonly routines: Routines,
    private readonly plan: ProbePlan,
    private readonly root: Frame,
  ) {
    this.open = [root];
  }

  add(hit: KernelHit): void {
    if (hit.kind === "came back") {
      const frame = this.open.findLast(({ returnAddress }) => returnAddress === hit.site.step.end);
      if (frame) frame.bits ??= hit.bits;
      return;
    }
    const stack = hit.stack.flatMap((address) => this.endOfOwnCall(address) ?? []);
    if (stack.length < hit.stack.length) return;
    if (hit.kind === "called") {
      const { step } = hit.site;
      this.frameFor(stack);
      note(this.push(step.end), this.routines.startingAt(step.target ?? hit.target));
      return;
    }
    const frame = this.frameFor(stack, (last) => this.isHandedOn(last, hit.routine));
    const successor = this.routines.startingAt(hit.jumpedTo);
    if (hit.jumpedTo !== undefined && !frame.returned.includes(successor)) frame.returned.push(successor);
    frame.returned.push(hit.routine);
    frame.bits = hit.bits;
  }

  finish(): Invocation {
    return this.invocationOf(this.root);
  }

  /** The frame that a stack leads to. One that has returned is not used again, unless `goesOn` says so. */
  private frameFor(stack: Address[], goesOn?: (last: Frame) => boolean): Frame {
    const { open } = this;
    let depth = 0;
    for (; depth < stack.length && open[depth + 1]?.returnAddress === stack[depth]; depth++) {
      const frame = open[depth + 1];
      if (frame.bits !== undefined && !(depth === stack.length - 1 && goesOn?.(frame))) break;
    }
    open.length = depth + 1;
    for (const returnAddress of stack.slice(depth)) this.push(returnAddress);
    return open[stack.length];
  }

  private push(returnAddress: Address): Frame {
    const parent = this.open.at(-1) as Frame;
    const call = this.callAt(returnAddress);
    const frame: Frame = { returnAddress, ran: [], returned: [], children: [] };
    note(parent, call?.caller);
    note(frame, this.routines.startingAt(call?.caller.body().steps[call.index].target));
    parent.children.push(frame);
    this.open.push(frame);
    return frame;
  }

  /** A function that jumped to the one which just returned, returns with it. A loop's next call would be another frame. */
  private isHandedOn({ returned }: Frame, routine: KernelFunction): boolean {
    const { steps, successors } = routine.body();
    const makesTailCalls = steps.some(({ action }, index) => action === "jump" && successors[index].length === 0);
    return returned.length > 0 && !returned.includes(routine) && makesTailCalls;
  }

  /** Undefined for an interrupt or a page fault, which only borrows the thread. */
  private endOfOwnCall(returnAddress: Address): Address | undefined {
    const call = this.callAt(returnAddress);
    return call && !call.caller.name.startsWith("asm_") ? call.caller.body().steps[call.index].end : undefined;
  }

  private callAt(returnAddress: Address): { caller: KernelFunction; index: number } | undefined {
    const caller = this.routines.holding(returnAddress - 1);
    const index = caller?.callBefore(returnAddress);
    return caller && index !== undefined ? { caller, index } : undefined;
  }

  private invocationOf(frame: Frame): Invocation {
    // A call that succeeded leaves no mark, so the next from the same place finds in its frame what ran in that one.
    const isLeftOver = (routine: KernelFunction): boolean =>
      frame.returned.length > 0 && this.plan.returns.has(routine) && !frame.returned.includes(routine);
    const members: Frame["returned"] = frame.ran.filter((routine, at) => at === 0 || !isLeftOver(routine));
    let before = members.length;
    for (const routine of frame.returned) {
      if (members.includes(routine)) before = members.indexOf(routine);
      else members.splice(before, 0, routine);
    }
    // A probe on the way to a call does not prove that the call was made.
    const eventful = frame.children.filter(({ bits, children }) => bits !== undefined || children.length > 0);
    const calls = eventful.map((child) => ({ ...this.callAt(child.returnAddress), child }));
    let invocation: Invocation | undefined;
    for (const routine of members.reverse()) {
      const own = calls.filter(({ caller }) => caller === routine);
      const children = own.map(({ child, index }) => ({ ...this.invocationOf(child), call: index }));
      invocation = { routine, bits: frame.bits, children: invocation ? [...children, invocation] : children };
    }
    return invocation ?? { routine: undefined, bits: frame.bits, children: [] };
  }
}

function note(frame: Frame, routine: KernelFunction | undefined): void {
  if (routine && !frame.ran.includes(routine)) frame.ran.push(routine);
}
