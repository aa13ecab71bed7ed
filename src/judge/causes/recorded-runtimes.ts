/** The runtimes that a recording shows at work. */

import type { Program } from "../../binary/frames.ts";
import type { Locator } from "../../binary/locate/locator.ts";
import { runtimeOf } from "../../binary/runtimes/index.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { remember } from "../../util/memo.ts";
import type { Plan } from "../plan/plan.ts";
import { showsPartOf } from "../plan/workload.ts";
import type { Leaves } from "./cause.ts";

export interface RecordedRuntime {
  runtime: Runtime;
  /** The files that its busiest program mapped. */
  paths: string[];
  program: Program;
  samples: number;
}

/** Most samples first. */
export function runtimesIn({ frames }: Capture, leaves: Leaves): RecordedRuntime[] {
  const programs = new Map<Program, { samples: number }>();
  for (const [frame, samples] of leaves.user)
    remember(programs, frames.image(frame).program, () => ({ samples: 0 })).samples += samples;
  const found = new Map<Runtime, RecordedRuntime>();
  for (const [program, { samples }] of [...programs].sort(([, a], [, b]) => b.samples - a.samples)) {
    const paths = program.images.map(({ module }) => module.path);
    const runtime = runtimeOf(paths);
    if (runtime) remember(found, runtime, () => ({ runtime, paths, program, samples: 0 })).samples += samples;
  }
  return [...found.values()].sort((a, b) => b.samples - a.samples);
}

/** Code that has names was made with a runtime's settings. If the command does not show them, its environment had them. */
export function withEvidentSettings(plan: Plan, runtimes: RecordedRuntime[], locator: Locator): Plan {
  const isNamed = ({ program }: RecordedRuntime): boolean =>
    program.images.some(({ module }) => locator.hasJitSymbols(module));
  const shows = (runtime: RecordedRuntime): boolean =>
    runtime.runtime.recipe(runtime.paths).environment.some((setting) => showsPartOf(plan.fields.workload, setting));
  return runtimes
    .filter((runtime) => isNamed(runtime) && !shows(runtime))
    .reduce((sofar, { runtime, paths }) => sofar.withSettings(runtime.recipe(paths)), plan);
}
