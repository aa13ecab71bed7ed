/** Gives a command a runtime's settings, as words of the command itself. */
import { basename } from "node:path";
import type { Setting } from "../../binary/runtimes/runtime.ts";

/** Programs that run another program, which is named among their arguments. */
export const LAUNCHERS = new Set(
  "env nice ionice chrt taskset numactl nohup setsid stdbuf timeout time setarch".split(" "),
);
const ASSIGNMENT = /^\w+=/;
const ENV_OPTIONS_WITH_VALUE = ["-u", "--unset", "-C", "--chdir"];

/** Whether the command has the setting, by any of the routes that `withSetting` takes. */
function hasSetting(workload: readonly string[], { variable, value, join, flags }: Setting): boolean {
  if (join === "keep") return workload.some((word) => word.includes(`${variable}=`));
  const present = new Set(workload.flatMap((word) => word.replace(ASSIGNMENT, "").split(/[\s"]+/)));
  return [value.split(" "), ...(flags ? [flags.words] : [])].some((words) => words.every((word) => present.has(word)));
}

/** Whether the user gave some of the setting in the command. */
export function showsPartOf(workload: readonly string[], { variable, value }: Setting): boolean {
  const flags = value.split(" ").filter((word) => /^[-+]/.test(word));
  return workload.some((word) => word.includes(`${variable}=`) || flags.includes(word));
}

/** Later flags win in every runtime, so the user's own come after ours. */
export function withSetting(workload: readonly string[], setting: Setting): readonly string[] {
  if (hasSetting(workload, setting)) return workload;
  const { variable, value, join, flags } = setting;
  const program = flags ? programAt(workload, flags.program) : -1;
  if (flags && program >= 0) return workload.toSpliced(program + 1, 0, ...flags.words);

  const end = endOfEnv(workload);
  const assigned = workload.slice(0, end).findLastIndex((word) => word.startsWith(`${variable}=`));
  if (assigned >= 0) return workload.with(assigned, workload[assigned].replace("=", `=${value} `));
  const isInherited = process.env[variable] !== undefined && !workload.slice(0, end).includes("-i");
  if (isInherited && join === "keep") return workload;
  // The user's value may hold secrets, so it stays out of the header. `env` would take a program with = for a variable.
  if (isInherited || workload[end]?.includes("=")) {
    return ["sh", "-c", `${variable}="${value}${isInherited ? ` $${variable}` : ""}" exec "$@"`, "sh", ...workload];
  }
  return end > 0 ? workload.toSpliced(end, 0, `${variable}=${value}`) : ["env", `${variable}=${value}`, ...workload];
}

/** Where the command names the program, if it starts it itself; otherwise -1. */
export function programAt(workload: readonly string[], program: RegExp): number {
  const at = workload.findIndex((word) => !ASSIGNMENT.test(word) && program.test(basename(word)));
  const isLauncherWord = (word: string): boolean =>
    LAUNCHERS.has(basename(word)) || ASSIGNMENT.test(word) || /^[-\d]/.test(word);
  return workload.slice(0, Math.max(at, 0)).every(isLauncherWord) ? at : -1;
}

/** Where the command that a leading `env` runs starts, or 0. */
function endOfEnv(workload: readonly string[]): number {
  if (basename(workload[0]) !== "env") return 0;
  let at = 1;
  while (workload[at]?.startsWith("-")) at += ENV_OPTIONS_WITH_VALUE.includes(workload[at]) ? 2 : 1;
  while (ASSIGNMENT.test(workload[at] ?? "")) at++;
  return at;
}
