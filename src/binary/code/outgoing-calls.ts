import { remember } from "../../util/memo.ts";
import type { Op } from "../arch/arch.ts";
import type { CallGraph, Reach } from "./call-graph.ts";
import { FrameState } from "./frame-state.ts";
import type { Routine } from "./routine.ts";

export class OutgoingCall {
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
export class OutgoingCalls {
  private readonly framedIn = new Map<Routine, OutgoingCall[]>();
  private readonly framelessIn = new Map<Routine, OutgoingCall[]>();

  constructor(readonly graph: CallGraph) {}

  framed(routine: Routine): OutgoingCall[] {
    return remember(this.framedIn, routine, () => this.where(routine, (state) => state === FrameState.Framed));
  }

  /** Calls at which the frame pointer may still be what the routine was given. */
  frameless(routine: Routine): OutgoingCall[] {
    return remember(this.framelessIn, routine, () =>
      this.where(routine, (state) => state === FrameState.Untouched || state === FrameState.Mixed),
    );
  }

  private where(routine: Routine, wanted: (state: FrameState) => boolean): OutgoingCall[] {
    const calls = routine.calls().filter((op) => wanted(routine.stateAt(op.end - 1)));
    return calls.map((op) => new OutgoingCall(routine, op, this.graph));
  }
}
