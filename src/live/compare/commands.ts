/** Turns the two command lines of a comparison into plans that disturb both alike. */

import { ownLimits } from "../../judge/plan/allowance.ts";
import { planOf } from "../../judge/plan/parse.ts";
import type { Stacks } from "../../judge/plan/plan.ts";
import { InputError } from "../../util/errors.ts";
import { type Prepared, prepareFor, type Wishes } from "../record/prepare.ts";
import { obstacleTo } from "../record/refusal.ts";
import { surveyTarget } from "../record/target.ts";

export interface PreparedCommand extends Prepared {
  /** As the user gave it. */
  line: string;
  isConfigured: boolean;
}

/** Words with nothing in them for a shell to expand. The first is no assignment, and none of a shell's own commands. */
const PLAIN_LINE = /^(?!(\w+=|(cd|exit|exec|export|ulimit|umask|time|source|\.|:)( |$)))[\w@%+=:,./ -]+$/;

/** Both get a shell or neither does, and both the same kind of stacks: the cost of either would pass for a change. */
export function prepareCommands(lines: readonly [string, string], wishes: Wishes): PreparedCommand[] {
  if (lines.some((line) => line.trim() === "")) throw new InputError("a command to compare is empty");
  const needsShell = !lines.every((line) => PLAIN_LINE.test(line.trim()));
  const targets = lines.map((line) => {
    const given = planOf([], needsShell ? ["/bin/sh", "-c", line] : line.trim().split(/ +/), ownLimits().pageSize);
    return { line, given, program: surveyTarget(given) };
  });
  const bytesOf = (stacks: Stacks | undefined): number => (stacks?.mode === "dwarf" ? stacks.dumpSize : 0);
  const alone = targets.map(({ program, given }) => prepareFor(program, given, wishes));
  const [stacks] = alone.map(({ plan }) => plan.fields.stacks).sort((a, b) => bytesOf(b) - bytesOf(a));
  return targets.map(({ line, given, program }, side) => {
    const isAlike = bytesOf(alone[side].plan.fields.stacks) === bytesOf(stacks);
    const prepared = isAlike ? alone[side] : prepareFor(program, given.with({ stacks }), wishes);
    const obstacle = obstacleTo(prepared);
    if (obstacle) throw new InputError(obstacle);
    return { ...prepared, line, isConfigured: `${prepared.plan.fields.workload}` !== `${given.fields.workload}` };
  });
}
