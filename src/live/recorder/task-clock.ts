/** Counts the CPU time of the recorded tasks, whatever is sampled, and reports each task's own when it ends. */

import { readSync } from "node:fs";
import { EventType, softwareEvent } from "../../import/perf-data/event-names.ts";
import { AttrField, ReadFormat, RecordType, SampleField } from "../../import/perf-data/format.ts";
import { Attribute } from "./attribute.ts";
import { onlineCpus } from "./cpus.ts";
import { CLOSE_ON_EXEC, Ioctl, type OpenEvent, THIS_THREAD } from "./open-events.ts";
import type { Outlet } from "./outlet.ts";
import { Ring, RingRefused } from "./ring.ts";
import { lastError, system } from "./system.ts";

const ANY_CPU = -1;
/** Room for over a thousand exits. The draining thread is woken when it is half full. */
const RING_BYTES = 64 << 10;
/** Each fork makes an event for each CPU, so on a larger machine only the sum is counted. */
const MOST_CPUS = 32;
const { Tid, Time, Id, StreamId, Cpu, Identifier } = SampleField;
const [COUNT_AT, RUNNING_AT] = [16, 24];

/** It has rings of its own: an ending task reports into every CPU's, which is not safe beside that CPU's samples. */
export class TaskClock {
  readonly rings: Ring[] = [];
  private readonly descriptors: number[] = [];
  private readonly attribute = Attribute.of(EventType.Software, softwareEvent("task-clock"));
  private isComplete = true;

  /** Its reports have the layout of the first event's, and pass for those. */
  constructor(private readonly first: OpenEvent) {
    const { attribute } = first;
    const fields =
      attribute.view.getUint32(AttrField.SampleType, true) & (Tid | Time | Id | StreamId | Cpu | Identifier);
    this.attribute.setWord(AttrField.SampleType, fields).setWord(AttrField.ReadFormat, ReadFormat.TimeRunning);
    // That only keeps it from sampling there. It still counts all the time.
    this.attribute.set({ excludeKernel: true, excludeHypervisor: true, sampleIdAll: true });
    for (const flag of ["disabled", "enableOnExec", "inherit"] as const)
      this.attribute.set({ [flag]: attribute.has(flag) });
  }

  openOn(task: number, cpu = ANY_CPU): void {
    const descriptor = system().perfEventOpen(this.attribute.bytes, task, cpu, CLOSE_ON_EXEC);
    if (descriptor >= 0) this.descriptors.push(descriptor);
    else this.isComplete &&= lastError() === "ESRCH";
  }

  /** For the command that this thread will start. Where no more memory may be locked, there is only the sum. */
  openForCommand(pageSize: number): void {
    const cpus = onlineCpus().map(({ number }) => number);
    const countsEachTask = cpus.length <= MOST_CPUS;
    this.attribute.set({ countsEachTask });
    for (const cpu of countsEachTask ? cpus : [ANY_CPU]) this.openOn(THIS_THREAD, cpu);
    try {
      for (const descriptor of countsEachTask && this.isComplete ? this.descriptors : [])
        this.rings.push(new Ring(descriptor, Math.max(RING_BYTES, pageSize), pageSize));
    } catch (error) {
      if (!(error instanceof RingRefused)) throw error;
      for (const ring of this.rings.splice(0)) ring.close();
    }
  }

  drain(outlet: Outlet): void {
    const { idFromEnd, info } = outlet.events.all[0];
    const record = (bytes: Uint8Array, view: DataView, at: number, size: number): void => {
      if (view.getUint32(at, true) !== RecordType.Read || view.getBigUint64(at + RUNNING_AT, true) === 0n) return;
      const report = Buffer.from(bytes.subarray(at, at + size));
      if (idFromEnd > 0) report.writeBigUInt64LE(this.first.ids[0], size - idFromEnd);
      if (info.periodUnit !== "nanoseconds") report.writeBigUInt64LE(0n, COUNT_AT);
      outlet.append(report);
    };
    for (const ring of this.rings) ring.drain({ record });
  }

  disable(): void {
    for (const descriptor of this.descriptors) system().ioctl(descriptor, Ioctl.Disable, 0);
  }

  /** Of all the tasks, those that have ended too. */
  totalNs(): number | undefined {
    const read = new BigUint64Array(2);
    let total = 0;
    for (const descriptor of this.descriptors)
      if (readSync(descriptor, read, 0, read.byteLength, null) === read.byteLength) total += Number(read[1]);
    return this.isComplete ? total : undefined;
  }

  close(): void {
    for (const ring of this.rings) ring.close();
    for (const descriptor of this.descriptors) system().close(descriptor);
  }
}
