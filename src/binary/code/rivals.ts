/** What could fill a gap in a frame-pointer chain besides the paths of direct calls. */

import { lazy, remember } from "../../util/memo.ts";
import type { Reach } from "./call-graph.ts";
import { FrameState } from "./frame-state.ts";
import { possibleHandlers } from "./handlers.ts";
import type { OutgoingCall, OutgoingCalls } from "./outgoing-calls.ts";
import type { Routine } from "./routine.ts";
import { isAddressTaken, transfersInto } from "./uses.ts";

const MOST_ROUTINES = 500;

export class Rivals {
  private readonly pointerCallers = new Map<Reach, boolean>();
  private readonly framedCallers = new Map<Routine, Set<Routine> | undefined>();

  constructor(private readonly calls: OutgoingCalls) {}

  /** Whether `goal` can be running under the frame of one of `starts` by way of a pointer or a signal. */
  exist(starts: Routine[], goal: Routine): boolean {
    const isForeign = starts.some(({ code, isStub }) => !isStub && code !== goal.code);
    // A library that is not at hand may have put a function of its own in the way.
    if (starts.some(({ code }) => code !== goal.code) && this.calls.graph.lacksCode()) return true;
    const losesTrack = starts.some((start) => this.calls.framed(start).some((call) => this.meetsPointer(call)));
    if (losesTrack && (isForeign || this.pointerLeadsTo(goal))) return true;
    const { routines, open } = this.handlers();
    return open ? isForeign || this.pointerLeadsTo(goal) : routines.has(goal);
  }

  /** Whether a call goes through a pointer, or leads to a frameless function that makes such a call. */
  meetsPointer({ callees }: OutgoingCall): boolean {
    return callees.open || remember(this.pointerCallers, callees, () => this.spread([callees]).open);
  }

  /** All that these can lead to while the frame pointer stays as it is, or as much as shows that there is no telling. */
  private spread(first: Reach[]): Reach {
    const routines = new Set(first.flatMap((reach) => [...reach.routines]));
    let open = first.some((reach) => reach.open);
    for (const routine of routines) {
      if (routines.size > MOST_ROUTINES || open) return { routines, open: true };
      for (const { callees } of this.calls.frameless(routine)) {
        open ||= callees.open;
        for (const callee of callees.routines) routines.add(callee);
      }
    }
    return { routines, open };
  }

  /** The functions that a pointer can hold and under whose frames the goal can run. None if they cannot all be listed. */
  pointedToCallers(goal: Routine): Routine[] {
    return [...(this.framedCallersOf(goal) ?? [])].filter((caller) => this.pointerLeadsTo(caller));
  }

  /** Whether a pointer can hold the goal, or a function that gets there without touching the frame pointer. */
  private pointerLeadsTo(goal: Routine): boolean {
    return this.framedCallersOf(goal) === undefined;
  }

  /** The nearest functions with a frame on every way to the goal. Undefined if a way may begin with a pointer. */
  private framedCallersOf(goal: Routine): Set<Routine> | undefined {
    return remember(this.framedCallers, goal, () => {
      const [leading, framed] = [new Set([goal]), new Set<Routine>()];
      for (const routine of leading) {
        // A cold part is entered anywhere, so its callers cannot be looked up.
        if (leading.size > MOST_ROUTINES || routine.isColdPart || isAddressTaken(routine)) return undefined;
        for (const place of transfersInto(routine)) {
          const caller = routine.code.routineAt(place);
          if (!caller) return undefined;
          const state = caller.stateAt(place);
          if (state === FrameState.Framed) framed.add(caller);
          else if (state !== FrameState.Reused) leading.add(caller);
        }
        // Assembly can run off its end into the next function.
        const before = routine.code.routineAt(routine.start - 1);
        if (before && this.calls.graph.reach(before).routines.has(routine)) leading.add(before);
      }
      return framed;
    });
  }

  /** What can be running in a signal handler or a new fiber before any frame is made there. */
  private readonly handlers = lazy((): Reach => this.spread(possibleHandlers(this.calls.graph, MOST_ROUTINES)));
}
