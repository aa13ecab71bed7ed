/**
 * Under `-e '{cpu-clock,page-faults}:S'` only the first event takes samples, and each holds the running count of every
 * event in the group. What a count has grown by since the last sample is charged to this one's stack.
 */
import type { PerfEvent } from "./event.ts";
import type { EventTable } from "./event-table.ts";
import { ReadFormat, readUnsigned } from "./format.ts";
import type { Sample } from "./sample.ts";

export class CounterReads {
  private readonly counts = new Map<string, number>();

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

  private growthOf(counter: string, count: number): number {
    const before = this.counts.get(counter) ?? 0;
    this.counts.set(counter, count);
    // A new thread with an old one's id counts from 0 again.
    return count >= before ? count - before : count;
  }
}
