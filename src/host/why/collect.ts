/** Runs a command under probes. perf limits them to the command's own processes, and changes no tracing settings. */
import { closeSync, openSync } from "node:fs";
import { DataFile } from "../../input/data-file.ts";
import { openInput } from "../../input/open.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import { whyRecordingIsImpossible } from "../doctor/checks.ts";
import { inspectMachine, ringBytes } from "../machine/machine.ts";
import { openTracefs, withTracefs } from "../machine/tracefs.ts";
import type { Target } from "../probe/target.ts";
import { abnormalEnding, holdStopSignals, runPerf } from "../process.ts";
import { type Call, CallTracker } from "./calls.ts";
import { ProbeEvents } from "./events.ts";
import { ProbeGroup } from "./probe-group.ts";
import type { Watch } from "./watch.ts";

export interface Run {
  command: string[];
  /** perf's `--mmap-pages`. */
  mmapPages?: string;
  /** Send the command's standard output to standard error. */
  divertOutput: boolean;
}

function perfCommand(run: Run, ringPages: number, events: string[], output: string): string[] {
  const quick = ["--quiet", "--no-buildid", "--no-buildid-cache"];
  const options = [...quick, "-m", run.mmapPages ?? String(ringPages), ...events.flatMap((event) => ["-e", event])];
  return withTracefs(["perf", "record", ...options, "-o", output, "--", ...run.command]);
}

async function recordHits(target: Target, watch: Watch, run: Run, output: string, warn: Warn): Promise<ProbeEvents> {
  const machine = inspectMachine();
  const obstacle = whyRecordingIsImpossible(machine);
  if (obstacle) throw new InputError(obstacle);
  const tracefs = await openTracefs();
  // The kernel's notation has no way to quote a path, but it follows this link.
  const binary = openSync(target.path, "r");
  const release = holdStopSignals();
  let group: ProbeGroup | undefined;
  try {
    group = new ProbeGroup(tracefs);
    const events = new ProbeEvents(group, target, `/proc/self/fd/${binary}`, watch.points);
    const command = perfCommand(run, ringBytes(machine) / machine.pageSize, events.names(), output);
    const remark = abnormalEnding(
      await runPerf(command, ["inherit", run.divertOutput ? process.stderr : "inherit", "inherit"]),
    );
    if (remark) warn(remark);
    return events;
  } finally {
    group?.remove();
    release();
    closeSync(binary);
    tracefs.close();
  }
}

async function readCalls(path: string, events: ProbeEvents, onCall: (call: Call) => void, warn: Warn): Promise<void> {
  const input = await openInput(path, warn);
  try {
    if (input.kind !== "perf.data") throw new InputError("perf did not record the probes");
    const tracker = new CallTracker(onCall);
    const ignore = (): void => {};
    await input.read({
      mapping: ignore,
      comm: ignore,
      fork: ignore,
      exit: ignore,
      kernelSymbol: ignore,
      sample: (sample) => tracker.add(events.decode(sample, input.info.events[sample.event].name)),
    });
    const lost = input.info.lostSamples;
    if (lost > 0) {
      throw new InputError(
        `the kernel lost ${counted(lost, "probe hit")}, so any list of calls would be wrong; raise --mmap-pages, or watch a function that runs less often`,
      );
    }
    tracker.finish();
  } finally {
    input.close();
  }
}

/** Delivers each call as it ends. If hits were lost it throws at the end, so show nothing before then. */
export async function collectCalls(
  target: Target,
  watch: Watch,
  run: Run,
  onCall: (call: Call) => void,
  warn: Warn,
): Promise<void> {
  // A file with no name cannot be left behind.
  const file = DataFile.temporary("the probe hits");
  try {
    const path = `/proc/${process.pid}/fd/${file.descriptor}`;
    await readCalls(path, await recordHits(target, watch, run, path, warn), onCall, warn);
  } finally {
    file.close();
  }
}
