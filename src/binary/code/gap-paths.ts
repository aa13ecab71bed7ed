/**
 * The callers that a frame-pointer walk can have skipped. The outermost of them had a frame, since the walk read its
 * return address; the rest left the frame pointer alone, or the walk would have read theirs or derailed.
 */
import { remember } from "../../util/memo.ts";
import type { OutgoingCall, OutgoingCalls } from "./outgoing-calls.ts";
import type { Routine } from "./routine.ts";

export interface Hop {
  readonly site: OutgoingCall;
  /** Another call in the same routine fits as well. */
  readonly oneOfSeveral: boolean;
}

export interface Path {
  /** Outermost first. */
  readonly hops: Hop[];
  /** It uses an edge that only other samples show, or a guess at a register's contents. */
  readonly leans: boolean;
}

export interface Paths {
  /** Distinct as sequences of routines. */
  readonly found: Path[];
  /** False if the search gave up or met recursion, so that there may be more. */
  readonly exhaustive: boolean;
}

/** All of one routine's calls that can lead to one callee. */
interface Edge {
  site: OutgoingCall;
  oneOfSeveral: boolean;
  leans: boolean;
}

type Edges = Map<Routine, Edge>;

const MAX_NEW_ROUTINES = 4000;
const MAX_PATHS = 16;
const MAX_STEPS = 2000;

/** The graph of frameless calls grows as searches need it, and every later search reuses it. */
export class GapPaths {
  private readonly starts = new Map<Routine, { edges: Edges; explored: boolean }>();
  private readonly frameless = new Map<Routine, Edges>();
  private readonly framelessCallers = new Map<Routine, Routine[]>();
  private readonly unexplored = new Set<Routine>();

  /** `observed` gives more callees for a call through a pointer. */
  constructor(
    readonly sites: OutgoingCalls,
    private readonly observed: (site: OutgoingCall) => Iterable<Routine> = () => [],
  ) {}

  /** Whether there is any path at all. */
  connects(starts: Iterable<Routine>, goal: Routine): boolean {
    const first = [...starts].map((routine) => this.start(routine).edges);
    if (first.some((edges) => edges.has(goal))) return true;
    const useful = [...this.leadingTo(goal, () => true)];
    return first.some((edges) => useful.some((routine) => edges.has(routine)));
  }

  /** Paths go only through the routines that `allows` accepts. */
  search(starts: Iterable<Routine>, goal: Routine, allows: (routine: Routine) => boolean = () => true): Paths {
    const first = [...starts].filter(allows).map((routine) => this.start(routine));
    const useful = this.leadingTo(goal, allows);
    const found: Path[] = [];
    let exhaustive = first.every(({ explored }) => explored);
    let steps = 0;
    const descend = (edges: Edges, above: Edge[]): void => {
      for (const callee of edges.size < useful.size ? edges.keys() : useful) {
        const edge = useful.has(callee) ? edges.get(callee) : undefined;
        if (!edge) continue;
        const route = [...above, edge];
        if (callee === goal) found.push({ hops: route, leans: route.some(({ leans }) => leans) });
        const recurses = route.some(({ site }, index) => index > 0 && site.routine === callee);
        // Every first hop is still tried once the budget is spent, so that the outermost caller is never wrongly unique.
        const isSpent =
          (found.length > MAX_PATHS || ++steps > MAX_STEPS) &&
          found.at(-1)?.hops[0].site.routine === route[0].site.routine;
        if (recurses || isSpent || steps > 10 * MAX_STEPS) exhaustive = false;
        else descend(this.frameless.get(callee) ?? new Map(), route);
      }
    };
    for (const { edges } of first) descend(edges, []);
    return { found, exhaustive };
  }

  private leadingTo(goal: Routine, allows: (routine: Routine) => boolean): Set<Routine> {
    const useful = new Set([goal]);
    for (const routine of useful) {
      for (const caller of this.framelessCallers.get(routine) ?? []) if (allows(caller)) useful.add(caller);
    }
    return useful;
  }

  private start(routine: Routine): { edges: Edges; explored: boolean } {
    return remember(this.starts, routine, () => {
      const edges = this.edgesOf(this.sites.framed(routine));
      return { edges, explored: this.explore(edges.keys()) };
    });
  }

  /** Follows frameless calls from these routines. False if some are left for a later search. */
  private explore(routines: Iterable<Routine>): boolean {
    const { unexplored, frameless } = this;
    for (const routine of routines) if (!frameless.has(routine)) unexplored.add(routine);
    let budget = MAX_NEW_ROUTINES;
    for (const routine of unexplored) {
      if (budget-- === 0) return false;
      unexplored.delete(routine);
      const edges = this.edgesOf(this.sites.frameless(routine));
      frameless.set(routine, edges);
      for (const callee of edges.keys()) {
        remember(this.framelessCallers, callee, () => []).push(routine);
        if (!frameless.has(callee)) unexplored.add(callee);
      }
    }
    return true;
  }

  private edgesOf(sites: OutgoingCall[]): Edges {
    const edges: Edges = new Map();
    const add = (callee: Routine, site: OutgoingCall, leans: boolean): void => {
      const edge = edges.get(callee);
      if (!edge) edges.set(callee, { site, oneOfSeveral: false, leans });
      else {
        edge.oneOfSeveral ||= edge.site !== site;
        edge.leans &&= leans;
      }
    };
    for (const site of sites) {
      const { routines, open } = site.callees;
      for (const callee of routines) add(callee, site, !site.op.certain);
      for (const callee of open ? this.observed(site) : []) add(callee, site, true);
    }
    return edges;
  }
}
