/** A group of uprobe events that belongs to this process. */
import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { unlessFileProblem } from "../../input/files.ts";
import { InputError } from "../../util/errors.ts";
import { kernelText } from "../../util/proc.ts";
import type { Tracefs } from "../machine/tracefs.ts";

const PREFIX = "stackproof_why_";

export class ProbeGroup {
  /** Probes are shared by the whole machine, where a pid is not unique across containers. */
  readonly name = `${PREFIX}${process.pid}_${Math.random().toString(36).slice(2, 8)}`;
  private readonly eventsFile: string;

  /** Clears what runs that were killed have left. */
  constructor(private readonly tracefs: Tracefs) {
    this.eventsFile = `${tracefs.path}/uprobe_events`;
    if (!existsSync(this.eventsFile)) throw new InputError("this kernel was built without CONFIG_UPROBE_EVENTS");
    this.removeWhere((_group, pid) => pid === process.pid || !isAlive(pid));
  }

  /** Adds a line of `uprobe_events`, and gives the errno name if the kernel refuses it. */
  define(line: string): string | undefined {
    try {
      this.write(line);
      return undefined;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code;
    }
  }

  /** Where each of an event's fields lies in its raw data. */
  fieldOffsets(event: string): Map<string, number> {
    const format = readFileSync(`${this.tracefs.path}/events/${this.name}/${event}/format`, "utf8");
    return new Map([...format.matchAll(/(\w+);\s+offset:(\d+);/g)].map(([, name, at]) => [name, Number(at)]));
  }

  remove(): void {
    this.removeWhere((group) => group === this.name);
  }

  private removeWhere(isWanted: (group: string, pid: number) => boolean): void {
    const lines = readFileSync(this.eventsFile, "utf8").matchAll(
      new RegExp(`^[pr]:((${PREFIX}(\\d+)_\\w*)/\\w+) `, "gm"),
    );
    const events = new Set([...lines].filter((line) => isWanted(line[2], Number(line[3]))).map((line) => line[1]));
    // The kernel keeps an event that is in use, which protects a run in another pid namespace.
    for (const event of events) unlessFileProblem(() => this.write(`-:${event}`));
  }

  private write(line: string): void {
    // Opening with O_TRUNC would delete everybody's probes.
    const descriptor = openSync(this.eventsFile, constants.O_WRONLY | constants.O_APPEND);
    try {
      writeSync(descriptor, `${line}\n`);
    } finally {
      closeSync(descriptor);
    }
  }
}

function isAlive(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(kernelText(`/proc/${pid}/status`) ?? "");
}
