/** Starts the draining thread, and hands on what it says. */
import { join } from "node:path";
import { MessageChannel, Worker } from "node:worker_threads";
import type { Job, Message, RunEnd, ThreadData } from "../recorder/protocol.ts";
import { Queue } from "../recorder/queue.ts";

/** The thread keeps next to nothing, and V8 would otherwise reserve addresses for a full-sized heap. */
const LIMITS = { maxYoungGenerationSizeMb: 4, codeRangeSizeMb: 16 };

export class DrainingThread {
  readonly queue = new Queue();
  private readonly channel = new MessageChannel();
  private readonly worker: Worker;
  private readonly failure: Promise<never>;

  /** Starting takes a while, so make it early. It serves one job. */
  constructor() {
    const workerData: ThreadData = { port: this.channel.port2, queue: this.queue.memory };
    this.worker = new Worker(join(__dirname, "drain.cjs"), {
      ...{ workerData, transferList: [workerData.port], resourceLimits: LIMITS },
      // Files that it holds open are read after it has ended.
      trackUnmanagedFds: false,
    });
    this.failure = new Promise((_, reject) => this.worker.once("error", reject));
    this.failure.catch(() => {});
    this.worker.unref();
  }

  /** Hands over each message, until the end or until `take` throws. */
  run(job: Job, take: (message: Message) => void): Promise<RunEnd> {
    const port = this.channel.port1;
    const done = new Promise<RunEnd>((resolve, reject) => {
      port.on("message", (message: Message) => {
        try {
          take(message);
          if (message.kind === "ended") resolve(message.end);
        } catch (error) {
          reject(error);
        }
      });
    });
    port.postMessage(job);
    return Promise.race([done, this.failure]).finally(() => port.close());
  }
}
