import { WaitFlag } from "../../profile/profile.ts";
import { Column } from "../../util/column.ts";

export type WaitId = number;
export const NO_WAIT: WaitId = -1;

/** Every time that a thread was off the CPU, with or without a sample. The columns are those of the profile's waits. */
export class WaitLog {
  length = 0;
  readonly task = new Column(Int32Array);
  readonly start = new Column(Float64Array);
  readonly blocked = new Column(Float64Array);
  readonly runnable = new Column(Float64Array);
  readonly unknown = new Column(Float64Array);
  readonly flags = new Column(Uint8Array);
  /** For a thread that was found asleep, and so has no kernel stack to say it. */
  readonly syscalls = new Map<WaitId, string>();
  /** The task plus one. */
  private readonly wakers = new Column(Int32Array);

  add(task: number, start: number): WaitId {
    this.task.set(this.length, task);
    this.start.set(this.length, start);
    return this.length++;
  }

  mark(wait: WaitId, flag: keyof typeof WaitFlag): void {
    this.flags.set(wait, this.flags.get(wait) | WaitFlag[flag]);
  }

  has(wait: WaitId, flag: keyof typeof WaitFlag): boolean {
    return (this.flags.get(wait) & WaitFlag[flag]) !== 0;
  }

  wokenBy(wait: WaitId, task: number): void {
    this.wakers.set(wait, task + 1);
    this.mark(wait, "Split");
  }

  /** The task that was running when the wait was ended, or -1. */
  wakerOf(wait: WaitId): number {
    return this.wakers.get(wait) - 1;
  }

  lengthOf(wait: WaitId): number {
    return this.blocked.get(wait) + this.runnable.get(wait);
  }

  totals(): Record<"blocked" | "runnable" | "unknown", number> {
    const sumOf = (column: Column<Float64Array>): number => column.first(this.length).reduce((sum, ns) => sum + ns, 0);
    return { blocked: sumOf(this.blocked), runnable: sumOf(this.runnable), unknown: sumOf(this.unknown) };
  }
}
