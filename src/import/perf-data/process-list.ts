/** Follows forks, execs and exits, to say which process started which, and for how long each lived. */
import type { RecordedProcess } from "../../profile/recording-info.ts";
import { stringAt, viewOf } from "../../util/cursor.ts";
import type { EventTable } from "./event-table.ts";
import { Misc, RecordType } from "./format.ts";

interface Living {
  process: RecordedProcess;
  threads: Set<number>;
}

export class ProcessList {
  readonly all: RecordedProcess[] = [];
  private readonly byPid = new Map<number, Living>();

  constructor(private readonly events: EventTable) {}

  record(type: number, record: Uint8Array): void {
    if (type !== RecordType.Fork && type !== RecordType.Exit && type !== RecordType.Comm) return;
    const view = viewOf(record);
    const [misc, pid] = [view.getUint16(4, true), view.getInt32(8, true)];
    const tid = view.getInt32(type === RecordType.Comm ? 12 : 16, true);
    const time = this.events.nanosecondsOf(view) || undefined;
    if (type === RecordType.Fork && pid === tid) {
      const [parent, isNew] = [view.getInt32(12, true), !(misc & Misc.ForkOfExisting)];
      if (isNew) this.add({ pid, start: time, name: this.byPid.get(parent)?.process.name });
      if (parent > 0 && parent !== pid) this.of(pid).process.parent = parent;
    }
    const { process, threads } = this.of(pid);
    if (type === RecordType.Comm && pid === tid) process.name = stringAt(record, 16);
    if (type === RecordType.Comm && misc & Misc.CommExec) {
      process.exec = time;
      // The recorded command was forked before the recording began.
      process.start ??= time;
      threads.clear();
    }
    if (type === RecordType.Exit) threads.delete(tid);
    else threads.add(tid);
    process.end = threads.size === 0 ? time : undefined;
  }

  private of(pid: number): Living {
    return this.byPid.get(pid) ?? this.add({ pid });
  }

  private add(process: RecordedProcess): Living {
    const living = { process, threads: new Set([process.pid]) };
    this.all.push(process);
    this.byPid.set(process.pid, living);
    return living;
  }
}
