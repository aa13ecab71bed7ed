import type { Op } from "../../binary/arch/arch.ts";
import type { CallGraph } from "../../binary/code/call-graph.ts";
import type { Routine } from "../../binary/code/routine.ts";
import type { Site } from "../../binary/code/sites.ts";

export interface TailCall {
  routine: Routine;
  op: Op;
}

const MAX_STEPS = 2000;

/** The functions that jumped their way from a caller's call to the callee, outermost first, if only one chain can have. */
export function tailCallsBetween(graph: CallGraph, callee: Routine, { code, call }: Site): TailCall[] {
  if (!code || !call || graph.landsIn(code, call, callee) || graph.callees(code, call).open) return [];
  const chains = new Map<string, TailCall[]>();
  let steps = 0;
  const follow = (routine: Routine, visited: Routine[], chain: TailCall[]): void => {
    if (routine === callee) chains.set(chain.map((call) => call.routine.id).join(), chain);
    if (routine === callee || visited.includes(routine) || !graph.reach(routine).routines.has(callee)) return;
    for (const { op, to } of graph.exits(routine)) {
      for (const next of to.routines) {
        // Stubs and cold parts are no functions of their own, nor is a jump into the middle of one a call.
        const isCall = op && !next.isColdPart && !routine.isColdPart && (op.target ?? next.start) === next.start;
        if (++steps < MAX_STEPS) follow(next, [...visited, routine], isCall ? [...chain, { routine, op }] : chain);
      }
    }
  };
  for (const first of graph.targets(code, call).routines) follow(first, [], []);
  return chains.size === 1 && steps < MAX_STEPS ? [...chains.values()][0] : [];
}
