/** The draining thread, built as a script of its own. It does nothing slow, so that the kernel's rings never fill. */
import { workerData } from "node:worker_threads";
import { InputError } from "../../util/errors.ts";
import { RuntimeObserver } from "../runtimes/observer.ts";
import { CommandLines } from "./command-lines.ts";
import { EventRefused } from "./open-events.ts";
import { Outlet } from "./outlet.ts";
import { recordOwn } from "./own-source.ts";
import { recordWithPerf } from "./perf-source.ts";
import type { Job, ThreadData } from "./protocol.ts";
import { Queue } from "./queue.ts";

const { port, queue } = workerData as ThreadData;

async function run(job: Job): Promise<void> {
  const outlet = new Outlet(new Queue(queue), (message) => port.postMessage(message));
  // perf hands its records on too late for that.
  if (job.kind === "own" && process.arch === "x64")
    outlet.observers.push(
      new RuntimeObserver(
        (news) => outlet.send({ kind: "readings", news }),
        (sample, event) => outlet.isStill(sample, event),
      ),
    );
  const commands = new CommandLines(outlet.events);
  outlet.observers.push(commands);
  try {
    const end = job.kind === "own" ? recordOwn(job, outlet) : await recordWithPerf(job, outlet);
    outlet.flush(true);
    outlet.send({ kind: "ended", end: { ...end, commands: commands.lines } });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    outlet.send({
      kind: "failed",
      message: error.message,
      errno: error instanceof EventRefused ? error.errno : undefined,
    });
  }
}

port.once("message", run);
