import type { Op } from "../arch/arch.ts";
import { remember } from "../util/memo.ts";
import type { CallGraph, Reach } from "./call-graph.ts";
import { FrameState } from "./frame-state.ts";
import type { Routine } from "./routine.ts";

export class CallSite {
  private known: Reach | undefined = undefined;

  constructor(
    readonly routine: Routine,
    readonly op: Op,
    private readonly graph: CallGraph,
  ) {}

  /** Resolving a call decodes its callees, so it waits until it is needed. */
  get callees(): Reach {
    this.known ??= this.graph.callees(this.routine.code, this.op);
    return this.known;
  }
}

/** Each routine's calls, by what the frame pointer holds when it makes them. */
export class CallSites {
  private readonly framedIn = new Map<Routine, CallSite[]>();
  private readonly framelessIn = new Map<Routine, CallSite[]>();

  constructor(private readonly graph: CallGraph) {}

  framed(routine: Routine): CallSite[] {
    return remember(this.framedIn, routine, () => this.where(routine, (state) => state === FrameState.Framed));
  }

  /** Calls at which the frame pointer may still be what the routine was given. */
  frameless(routine: Routine): CallSite[] {
    return remember(this.framelessIn, routine, () =>
      this.where(routine, (state) => state === FrameState.Untouched || state === FrameState.Mixed),
    );
  }

  private where(routine: Routine, wanted: (state: FrameState) => boolean): CallSite[] {
    const calls = routine.calls().filter((op) => wanted(routine.stateAt(op.end - 1)));
    return calls.map((op) => new CallSite(routine, op, this.graph));
  }
}
