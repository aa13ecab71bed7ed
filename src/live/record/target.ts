/** Works out what will be recorded, as far as that can be known beforehand. */
import { existsSync, readlinkSync } from "node:fs";
import { RUNTIMES, runtimeOf } from "../../binary/runtimes/index.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import { InputError } from "../../util/errors.ts";
import { unlessFileProblem } from "../../util/files.ts";
import { ProcessTree } from "../../util/processes.ts";
import { launchChain, requireExecutable } from "../program/executable.ts";
import { type ProgramSurvey, surveyProcesses, surveyProgram, UNKNOWN_PROGRAM } from "../program/survey.ts";

/** The tasks that perf is to attach to. */
export function tasksOf(plan: Plan): number[] {
  return plan.fields.pids.length ? [...plan.fields.pids] : (plan.option("tid")?.value?.split(",").map(Number) ?? []);
}

/** perf follows only the children that are born while it records. Those that this user may not look into are left out. */
export function withChildren(plan: Plan): Plan {
  const { pids } = plan.fields;
  if (pids.length === 0 || plan.has("no-inherit")) return plan;
  const family = new ProcessTree()
    .under(pids)
    .filter((pid) => unlessFileProblem(() => readlinkSync(`/proc/${pid}/exe`)));
  return plan.with({ pids: [...new Set([...pids, ...family])] });
}

export function surveyTarget(plan: Plan): ProgramSurvey {
  const [command, ...args] = plan.fields.workload;
  const chain = command === undefined ? [] : launchChain(requireExecutable(command), args);
  if (plan.attaches) return surveyProcesses(tasksOf(plan));
  if (plan.has("all-cpus", "cpu", "uid", "cgroup")) return UNKNOWN_PROGRAM;
  const executable = chain.at(-1);
  if (!executable) throw new InputError("give a command after --, or a process with -p");
  // A script such as `erl` gives its runtime away by its name, and a .NET program by a file beside it.
  const companions = RUNTIMES.flatMap(({ companion }) => (companion ? executable + companion : []));
  const paths = [...chain, ...companions.filter(existsSync)];
  const launched = runtimeOf(paths);
  const program = surveyIfReadable(executable);
  return program.runtime || !launched ? program : { ...program, runtime: launched, paths };
}

export function requireAlive(plan: Plan): void {
  const gone = tasksOf(plan).find((task) => !existsSync(`/proc/${task}`));
  if (gone !== undefined) throw new InputError(`there is no process ${gone}`);
}

function surveyIfReadable(executable: string): ProgramSurvey {
  try {
    return surveyProgram(executable, true);
  } catch (error) {
    // It may still run: a script with no #! line, or a file that can be executed but not read.
    if (error instanceof InputError) return UNKNOWN_PROGRAM;
    throw error;
  }
}
