/**
 * Addresses for frames that have only names, so that they can be judged like any others. Each is a place that the frame
 * could have been at, and none is ever shown.
 */
import type { Op } from "../../../binary/arch/arch.ts";
import type { CallGraph } from "../../../binary/code/call-graph.ts";
import { FrameState } from "../../../binary/code/frame-state.ts";
import { GapPaths } from "../../../binary/code/gap-paths.ts";
import { OutgoingCalls } from "../../../binary/code/outgoing-calls.ts";
import type { Routine } from "../../../binary/code/routine.ts";
import { lazy, remember } from "../../../util/memo.ts";
import type { PrintedFrame } from "../printed.ts";
import type { NamedBinary } from "./named-binaries.ts";

export interface Named {
  binary: NamedBinary;
  routine: Routine;
  line: PrintedFrame;
}

/** The calls in one function that can lead to another. */
interface Routes {
  direct: Op | undefined;
  /** Through a pointer, and so anywhere. */
  open: Op | undefined;
  /** By way of callers that a walk would skip. */
  around(): Op[];
}

/** A function that keeps a frame has set it up by then. */
const LONGEST_PROLOGUE = 256;
const USUAL_PROLOGUE = 20;

export class StandIns {
  private readonly paths = lazy(() => new GapPaths(new OutgoingCalls(this.graph())));
  private readonly bodies = new Map<Routine, number>();
  private readonly known = new Map<string, Routes>();

  constructor(private readonly graph: () => CallGraph) {}

  /** For the frames of one stack, leaf first. `isWalk`: a walk of frame pointers made it. */
  choose(frames: (Named | undefined)[], isWalk: boolean, atEntry: boolean): (number | undefined)[] {
    const routines = frames.map((frame) => frame?.routine);
    const [leaf, caller] = routines;
    const addresses = [leaf && (atEntry ? leaf.start : remember(this.bodies, leaf, bodyOf))];
    const first = leaf && caller && keepsFrame(leaf, addresses[0]) && this.routes(caller, leaf);
    if (first && first.around().length > 0) {
      // A leaf that the next frame reaches only through others was sampled while it had no frame.
      if (!first.direct) addresses[0] = leaf.start;
      // One that does part of its work without a frame may have been called either way.
      else if (!atEntry && !setsUpFrameAtOnce(leaf)) routines[0] = undefined;
    }
    for (let at = 1; at < routines.length; at++) {
      const [callee, routine, inCallee] = [routines[at - 1], routines[at], addresses[at - 1]];
      const isFramed = !callee || inCallee === undefined || keepsFrame(callee, inCallee - Math.min(at - 1, 1));
      // Newer kernels add the caller of a probed function.
      const hidesCaller = isWalk && !(atEntry && at === 1);
      addresses.push(callee && routine && chooseCall(this.routes(routine, callee), isFramed, hidesCaller)?.end);
    }
    return addresses;
  }

  private routes(caller: Routine, callee: Routine): Routes {
    return remember(this.known, `${caller.id} ${callee.id}`, () => {
      const calls = caller.calls().map((op) => ({ op, ...this.graph().callees(caller.code, op) }));
      return {
        direct: calls.find(({ routines }) => routines.has(callee))?.op,
        open: calls.find(({ open }) => open)?.op,
        around: lazy(() => calls.flatMap(({ op, routines }) => (this.paths().connects(routines, callee) ? op : []))),
      };
    });
  }
}

function chooseCall({ direct, open, around }: Routes, isFramed: boolean, hidesCaller: boolean): Op | undefined {
  if (direct && (isFramed || !hidesCaller)) return direct;
  if (isFramed) return open;
  if (around().length === 0) return direct ? undefined : open;
  // Calls to different functions would give different callers, and the name does not say which it was.
  const isOne = new Set(around().map((op) => op.target ?? op.slot ?? op)).size === 1;
  return isOne && !open ? around()[0] : undefined;
}

const keepsFrame = (routine: Routine, address = routine.start): boolean =>
  routine.stateAt(address) === FrameState.Framed;

function setsUpFrameAtOnce(routine: Routine): boolean {
  return Array.from({ length: USUAL_PROLOGUE }, (_, at) => routine.start + at).some((at) => keepsFrame(routine, at));
}

/** Most of a function's time is spent with its frame set up, if it has one. */
function bodyOf(routine: Routine): number {
  const length = Math.min(routine.end - routine.start, LONGEST_PROLOGUE);
  const places = routine.calls().map((op) => op.start);
  for (let offset = 0; offset < length; offset++) places.push(routine.start + offset);
  return places.find((address) => keepsFrame(routine, address)) ?? places[0];
}
