import { renameSync, type Stats, statSync } from "node:fs";
import { InputError, type Warn } from "../../util/errors.ts";
import { withTracefs } from "../machine/tracefs.ts";
import { abnormalExit, type Exit, runPerf } from "../process.ts";
import { finalExecutable, requireExecutable } from "../program/executable.ts";
import { type ProgramSurvey, surveyProcess, surveyProgram, UNKNOWN_PROGRAM } from "../program/survey.ts";
import { isTracepoint, type Plan, type Request } from "./plan.ts";

const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

/** Looks at the code that will be recorded, as far as it can be known beforehand. */
export function surveyRequest({ command, pid, perfOptions }: Request): ProgramSurvey {
  const pids = (pid ?? perfOptions.last("tid"))?.split(",") ?? [];
  const gone = pids.find((one) => !statOf(`/proc/${one}`));
  if (gone) throw new InputError(`there is no process ${gone}`);
  const executable = command.length ? finalExecutable(requireExecutable(command[0]), command.slice(1)) : undefined;
  if (pids.length) return surveyProcess(pids[0]);
  if (perfOptions.has("all-cpus", "cpu", "uid", "cgroup")) return UNKNOWN_PROGRAM;
  if (!executable) throw new InputError("give a command after --, or a process with -p");
  try {
    return surveyProgram(executable);
  } catch (error) {
    // It may still run: a script with no #! line, or a file that can be executed but not read.
    if (error instanceof InputError) return UNKNOWN_PROGRAM;
    throw error;
  }
}

/** perf moves an earlier recording aside before it knows whether it can record. */
function restore(output: string, earlier: Stats | undefined): void {
  if (earlier && statOf(`${output}.old`)?.ino === earlier.ino) renameSync(`${output}.old`, output);
}

export async function runPlan(plan: Plan, { output, perfOptions }: Request, warn: Warn): Promise<Exit> {
  const earlier = statOf(output);
  const command = perfOptions.all("event").some(isTracepoint) ? withTracefs(plan.command) : plan.command;
  const ending = await runPerf(command, "inherit", plan.environment);
  const written = statOf(output);
  if (
    !written?.size ||
    (written.ino === earlier?.ino && written.mtimeMs === earlier.mtimeMs && !written.isDirectory())
  ) {
    restore(output, earlier);
    throw new InputError(`perf wrote no recording to ${output}`);
  }
  const remark = abnormalExit(ending);
  if (remark) warn(remark);
  return ending;
}
