/** Turns the two command lines of a comparison into plans that disturb both alike. */

import { ownLimits } from "../../judge/plan/allowance.ts";
import { planOf } from "../../judge/plan/parse.ts";
import type { Stacks } from "../../judge/plan/plan.ts";
import type { Profile } from "../../profile/profile.ts";
import { InputError } from "../../util/errors.ts";
import { type Prepared, prepareFor, type Wishes } from "../record/prepare.ts";
import { obstacleTo } from "../record/refusal.ts";
import { surveyTarget } from "../record/target.ts";

export interface PreparedCommand extends Prepared {
  /** As the user gave it. */
  line: string;
  isConfigured: boolean;
  /** The same command, sampled this often throughout. */
  atRate(hertz: number): PreparedCommand;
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
    const commandOf = (chosen: Prepared): PreparedCommand => ({
      ...{ ...chosen, line, isConfigured: `${chosen.plan.fields.workload}` !== `${given.fields.workload}` },
      atRate: (hertz) => commandOf(prepareFor(program, given.with({ stacks, rate: { hertz } }), wishes)),
    });
    return commandOf(prepared);
  });
}

/**
 * `record` changes its rate to suit a command, and the cost of the samples would then pass for a change. So the runs that
 * count have one rate: the one that it found for the warm-up runs, if that was not the usual one.
 */
export function atOneRate(commands: readonly PreparedCommand[], warmUps: readonly Profile[]): PreparedCommand[] {
  const ratesWhere = (fact: "isPaced" | "wasSlowed"): number[] =>
    warmUps.flatMap(({ recording: { run, coverage } }) => {
      const { samples = 0, period = 0 } = coverage?.events[0] ?? {};
      return run?.[fact] && period > 0 ? Math.round((1e9 * samples) / period) : [];
    });
  const [raised, lowered] = [ratesWhere("isPaced"), ratesWhere("wasSlowed")];
  const hertz = raised.length > 0 ? Math.max(...raised) : lowered.length > 0 ? Math.min(...lowered) : undefined;
  return commands.map((command) => (hertz ? command.atRate(hertz) : { ...command, isRateOpen: false }));
}
