import { availableParallelism } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { isIdentified } from "../../locate/kernel.ts";
import type { Locator } from "../../locate/locator.ts";
import type { FrameId } from "../../profile/frames.ts";
import type { Profile } from "../../profile/profile.ts";
import { limitOn } from "../../util/proc.ts";
import type { FoundSymbol } from "../symbolizer.ts";
import { type Answer, identityOf, NO_NAME, type Request, type Setup } from "./messages.ts";

/** A smaller recording is read before a thread could start. */
const FEWEST_BYTES = 8 << 20;

export interface EarlyName {
  symbol: FoundSymbol | undefined;
  /** Outermost first. */
  inlined: (string | undefined)[];
}

/** Names frames on a second core while the first reads the recording. Whatever it leaves out is named as usual. */
export class NamingThread {
  private worker: Worker | undefined;
  private answer: Promise<Answer | undefined> = Promise.resolve(undefined);
  private sentModules = 0;
  private sentFrames = 0;

  constructor(
    private readonly profile: Profile,
    private readonly locator: Locator,
    private readonly script = join(__dirname, "naming-worker.cjs"),
  ) {}

  get isRunning(): boolean {
    return this.worker !== undefined;
  }

  /** Hands over the frames that are new. `size` is the recording's. */
  catchUp(size: number): void {
    // A thread reserves most of a gigabyte of addresses.
    const isAffordable = (): boolean =>
      availableParallelism() > 1 && limitOn("address space") === Number.POSITIVE_INFINITY;
    if (!this.worker && size >= FEWEST_BYTES && isAffordable()) this.start();
    this.send(false);
  }

  /** By frame. */
  async finish(): Promise<Map<FrameId, EarlyName>> {
    this.send(true);
    const answer = await this.answer;
    this.close();
    for (const message of answer?.warnings ?? []) this.locator.recordedHost.warn(message);
    return answer ? this.accepted(answer) : new Map();
  }

  close(): void {
    this.worker?.terminate();
  }

  private start(): void {
    const { symfs, buildIdDir, debugDirs, kallsyms, vmlinux, archiveDirs, recordedAt, createdAt } =
      this.locator.recordedHost.places.options;
    const options = { symfs, buildIdDir, debugDirs, kallsyms, vmlinux, archiveDirs, recordedAt, createdAt };
    const workerData: Setup = { info: this.profile.info, options };
    const worker = new Worker(this.script, { workerData });
    this.worker = worker;
    // If it fails, the main thread will meet the same trouble and report it.
    this.answer = new Promise((resolve) => worker.once("message", resolve).on("error", () => resolve(undefined)));
  }

  private send(isLast: boolean): void {
    const { frames, modules } = this.profile;
    if (!this.worker) return;
    // Only the whole recording can tell whether a kallsyms that was given is its kernel's.
    const { recordedHost } = this.locator;
    const sendsKernel = isIdentified(recordedHost, this.locator.kernel()) && !recordedHost.places.options.kallsyms;
    const numbers: number[] = [];
    for (; this.sentFrames < frames.size; this.sentFrames++) {
      const { module, epoch } = frames.image(this.sentFrames);
      const isSent = module.kind === "file" || (module.kind === "kernel" && epoch === 0 && sendsKernel);
      if (isSent) numbers.push(this.sentFrames, module.id, frames.lookupOffset(this.sentFrames));
    }
    const request: Request = { modules: modules.slice(this.sentModules), frames: Float64Array.from(numbers), isLast };
    this.sentModules = modules.length;
    this.worker.postMessage(request);
  }

  private accepted({ names, rows, identities }: Answer): Map<FrameId, EarlyName> {
    const { frames, modules } = this.profile;
    const agrees = modules.map(
      (module) => identities.has(module.id) && identities.get(module.id) === identityOf(this.locator, module),
    );
    const found = new Map<FrameId, EarlyName>();
    for (let at = 0; at < rows.length; at += 5 + rows[at + 4]) {
      const frame = rows[at] | 0;
      const module = frames.module(frame);
      if (!agrees[module.id]) continue;
      const name = rows[at + 1];
      const symbol =
        name === NO_NAME ? undefined : { name: names[name], distance: rows[at + 2], named: rows[at + 3] === 1 };
      const inlined: EarlyName["inlined"] = [];
      for (let index = 0; index < rows[at + 4]; index++) inlined.push(names[rows[at + 5 + index]]);
      found.set(frame, { symbol, inlined });
    }
    return found;
  }
}
