/** Whether `record` will be able to read a runtime's frames from its memory, as far as that can be known beforehand. */
import { ElfFile } from "../../binary/formats/elf.ts";
import { examine } from "../../binary/runtimes/memory/binary.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { kernelSetting, showsCapability } from "../../util/proc.ts";
import { mayReadMemoryOf } from "../runtimes/process-memory.ts";
import { NO_PERMISSION, readableRuntimeAt, runtimesRunningIn } from "../runtimes/running.ts";
import { tasksOf } from "./target.ts";

/** Yama's setting from which not even a parent may read its child. */
const ADMINISTRATORS_ONLY = 2;

/** Why not, if not. A script that starts the runtime gets the benefit of the doubt. */
export function objectionToReading(runtime: Runtime, paths: readonly string[], plan: Plan): string | undefined {
  const { reading } = runtime;
  if (process.arch !== "x64") return "this machine is not x86-64";
  if (plan.fields.stacks && plan.fields.stacks.mode !== "dwarf") return "that takes stack copies";
  if (plan.attaches)
    return tasksOf(plan)
      .flatMap(runtimesRunningIn)
      .find((running) => running.runtime === runtime)?.objection;
  const scope = kernelSetting("yama/ptrace_scope") ?? 0;
  const isForbidden = scope > ADMINISTRATORS_ONLY || (scope === ADMINISTRATORS_ONLY && !showsCapability("sysPtrace"));
  if (isForbidden || !mayReadMemoryOf(process.pid)) return NO_PERMISSION;
  return paths
    .map((path) => reading?.loadedBy?.(path) ?? path)
    .filter((path) => readableRuntimeAt(path) === runtime)
    .map((path) => reading && unlessFileProblem(() => withFile(path, (file) => examine(new ElfFile(file), reading))))
    .find(Boolean)?.objection;
}
