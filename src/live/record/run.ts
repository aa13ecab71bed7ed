/** Runs a plan, and sees to it that the recording can be read, now and later. */
import { existsSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runtimeOf } from "../../binary/runtimes/index.ts";
import type { Results } from "../../judge/results.ts";
import { namesIn, unlessFileProblem } from "../../util/files.ts";
import { runtimesRunningIn } from "../runtimes/running.ts";
import { HeldFiles } from "./held-files.ts";
import { requestJvmMaps } from "./jvm-map.ts";
import { keepFiles, writeMapsForPerf } from "./keep.ts";
import { recordToPerfsFile } from "./perf-file.ts";
import { needsOwnFile } from "./perf-job.ts";
import {
  type Moments,
  NothingRecorded,
  type Outcome,
  type ReadingOptions,
  type Recorded,
  type Recording,
} from "./recording.ts";
import { recordStream } from "./stream.ts";
import { tasksOf } from "./target.ts";

const INIT = 1;

/** Records to a file, and hands what was recorded to `use`. It prints nothing, and can be called again. */
export async function withRecording<T>(
  recording: Recording,
  options: ReadingOptions,
  use: (outcome: Outcome) => Promise<T>,
): Promise<T> {
  const { plan, isConfigured, keepsStackCopies = false } = recording;
  const warn = options.onWarning;
  const held = new HeldFiles();
  const moments: Moments = {
    started: (pid = INIT) => held.watch(plan.isSystemWide ? [INIT] : plan.attaches ? tasksOf(plan) : [pid]),
    stopped: async () => {
      await requestJvmMaps(
        tasksOf(plan).filter((task) => !recording.readRuntime || isUnread(task)),
        warn,
      );
      held.stopWatching();
    },
  };
  try {
    const startedAt = Date.now();
    const reading = { ...options, keepSamples: true, heldFiles: () => held.list() };
    const record = needsOwnFile(plan, keepsStackCopies) ? recordToPerfsFile : recordStream;
    const recorded = await withoutEnded(recording, (living) => record(living, reading, moments));
    const { results } = recorded;
    try {
      const used = await use(recorded);
      if (!plan.has("no-buildid", "no-buildid-cache")) {
        writeMapsForPerf(results);
        if (keepFiles(results, warn) && isConfigured) removeLeftovers(results, startedAt);
      }
      return used;
    } finally {
      recorded.close();
    }
  } finally {
    held.close();
  }
}

function isUnread(task: number): boolean {
  return runtimesRunningIn(task).some(({ objection }) => objection);
}

/** A server's children come and go, and perf refuses a list of processes if one has gone. */
async function withoutEnded(
  recording: Recording,
  record: (recording: Recording) => Promise<Recorded>,
): Promise<Recorded> {
  try {
    return await record(recording);
  } catch (error) {
    const { plan } = recording;
    const pids = plan.fields.pids.filter((pid) => existsSync(`/proc/${pid}`));
    if (!(error instanceof NothingRecorded) || pids.length === 0 || pids.length === plan.fields.pids.length)
      throw error;
    return withoutEnded({ ...recording, plan: plan.with({ pids }), thread: undefined }, record);
  }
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
