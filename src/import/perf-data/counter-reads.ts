/**
 * Under `-e '{cpu-clock,page-faults}:S'` only the first event takes samples, and each holds the running count of every
 * event in the group. What a count has grown by since the last sample is charged to this one's stack.
 */
import { remember } from "../../util/memo.ts";
import type { PerfEvent } from "./event.ts";
import type { EventTable } from "./event-table.ts";
import { ReadFormat, readUnsigned } from "./format.ts";
import type { Sample } from "./sample.ts";

/** How long an event was wanted, and how long it had a counter: by id, since a task has one for each CPU. */
interface Turns {
  enabledNs: number;
  runningNs: Map<number, number>;
}

const BOTH_TIMES = ReadFormat.TimeEnabled | ReadFormat.TimeRunning;

export class CounterReads {
  private readonly counts = new Map<string, number>();
  /** By event, and by the task or the CPU that it counts for. */
  private readonly turns: Map<string, Turns>[] = [];

  constructor(
    private readonly events: EventTable,
    private readonly deliver: (sample: Sample) => void,
  ) {}

  /** Delivers the sample, and then the same again for each other event whose count has grown. */
  split(leader: PerfEvent, sample: Sample): void {
    const { view, rawSize } = sample;
    const at = sample.start + leader.variableAt;
    const isGroup = (leader.readFormat & ReadFormat.Group) !== 0;
    // A group is: size, times, (count, id)... One event alone is: count, times, id.
    const first = at + 8 + leader.readOnceBytes;
    const size = isGroup ? readUnsigned(view, at) : 1;
    if (size === 0) this.deliver(sample);
    for (let index = 0; index < size; index++) {
      const countAt = isGroup ? first + index * leader.readEachBytes : at;
      const id = readUnsigned(view, isGroup ? countAt + 8 : first);
      const growth = this.growthOf(leader.isInherited ? `${id}/${sample.tid}` : `${id}`, readUnsigned(view, countAt));
      const event = index === 0 ? leader : this.events.withId(id);
      if (event && (leader.readFormat & BOTH_TIMES) === BOTH_TIMES) this.noteTurns(event, id, sample, at + 8);
      if (!event || (index > 0 && growth === 0)) continue;
      if (event !== leader) event.follow(leader);
      sample.event = event.index;
      sample.isRepeat = index > 0;
      sample.countedPeriod = growth;
      // A tracepoint's data describes the leader's hit alone.
      if (index > 0) sample.rawSize = 0;
      this.deliver(sample);
    }
    Object.assign(sample, { event: leader.index, isRepeat: false, countedPeriod: 0, rawSize });
  }

  /** For how much of the time an event had a counter, where its samples say. */
  countedShare(event: number): number {
    let [enabled, running] = [0, 0];
    for (const { enabledNs, runningNs } of this.turns[event]?.values() ?? []) {
      enabled += enabledNs;
      for (const time of runningNs.values()) running += time;
    }
    return enabled > 0 && running > 0 ? Math.min(running / enabled, 1) : 1;
  }

  private noteTurns({ index, info }: PerfEvent, id: number, { view, tid }: Sample, timesAt: number): void {
    this.turns[index] ??= new Map();
    const owner = info.opened?.target === "cpus" ? `cpu ${id}` : `task ${tid}`;
    const turns = remember(this.turns[index], owner, () => ({ enabledNs: 0, runningNs: new Map() }));
    turns.enabledNs = Math.max(turns.enabledNs, readUnsigned(view, timesAt));
    turns.runningNs.set(id, readUnsigned(view, timesAt + 8));
  }

  private growthOf(counter: string, count: number): number {
    const before = this.counts.get(counter) ?? 0;
    this.counts.set(counter, count);
    // A new thread with an old one's id counts from 0 again.
    return count >= before ? count - before : count;
  }
}
