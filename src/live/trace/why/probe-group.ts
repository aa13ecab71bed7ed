/** A group of probe events that belongs to this process, and is removed however the process ends. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { cpus } from "node:os";
import { InputError } from "../../../util/errors.ts";
import { unlessFileProblem } from "../../../util/files.ts";
import { kernelText } from "../../../util/proc.ts";
import type { Tracefs } from "../../machine/tracefs.ts";

export type ProbeKind = "uprobe" | "kprobe";

const PREFIX = "stackproof_why_";

/**
 * Is told of the events and of perf, and removes the events once its input ends, which even SIGKILL brings about.
 * Its output is the kernel's list of probes. The kernel keeps an event until perf has let go of it.
 */
const REMOVER = `
while read -r kind value; do
  if [ "$kind" = perf ]; then perf=$value; else events="$events $value"; fi
done
[ -z "$perf" ] || kill -INT "$perf"
for event in $events; do
  until echo "-:$event" || [ -z "$perf" ] || [ $((tries += 1)) -gt 600 ]; do sleep 1; done
done`;

/** A kernel's return probe has this many slots for the calls under way in all processes, of which many may be asleep. */
export function kernelReturnType(): string {
  return `r${Math.min(4096, Math.max(128, 2 * cpus().length))}`;
}

export class ProbeGroup {
  /** Probes are shared by the whole machine, where a pid is not unique across containers. */
  readonly name = `${PREFIX}${process.pid}_${Math.random().toString(36).slice(2, 8)}`;
  private readonly eventsFile: string;
  private readonly descriptor: number;
  private readonly events = new Set<string>();
  private readonly remover: ChildProcess;
  private readonly removerEnded: Promise<unknown>;

  /** Clears what other runs have left, should their removers have been killed too. */
  constructor(
    private readonly tracefs: Tracefs,
    private readonly kind: ProbeKind,
  ) {
    this.eventsFile = `${tracefs.path}/${kind}_events`;
    if (!existsSync(this.eventsFile))
      throw new InputError(`this kernel was built without CONFIG_${kind.toUpperCase()}_EVENTS`);
    // Opening with O_TRUNC would delete everybody's probes.
    this.descriptor = openSync(this.eventsFile, constants.O_WRONLY | constants.O_APPEND);
    this.removeWhere((_group, pid) => pid === process.pid || !isAlive(pid));
    this.remover = spawn("/bin/sh", ["-c", REMOVER], { stdio: ["pipe", this.descriptor, "ignore"], detached: true });
    this.remover.stdin?.on("error", () => {});
    this.removerEnded = once(this.remover, "exit").catch(() => {});
  }

  /** Adds a probe to an event, as in `define("p", "opened", "do_open+0")`. Gives the errno name if it is refused. */
  define(type: string, event: string, rest: string): string | undefined {
    if (!this.events.has(event)) this.remover.stdin?.write(`event ${this.name}/${event}\n`);
    this.events.add(event);
    try {
      writeSync(this.descriptor, `${type}:${this.name}/${event} ${rest}\n`);
      return undefined;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code;
    }
  }

  /** The process that has the events open, or none once it has ended. */
  notePerf(pid: number | undefined): void {
    this.remover.stdin?.write(`perf ${pid ?? ""}\n`);
  }

  /** Where each of an event's fields lies in its raw data. */
  fieldOffsets(event: string): Map<string, number> {
    const format = readFileSync(`${this.tracefs.path}/events/${this.name}/${event}/format`, "utf8");
    return new Map([...format.matchAll(/(\w+);\s+offset:(\d+);/g)].map(([, name, at]) => [name, Number(at)]));
  }

  /** For each of its kernel probes, in the order defined: the hits, by any process, that the kernel had to skip. */
  missedHits(): number[] {
    const lines = (file: string): string[] => kernelText(`${this.tracefs.path}/${file}`)?.match(/^.+/gm) ?? [];
    // The profile names no groups, but lists the probes in the same order.
    const definitions = lines(`${this.kind}_events`);
    const own = lines(`${this.kind}_profile`).filter((_, at) => definitions[at]?.includes(`:${this.name}/`));
    return own.map((line) => Number(line.split(/\s+/).at(-1)));
  }

  /** The kernel takes tens of milliseconds over each probe, so other work can go on meanwhile. */
  startRemoving(): void {
    this.remover.stdin?.end();
  }

  async remove(): Promise<void> {
    this.startRemoving();
    await this.removerEnded;
    this.removeWhere((group) => group === this.name);
    closeSync(this.descriptor);
  }

  private removeWhere(isWanted: (group: string, pid: number) => boolean): void {
    const lines = readFileSync(this.eventsFile, "utf8").matchAll(
      new RegExp(`^[pr]\\d*:((${PREFIX}(\\d+)_\\w*)/\\w+) `, "gm"),
    );
    const events = new Set([...lines].filter((line) => isWanted(line[2], Number(line[3]))).map((line) => line[1]));
    // The kernel keeps an event that is in use, which protects a run in another pid namespace.
    for (const event of events) unlessFileProblem(() => writeSync(this.descriptor, `-:${event}\n`));
  }
}

function isAlive(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(kernelText(`/proc/${pid}/status`) ?? "");
}
