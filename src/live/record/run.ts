/** Runs a plan, and sees to it that the recording can be read, now and later. */
import type { StdioOptions } from "node:child_process";
import { existsSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runtimeOf } from "../../binary/runtimes/index.ts";
import { type AnalyzeOptions, analyze } from "../../judge/analyze.ts";
import { isTracepoint } from "../../judge/plan/events.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import type { Results } from "../../judge/results.ts";
import type { Warn } from "../../util/errors.ts";
import { namesIn, unlessFileProblem } from "../../util/files.ts";
import { perfProgram } from "../machine/perf-tool.ts";
import { withTracefs } from "../machine/tracefs.ts";
import { abnormalExit, type Exit, runPerf } from "../process.ts";
import { inheritedDescriptors } from "./descriptors.ts";
import { HeldFiles } from "./held-files.ts";
import { requestJvmMaps } from "./jvm-map.ts";
import { keepFiles, markAsKept, writeMapsForPerf } from "./keep.ts";
import { Output } from "./output.ts";
import { tasksOf } from "./target.ts";

const INIT = 1;

export interface Recording {
  file: string;
  plan: Plan;
  /** `record` gave a runtime its settings, so the files that those make it write are not the user's. */
  isConfigured: boolean;
}

/** Records, reads the recording, and hands it to `use`. */
export async function withRecording<T>(
  recording: Recording,
  options: AnalyzeOptions & { onWarning: Warn },
  use: (results: Results, ending: Exit) => Promise<T>,
): Promise<T> {
  const { file, plan, isConfigured } = recording;
  const warn = options.onWarning;
  const held = new HeldFiles();
  try {
    const startedAt = Date.now();
    const ending = await run(file, plan, inheritedDescriptors(), held, warn);
    await requestJvmMaps(tasksOf(plan), warn);
    const keeps = !plan.has("no-buildid", "no-buildid-cache");
    if (keeps) markAsKept(file);
    const results = await analyze(file, { ...options, debugDirs: [held.folder()] });
    try {
      if (keeps) {
        writeMapsForPerf(results);
        if (keepFiles(results, warn) && isConfigured) removeLeftovers(results, startedAt);
      }
      return await use(results, ending);
    } finally {
      results.close();
    }
  } finally {
    held.close();
  }
}

async function run(file: string, plan: Plan, stdio: StdioOptions, held: HeldFiles, warn: Warn): Promise<Exit> {
  const output = new Output(file);
  const words = plan.command().with(0, perfProgram());
  const command = plan.events.some(isTracepoint) ? withTracefs(words) : words;
  const ending = await runPerf(command, stdio, (perf) =>
    held.watch(plan.isSystemWide ? [INIT] : plan.attaches ? tasksOf(plan) : [perf]),
  );
  // A server's children come and go, and perf refuses a list of processes if one has gone.
  const pids = plan.fields.pids.filter((pid) => existsSync(`/proc/${pid}`));
  if (!output.isWritten && !ending.interrupted && pids.length > 0 && pids.length < plan.fields.pids.length) {
    output.restore();
    return run(file, plan.with({ pids }), stdio, held, warn);
  }
  output.requireComplete();
  output.noteCommand(plan.command());
  const remark = abnormalExit(ending);
  if (remark) warn(remark);
  return ending;
}

/** Node writes its jitdump, which has been kept by now, and a log into the folder where it works. */
function removeLeftovers({ capture, locator }: Results, since: number): void {
  for (const { module, program } of capture.frames.images) {
    const { kind, pid = -1 } = module;
    const dump = kind === "jit" ? locator.jit.markers.get(pid) : undefined;
    // A container's path may mean another file here.
    if (!dump || (unlessFileProblem(() => statSync(dump).mtimeMs) ?? 0) < since) continue;
    const litter = runtimeOf(program.images.map(({ module }) => module.path))?.litter;
    if (!litter) continue;
    const folder = dirname(dump);
    const names = [basename(dump), ...namesIn(folder).filter((name) => litter(pid, name))];
    for (const name of names) unlessFileProblem(() => rmSync(join(folder, name)));
  }
}
