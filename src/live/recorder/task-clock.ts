/** Counts the CPU time of the recorded tasks, whatever is sampled, and reports each task's own when it ends. */

import { readSync } from "node:fs";
import { EventType, softwareEvent } from "../../import/perf-data/event-names.ts";
import { AttrField, ReadFormat, RecordType, SampleField } from "../../import/perf-data/format.ts";
import { Attribute } from "./attribute.ts";
import { CLOSE_ON_EXEC, Ioctl, type OpenEvent, THIS_THREAD } from "./open-events.ts";
import type { Outlet } from "./outlet.ts";
import { Ring, RingRefused } from "./ring.ts";
import { lastError, system } from "./system.ts";

const ANY_CPU = -1;
/** Room for some 2,500 exits between two rounds. */
const RING_BYTES = 128 << 10;
const { Tid, Time, Id, StreamId, Cpu, Identifier } = SampleField;
const COUNT_AT = 16;

/**
 * It is one event for all CPUs, with a ring of its own. An event for each CPU would make an ending task write into other
 * CPUs' rings, which is not safe. These reports are written under one lock.
 */
export class TaskClock {
  private readonly descriptors: number[] = [];
  private readonly attribute = Attribute.of(EventType.Software, softwareEvent("task-clock"));
  private ring: Ring | undefined;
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

  openOn(task: number): void {
    const descriptor = system().perfEventOpen(this.attribute.bytes, task, ANY_CPU, CLOSE_ON_EXEC);
    if (descriptor >= 0) this.descriptors.push(descriptor);
    else this.isComplete &&= lastError() === "ESRCH";
  }

  /** For the command that this thread will start. Where no more memory may be locked, there is only the sum. */
  openForCommand(pageSize: number): void {
    this.attribute.set({ countsEachTask: true });
    this.openOn(THIS_THREAD);
    // An inherited event for all CPUs can have no ring, but can write to another's.
    const owner = Attribute.of(EventType.Software, softwareEvent("dummy"));
    owner.set({ disabled: true, excludeKernel: true, excludeHypervisor: true });
    const descriptor = system().perfEventOpen(owner.bytes, THIS_THREAD, ANY_CPU, CLOSE_ON_EXEC);
    try {
      this.ring = new Ring(descriptor, Math.max(RING_BYTES, pageSize), pageSize);
      system().ioctl(this.descriptors[0] ?? -1, Ioctl.SetOutput, descriptor);
    } catch (error) {
      system().close(descriptor);
      if (!(error instanceof RingRefused)) throw error;
    }
  }

  drain(outlet: Outlet): void {
    const { idFromEnd, info } = outlet.events.all[0];
    this.ring?.drain({
      record: (bytes, view, at, size) => {
        if (view.getUint32(at, true) !== RecordType.Read) return;
        const report = Buffer.from(bytes.subarray(at, at + size));
        if (idFromEnd > 0) report.writeBigUInt64LE(this.first.ids[0], size - idFromEnd);
        if (info.periodUnit !== "nanoseconds") report.writeBigUInt64LE(0n, COUNT_AT);
        outlet.append(report);
      },
    });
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
    this.ring?.close();
    for (const descriptor of [...this.descriptors, this.ring?.descriptor ?? -1]) system().close(descriptor);
  }
}
