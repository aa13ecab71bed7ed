/** Runs a command under probes. perf limits them to the command's own processes, and changes no tracing settings. */
import { closeSync, openSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { DataFile } from "../../input/data-file.ts";
import { openInput } from "../../input/open.ts";
import { ringBytes } from "../../plan/allowance.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import { whyRecordingIsImpossible } from "../doctor/checks.ts";
import { inspectHost } from "../machine/machine.ts";
import { openTracefs, withTracefs } from "../machine/tracefs.ts";
import type { Target } from "../probe/target.ts";
import { abnormalExit, holdStopSignals, runPerf } from "../process.ts";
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
  // perf's own clock may differ between CPUs, and a thread can move in mid-call.
  const options = [
    ...quick,
    "--clockid=monotonic",
    "-m",
    run.mmapPages ?? String(ringPages),
    ...events.flatMap((event) => ["-e", event]),
  ];
  return withTracefs(["perf", "record", ...options, "-o", output, "--", ...run.command]);
}

async function recordHits(target: Target, watch: Watch, run: Run, output: string, warn: Warn): Promise<ProbeEvents> {
  const host = inspectHost();
  const obstacle = whyRecordingIsImpossible(host);
  if (obstacle) throw new InputError(obstacle);
  const tracefs = await openTracefs();
  // The kernel's notation has no way to quote a path, but it follows this link.
  const binary = openSync(target.path, "r");
  const release = holdStopSignals();
  let group: ProbeGroup | undefined;
  try {
    group = new ProbeGroup(tracefs);
    const events = new ProbeEvents(group, target, `/proc/self/fd/${binary}`, watch.points);
    const command = perfCommand(run, ringBytes(host) / host.pageSize, events.names(), output);
    const remark = abnormalExit(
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

function refuse(problem: string, cure: string): never {
  throw new InputError(`${problem}, so any list of calls would be wrong; ${cure}`);
}

async function readCalls(path: string, events: ProbeEvents, onCall: (call: Call) => void): Promise<void> {
  const notStarted = (): never => refuse("perf did not record the command", "try a smaller --mmap-pages");
  if (statSync(path).size === 0) notStarted();
  const input = await openInput(path, () => refuse("perf's recording is incomplete", `check for space in ${tmpdir()}`));
  try {
    if (input.kind !== "perf.data") return notStarted();
    const tracker = new CallTracker(onCall);
    const ignore = (): void => {};
    let started = false;
    await input.read({
      mapping: ignore,
      comm: (_pid, _tid, _name, isExec) => {
        started ||= isExec;
      },
      fork: ignore,
      kernelSymbol: ignore,
      sample: (sample) => tracker.add(events.decode(sample, input.info.events[sample.event].name)),
    });
    const lost = input.info.lostSamples;
    if (lost > 0)
      refuse(
        `the kernel lost ${counted(lost, "probe hit")}`,
        "raise --mmap-pages, or watch a function that runs less often",
      );
    if (!started) notStarted();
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
    await readCalls(path, await recordHits(target, watch, run, path, warn), onCall);
  } finally {
    file.close();
  }
}
