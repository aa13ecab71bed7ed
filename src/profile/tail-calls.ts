import { Column } from "../util/column.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { NONE, type Profile } from "./profile.ts";
import { emptyTable, withParts } from "./tables.ts";
import { Link, Origin } from "./verdicts.ts";

/** Tail calls are put only where the two frames are known to be neighbours, or repair made them so. */
export function mayHideTailCalls(link: number, calleeOrigin: number, callerOrigin: number): boolean {
  const wasMended = calleeOrigin === Origin.Inferred || callerOrigin === Origin.Inferred;
  return link === Link.Confirmed || (link === Link.Unchecked && wasMended);
}

/** The same profile with the tail-called functions in its repaired stacks. */
export function withTailCalls(profile: Profile): Profile {
  const { stacks, tailCalls, traces } = profile;
  const { frame, link, origin } = profile.judgedFrames;
  const pairs = new TupleTable();
  const between: number[][] = [];
  for (let row = 0; row < tailCalls.length; row++) {
    const pair = pairs.intern(tailCalls.caller[row], tailCalls.callee[row], 0);
    between[pair] = [...(between[pair] ?? []), tailCalls.judgedFrame[row]];
  }

  const [parents, judgedFrames] = [new Column(Int32Array), new Column(Int32Array)];
  let length = 0;
  const append = (parent: number, judgedFrame: number): number => {
    parents.set(length, parent);
    judgedFrames.set(length, judgedFrame);
    return length++;
  };
  const { parent, judgedFrame } = stacks;
  for (let stack = 0; stack < stacks.length; stack++) append(parent[stack], judgedFrame[stack]);
  const changed = Int32Array.from(parent.keys());
  for (let stack = 0; stack < stacks.length; stack++) {
    if (parent[stack] === NONE) continue;
    const [callee, caller] = [judgedFrame[stack], judgedFrame[parent[stack]]];
    const isOpen = mayHideTailCalls(link[callee], origin[callee], origin[caller]);
    const added = isOpen ? between[pairs.find(frame[caller], frame[callee], 0)] : undefined;
    const outer = added?.reduce(append, changed[parent[stack]]) ?? changed[parent[stack]];
    if (outer !== parent[stack]) changed[stack] = append(outer, callee);
  }
  const repairedStack = traces.repairedStack.map((stack) => (stack === NONE ? NONE : changed[stack]));
  return withParts(profile, {
    stacks: () => ({ length, parent: parents.first(length), judgedFrame: judgedFrames.first(length) }),
    traces: () => withParts(traces, { repairedStack: () => repairedStack }),
    tailCalls: () => emptyTable("tailCalls", 0),
  });
}
