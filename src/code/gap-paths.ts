/**
 * The callers that a frame-pointer walk can have skipped. The outermost of them had a frame, since the walk read its
 * return address; the rest left the frame pointer alone, or the walk would have read theirs or derailed.
 */
import type { Op } from "../arch/arch.ts";
import { remember } from "../util/memo.ts";
import type { CallGraph, Reach } from "./call-graph.ts";
import { FrameState } from "./frame-state.ts";
import type { Routine } from "./routine.ts";

export interface CallSite {
  readonly routine: Routine;
  readonly op: Op;
  readonly callees: Reach;
}

export interface Hop {
  readonly site: CallSite;
  /** Another call in the same routine fits as well. */
  oneOfSeveral: boolean;
}

export interface Path {
  /** Outermost first. */
  readonly hops: Hop[];
  /** It uses an edge that only other samples show, or a guess at a register's contents. */
  leans: boolean;
}

export interface Paths {
  /** Distinct as sequences of routines. */
  readonly found: Path[];
  /** False if the search gave up or met recursion, so that there may be more. */
  readonly exhaustive: boolean;
}

/** What other samples add to the machine code. */
export interface SearchHints {
  /** More callees for a call through a pointer. */
  observed?: (site: CallSite) => Iterable<Routine>;
  /** Paths may go only through these routines. */
  allows?: (routine: Routine) => boolean;
}

const MAX_ROUTINES = 4000;
const MAX_PATHS = 16;
const MAX_STEPS = 5000;

export class GapPaths {
  private readonly sites = new Map<Routine, { framed: CallSite[]; frameless: CallSite[] }>();

  constructor(private readonly graph: CallGraph) {}

  framedSites(routine: Routine): CallSite[] {
    return this.sitesOf(routine).framed;
  }

  search(starts: Iterable<Routine>, goal: Routine, { observed, allows = () => true }: SearchHints = {}): Paths {
    const calleesOf = (site: CallSite): Routine[] => {
      const { routines, open } = site.callees;
      return [...routines, ...(open && observed ? observed(site) : [])].filter(
        (callee) => callee === goal || allows(callee),
      );
    };
    const first = [...starts].filter(allows).flatMap((routine) => this.framedSites(routine));
    const { useful, complete } = this.routinesLeadingTo(goal, first, calleesOf);

    const found = new Map<string, Path>();
    let [exhaustive, steps] = [complete, 0];
    const descend = (sites: CallSite[], above: CallSite[], leans: boolean): void => {
      for (const site of sites) {
        for (const callee of new Set(calleesOf(site))) {
          if (!useful.has(callee)) continue;
          const route = [...above, site];
          const leansNow = leans || !site.op.certain || !site.callees.routines.has(callee);
          if (callee === goal) addPath(found, route, leansNow);
          const recurses = route.some((earlier, index) => index > 0 && earlier.routine === callee);
          if (recurses || found.size > MAX_PATHS || ++steps > MAX_STEPS) exhaustive = false;
          else descend(this.sitesOf(callee).frameless, route, leansNow);
        }
      }
    };
    descend(first, [], false);
    return { found: [...found.values()], exhaustive };
  }

  /** Explores through frameless calls, then keeps the routines from which the goal can be reached. */
  private routinesLeadingTo(
    goal: Routine,
    first: CallSite[],
    calleesOf: (site: CallSite) => Routine[],
  ): { useful: Set<Routine>; complete: boolean } {
    const seen = new Set(first.flatMap(calleesOf));
    const callers = new Map<Routine, Routine[]>();
    for (const routine of seen) {
      if (seen.size > MAX_ROUTINES) break;
      for (const callee of this.sitesOf(routine).frameless.flatMap(calleesOf)) {
        seen.add(callee);
        remember(callers, callee, () => []).push(routine);
      }
    }
    const useful = new Set([goal]);
    for (const routine of useful) for (const caller of callers.get(routine) ?? []) useful.add(caller);
    return { useful, complete: seen.size <= MAX_ROUTINES };
  }

  private sitesOf(routine: Routine): { framed: CallSite[]; frameless: CallSite[] } {
    return remember(this.sites, routine, () => {
      const { graph } = this;
      const sitesWhere = (wanted: (op: Op) => boolean): CallSite[] =>
        routine
          .calls()
          .filter(wanted)
          .map((op) => new LazyCallSite(routine, op, graph));
      return {
        framed: sitesWhere((op) => routine.stateAt(op.end - 1) === FrameState.Framed),
        frameless: sitesWhere((op) => mayBeUntouched(routine, op)),
      };
    });
  }
}

/** Resolving a call decodes its callees, which most searches never need. */
class LazyCallSite implements CallSite {
  private known: Reach | undefined;

  constructor(
    readonly routine: Routine,
    readonly op: Op,
    private readonly graph: CallGraph,
  ) {}

  get callees(): Reach {
    this.known ??= this.graph.callees(this.routine.code, this.op);
    return this.known;
  }
}

function mayBeUntouched(routine: Routine, call: Op): boolean {
  const state = routine.stateAt(call.end - 1);
  return state === FrameState.Untouched || state === FrameState.Mixed;
}

function addPath(found: Map<string, Path>, route: CallSite[], leans: boolean): void {
  const key = route.map(({ routine }) => routine.id).join();
  const path = remember(found, key, () => ({ hops: route.map((site) => ({ site, oneOfSeveral: false })), leans }));
  path.leans &&= leans;
  path.hops.forEach((hop, index) => {
    hop.oneOfSeveral ||= hop.site !== route[index];
  });
}
