import { NONE, Position, type StackTable } from "../../profile/profile.ts";
import type { Row } from "../../profile/tables.ts";
import { mayHideTailCalls } from "../../profile/tail-calls.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Results } from "../results.ts";
import type { JudgedFrames } from "./judged-frames.ts";

/** For each pair of neighbours in any stack, the functions that lay between them and left by a jump. */
export function findTailCalls(
  { judge, capture }: Results,
  stacks: StackTable,
  judged: JudgedFrames,
): Row<"tailCalls">[] {
  const rows: Row<"tailCalls">[] = [];
  // The stacks of a fixed file are never repaired further.
  if (capture.info.fixed) return rows;
  const { parent, judgedFrame } = stacks;
  const seen = new TupleTable();
  // By judged frame. Most have the same caller each time.
  const lastCaller = new Int32Array(judged.rows.length).fill(NONE);
  for (let stack = 0; stack < stacks.length; stack++) {
    if (parent[stack] === NONE || lastCaller[judgedFrame[stack]] === judgedFrame[parent[stack]]) continue;
    lastCaller[judgedFrame[stack]] = judgedFrame[parent[stack]];
    const [callee, caller] = [judged.rows[judgedFrame[stack]], judged.rows[judgedFrame[parent[stack]]]];
    if ((callee.position | caller.position) & (Position.Kernel | Position.Disbelieved)) continue;
    if (!mayHideTailCalls(callee.link, callee.origin, caller.origin)) continue;
    if (seen.find(callee.frame, caller.frame, 0) >= 0) continue;
    seen.intern(callee.frame, caller.frame, 0);
    const between = judge.repairer.withTailCalls(
      judged.capturedFrames[callee.frame],
      judged.capturedFrames[caller.frame],
    );
    for (let at = between.length - 1; at > 0; at--) {
      rows.push({ caller: caller.frame, callee: callee.frame, judgedFrame: judged.idOf(between, at) });
    }
  }
  return rows;
}
