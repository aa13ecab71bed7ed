/**
 * Addresses for frames that have only names, so that they can be judged like any others. Each is a place that the frame
 * could have been at, and none is ever shown.
 */
import type { Op } from "../../../arch/arch.ts";
import type { CallGraph } from "../../../code/call-graph.ts";
import { FrameState } from "../../../code/frame-state.ts";
import { GapPaths } from "../../../code/gap-paths.ts";
import { OutgoingCalls } from "../../../code/outgoing-calls.ts";
import type { Routine } from "../../../code/routine.ts";
import { lazy, remember } from "../../../util/memo.ts";
import type { NamedBinary } from "./named-binaries.ts";

export interface Named {
  binary: NamedBinary;
  routine: Routine;
}

/** A function that keeps a frame has set it up by then. */
const LONGEST_PROLOGUE = 256;

export class StandIns {
  private readonly paths = lazy(() => new GapPaths(new OutgoingCalls(this.graph())));
  private readonly bodies = new Map<Routine, number>();
  private readonly calls = new Map<string, Op | undefined>();

  constructor(private readonly graph: () => CallGraph) {}

  /** For the frames of one stack, leaf first. `isWalk`: a walk of frame pointers made it. */
  choose(frames: (Named | undefined)[], isWalk: boolean, atEntry: boolean): (number | undefined)[] {
    const addresses: (number | undefined)[] = [];
    for (const [at, frame] of frames.entries()) {
      const callee = frames[at - 1]?.routine;
      if (!frame) addresses.push(undefined);
      else if (at === 0) addresses.push(atEntry ? frame.routine.start : remember(this.bodies, frame.routine, bodyOf));
      else if (!callee) addresses.push(undefined);
      else {
        const inCallee = addresses[at - 1];
        const isSkipped =
          inCallee !== undefined && callee.stateAt(inCallee - Math.min(at - 1, 1)) !== FrameState.Framed;
        // Newer kernels add the caller of a probed function.
        const hidesCaller = isWalk && !(atEntry && at === 1);
        const key = `${frame.routine.id} ${callee.id} ${isSkipped} ${hidesCaller}`;
        addresses.push(
          remember(this.calls, key, () => this.callIn(frame.routine, callee, isSkipped, hidesCaller))?.end,
        );
      }
    }
    return addresses;
  }

  /** `isSkipped`: the callee keeps no frame there, so a walk does not show its own caller. */
  private callIn(caller: Routine, callee: Routine, isSkipped: boolean, isWalk: boolean): Op | undefined {
    const calls = caller.calls().map((op) => ({ op, ...this.graph().callees(caller.code, op) }));
    const direct = calls.find(({ routines }) => routines.has(callee));
    if (direct && !(isSkipped && isWalk)) return direct.op;
    const open = calls.find(({ open }) => open);
    if (!isSkipped) return open?.op;
    const around = calls.filter(({ routines }) => this.paths().connects(routines, callee));
    // Calls to different functions would give different callers, and the name does not say which it was.
    const isOne = new Set(around.map(({ op }) => op.target ?? op.slot ?? op)).size === 1;
    return isOne && !open ? around[0].op : around.length === 0 && !direct ? open?.op : undefined;
  }
}

/** Most of a function's time is spent with its frame set up, if it has one. */
function bodyOf(routine: Routine): number {
  const end = Math.min(routine.end, routine.start + LONGEST_PROLOGUE);
  const places = routine.calls().map((op) => op.start);
  for (let address = routine.start; address < end; address++) places.push(address);
  return places.find((address) => routine.stateAt(address) === FrameState.Framed) ?? places[0];
}
