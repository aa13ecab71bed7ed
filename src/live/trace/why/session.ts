/** One run under probes. perf limits them to the target's own processes, and changes no tracing settings. */

import { existsSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { setImmediate } from "node:timers/promises";
import { openInput } from "../../../import/open.ts";
import type { SampleRecord } from "../../../import/records.ts";
import { ringBytes } from "../../../judge/plan/allowance.ts";
import { DataFile } from "../../../util/data-file.ts";
import { InputError, type Warn } from "../../../util/errors.ts";
import { counted } from "../../../util/text.ts";
import { whyRecordingIsImpossible } from "../../doctor/checks.ts";
import { inspectHost } from "../../machine/machine.ts";
import { perfProgram } from "../../machine/perf-tool.ts";
import { openTracefs, type Tracefs, withTracefs } from "../../machine/tracefs.ts";
import { abnormalExit, holdStopSignals, runPerf } from "../../process.ts";
import { ProbeGroup, type ProbeKind } from "./probe-group.ts";

export interface Run {
  /** With `pid`, it is not traced, and only says how long to watch. */
  command: string[];
  pid?: number;
  /** perf's `--mmap-pages`. */
  mmapPages?: string;
  /** Send the command's standard output to standard error. */
  divertOutput: boolean;
  warn: Warn;
  /** Tells the user what is going on. */
  note(message: string): void;
}

/** perf starts its command once the probes are live, and ends it when the process that it watches is gone. */
const WAIT_FOR_PROCESS = `echo "note: watching process $1 until it ends; Ctrl-C stops sooner" >&2; exec sleep 2147483647`;

function refuse(problem: string, cure: string): never {
  throw new InputError(`${problem}, so any list of calls would be wrong; ${cure}`);
}

export class Session {
  isInterrupted = false;

  constructor(
    readonly tracefs: Tracefs,
    readonly group: ProbeGroup,
    /** Of perf's recording. */
    readonly path: string,
    private readonly run: Run,
    private readonly ringPages: number,
  ) {}

  announceKernelProbes(count: number): void {
    this.run.note(`setting ${counted(count, "kernel probe")}, which cost every process while they are set`);
  }

  /** `ProbeGroup.define`, for when there are so many that the user may give up. */
  async define(type: string, event: string, rest: string): Promise<string | undefined> {
    await this.stopIfInterrupted();
    return this.group.define(type, event, rest);
  }

  /** `events` are perf's options that choose them. */
  async record(events: string[]): Promise<void> {
    await this.stopIfInterrupted();
    const { command, pid, mmapPages, divertOutput, warn } = this.run;
    const quick = ["--quiet", "--no-buildid", "--no-buildid-cache"];
    // perf's own clock may differ between CPUs, and a thread can move in mid-call.
    const options = [...quick, "--clockid=monotonic", "-m", mmapPages ?? String(this.ringPages), ...events];
    const target = pid === undefined ? [] : ["-p", String(pid)];
    const workload = command.length ? command : ["sh", "-c", WAIT_FOR_PROCESS, "sh", String(pid)];
    const perf = withTracefs([perfProgram(), "record", ...options, ...target, "-o", this.path, "--", ...workload]);
    const stdout = divertOutput ? process.stderr : "inherit";
    try {
      const exit = await runPerf(perf, ["inherit", stdout, "inherit"], (own) => this.group.notePerf(own));
      const remark = pid === undefined ? abnormalExit(exit) : undefined;
      if (remark) warn(remark);
    } finally {
      this.group.notePerf(undefined);
    }
  }

  /** Delivers the hits in time order. If some were lost it throws at the end, so show nothing before then. */
  async read(onSample: (sample: SampleRecord, eventName: string) => void): Promise<void> {
    this.group.startRemoving();
    const notStarted = (): never => {
      if (this.isInterrupted) throw new InputError("interrupted before the probes were live");
      if (this.run.pid !== undefined) requireProcess(this.run.pid);
      return refuse("perf did not record the command", "try a smaller --mmap-pages");
    };
    if (statSync(this.path).size === 0) notStarted();
    const incomplete = (): never => refuse("perf's recording is incomplete", `check for space in ${tmpdir()}`);
    const input = await openInput(this.path, incomplete);
    try {
      if (input.kind !== "perf.data") return notStarted();
      const ignore = (): void => {};
      let started = false;
      await input.read({
        mapping: ignore,
        comm: (_pid, _tid, _name, isExec) => {
          started ||= isExec || this.run.pid !== undefined;
        },
        fork: ignore,
        kernelSymbol: ignore,
        sample: (sample) => onSample(sample, input.info.events[sample.event].name),
      });
      const lost = counted(input.info.lostSamples, "probe hit");
      if (input.info.lostSamples > 0)
        refuse(`the kernel lost ${lost}`, "raise --mmap-pages, or watch a function that runs less often");
      if (!started) notStarted();
    } finally {
      input.close();
    }
  }

  private async stopIfInterrupted(): Promise<void> {
    await setImmediate();
    if (this.isInterrupted) throw new InputError("interrupted before the probes were live");
  }
}

function requireProcess(pid: number): void {
  if (!existsSync(`/proc/${pid}`)) throw new InputError(`there is no process ${pid}`);
}

/** Returns once the probes are gone. Show the results inside `use`, since that can take a while. */
export async function withSession<T>(kind: ProbeKind, run: Run, use: (session: Session) => Promise<T>): Promise<T> {
  const host = inspectHost();
  const obstacle = whyRecordingIsImpossible(host);
  if (obstacle) throw new InputError(obstacle);
  if (run.pid !== undefined) requireProcess(run.pid);
  const tracefs = await openTracefs();
  // A file with no name cannot be left behind.
  const file = DataFile.temporary("the probe hits");
  let session: Session | undefined;
  const release = holdStopSignals(() => {
    if (session) session.isInterrupted = true;
  });
  try {
    const path = `/proc/${process.pid}/fd/${file.descriptor}`;
    session = new Session(tracefs, new ProbeGroup(tracefs, kind), path, run, ringBytes(host) / host.pageSize);
    return await use(session);
  } finally {
    await session?.group.remove();
    release();
    file.close();
    tracefs.close();
  }
}
