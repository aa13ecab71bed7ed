/** Reads a first recording's findings for what a second should do differently. */

import type { Report } from "../../diagnose/report.ts";
import { MAX_DUMP } from "../../plan/perf-command.ts";
import { percent } from "../../util/text.ts";
import type { ModeChoice } from "../program/mode.ts";
import type { ProgramSurvey } from "../program/survey.ts";
import type { Tuning } from "./plan.ts";

type Evidence = Pick<Report, "samples" | "findings">;

/** Fewer samples than this share are not worth running the command again for. */
const WORTHWHILE = 0.01;
const SLOWDOWN = 4;

function betterMode(used: ModeChoice, program: ProgramSurvey, { samples, findings }: Evidence): ModeChoice | undefined {
  const affected = (...causes: string[]): number =>
    Math.max(0, ...findings.filter(({ cause }) => causes.includes(cause)).map((finding) => finding.samples));
  const change = (mode: ModeChoice["mode"], count: number, least: number, what: string): ModeChoice | undefined =>
    count > least * samples
      ? { mode, dumpSize: MAX_DUMP, reason: `${percent(count, samples)} of the last recording's stacks ${what}` }
      : undefined;
  if (used.mode === "fp") {
    const hasJitCode = program.runtime !== undefined && program.runtime.id !== "python";
    const broken = affected("no-frame-pointer", "skipped-caller", "max-stack", "syscall-clobber");
    return hasJitCode ? undefined : change("dwarf", broken, WORTHWHILE, "were beyond frame pointers");
  }
  // Changing to frame pointers breaks other stacks, so it takes a majority.
  const tableless = change("fp", affected("no-unwind-info", "jit-unmapped"), 0.5, "met code with no unwind tables");
  return (
    tableless ??
    (used.dumpSize < MAX_DUMP ? change("dwarf", affected("short-dump"), WORTHWHILE, "outgrew the copy") : undefined)
  );
}

export function tuningFor(used: ModeChoice, program: ProgramSurvey, evidence: Evidence): Tuning {
  const lost = evidence.findings.some(({ cause }) => cause === "lost-samples");
  return { mode: betterMode(used, program, evidence), slowdown: lost ? SLOWDOWN : 1 };
}
