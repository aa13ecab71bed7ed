/** Keeps from a runtime the settings that would stop its program from starting, or change what it writes. */
import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { dirname, join } from "node:path";
import type { Recipe, Runtime, Setting } from "../../binary/runtimes/runtime.ts";
import { programAt } from "../../judge/plan/workload.ts";
import { unlessFileProblem } from "../../util/files.ts";
import { findExecutable } from "./executable.ts";

const TRIAL_MS = 10_000;

/** The runtime's recipe for a command that is about to start in the working folder. */
export function harmlessRecipe(runtime: Runtime, paths: readonly string[], workload: readonly string[]): Recipe {
  const recipe = runtime.recipe(paths);
  const notes = recipe.note ? [recipe.note] : [];
  const environment = recipe.environment.flatMap((setting): Setting[] => {
    const { variable, value, inReadOnlyFolder: flags } = setting;
    if (!passesTrial(setting, paths, workload)) {
      notes.push(`${variable}='${value}' is left out, as this ${runtime.name} did not accept it`);
      return [];
    }
    if (!flags || canWriteHere()) return [setting];
    if (programAt(workload, flags.program) >= 0) return [{ ...setting, value: flags.words.join(" "), flags }];
    notes.push(`${runtime.name}'s functions will have no names: that takes a working folder that it can write to`);
    return [];
  });
  return { ...recipe, environment, note: notes.join("; ") || undefined };
}

function passesTrial(
  { trial, variable, value }: Setting,
  paths: readonly string[],
  workload: readonly string[],
): boolean {
  if (!trial) return true;
  const [name, ...args] = trial(workload);
  const program = [...paths.map((path) => join(dirname(path), name)), name].map(findExecutable).find(Boolean);
  const env = { ...process.env, [variable]: `${value} ${process.env[variable] ?? ""}` };
  return program !== undefined && spawnSync(program, args, { env, stdio: "ignore", timeout: TRIAL_MS }).status === 0;
}

function canWriteHere(): boolean {
  return unlessFileProblem(() => accessSync(".", constants.W_OK) ?? true) ?? false;
}
