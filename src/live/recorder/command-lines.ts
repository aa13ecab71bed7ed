/** Reads each process's command line while it lives, since the kernel's records give only 15 letters of its name. */
import type { EventTable } from "../../import/perf-data/event-table.ts";
import { Misc, RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { RecordedProcess } from "../../profile/recording-info.ts";
import { remember } from "../../util/memo.ts";
import { kernelTextHead } from "../../util/proc.ts";
import type { Observer } from "./outlet.ts";
import type { CommandLine } from "./protocol.ts";

const [MAX_LINE_BYTES, MAX_BYTES] = [1 << 15, 1 << 24];
/** While programs are being started, the rings are drained this often, so that the short ones are still there. */
const [HURRIED_WAIT_MS, HURRY_FOR_MS] = [4, 1000];

export class CommandLines implements Observer {
  readonly lines: CommandLine[] = [];
  private readonly seen = new Set<number>();
  /** An exec is reported a little before the new arguments are in place. */
  private unfinished: Omit<CommandLine, "words">[] = [];
  private bytes = 0;
  private hurriesUntil = 0;

  constructor(private readonly events: EventTable) {}

  get longestWaitMs(): number | undefined {
    return performance.now() < this.hurriesUntil ? HURRIED_WAIT_MS : undefined;
  }

  otherRecord(type: number, record: DataView): void {
    if ((type !== RecordType.Comm && type !== RecordType.Fork) || record.byteLength < 16) return;
    const pid = record.getInt32(8, true);
    if (type === RecordType.Fork) {
      if (pid !== record.getInt32(12, true)) this.seen.delete(pid);
    } else if (record.getUint16(4, true) & Misc.CommExec) {
      if (this.seen.size > 0) this.hurriesUntil = performance.now() + HURRY_FOR_MS;
      const time = this.events.nanosecondsOf(record) ?? 0;
      if (!this.read(pid, time)) this.unfinished.push({ pid, time });
    }
  }

  /** For a process that was there already, or that was only forked. */
  sample({ pid, timeLow, timeHigh }: Sample): void {
    if (pid > 0 && !this.seen.has(pid)) this.read(pid, timeHigh * 2 ** 32 + timeLow);
  }

  roundEnded(): void {
    for (const { pid, time } of this.unfinished) this.read(pid, time);
    this.unfinished = [];
  }

  private read(pid: number, time: number): boolean {
    this.seen.add(pid);
    const raw = this.bytes < MAX_BYTES ? kernelTextHead(`/proc/${pid}/cmdline`, MAX_LINE_BYTES) : undefined;
    if (!raw) return raw === undefined;
    const words = Buffer.from(raw, "latin1").toString().split("\0");
    // A program that sets its own title pads it with zeros.
    while (words.at(-1) === "") words.pop();
    this.bytes += raw.length;
    if (words.length > 0) this.lines.push({ pid, time, words: raw.length < MAX_LINE_BYTES ? words : [...words, "…"] });
    return true;
  }
}

/** A line that was read before a process's last exec is another program's. */
export function addCommands(processes: readonly RecordedProcess[], lines: readonly CommandLine[]): void {
  const byPid = new Map<number, CommandLine[]>();
  for (const line of lines) remember(byPid, line.pid, () => []).push(line);
  for (const process of processes) {
    const { pid, start = 0, exec = start, end = Number.POSITIVE_INFINITY } = process;
    process.command = byPid.get(pid)?.findLast(({ time }) => time >= exec && time <= end)?.words;
  }
}
