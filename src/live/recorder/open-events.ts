/** The open events of a recording: one for each request, task and CPU, all writing to their CPU's ring. */
import { readSync } from "node:fs";
import { EventType, softwareEvent } from "../../import/perf-data/event-names.ts";
import { AttrField } from "../../import/perf-data/format.ts";
import { InputError } from "../../util/errors.ts";
import { Attribute, type Flag, WATERMARK_AT } from "./attribute.ts";
import { type Cpu, onlineCpus } from "./cpus.ts";
import type { EventCount, OwnJob } from "./protocol.ts";
import { Ring, RingRefused } from "./ring.ts";
import { lastError, system } from "./system.ts";
import { SAMPLES_PER_TURN } from "./wait-gate.ts";

export const THIS_THREAD = 0;
export const CLOSE_ON_EXEC = 8;
export const Ioctl = {
  Enable: 0x2400,
  Disable: 0x2401,
  Period: 0x4008_2404,
  SetOutput: 0x2405,
  SetFilter: 0x4008_2406,
  Id: 0x8008_2407,
} as const;
/** Older kernels refuse these, newest first, and a recording can do without them. */
const OPTIONAL_FLAGS: Flag[] = ["buildId", "kernelSymbols", "excludeGuest"];
const TRACKING_FLAGS = [
  "mmap",
  "mmap2",
  "mmapData",
  "buildId",
  "comm",
  "commExec",
  "task",
  "contextSwitch",
  "kernelSymbols",
];
/** It still holds the largest sample. */
const SMALLEST_RING = 128 << 10;
/** The draining thread is woken when a ring is this full. */
const WAKING_SHARE = 1 / 4;
const CHAIN_SAMPLE_BYTES = 256;

export class EventRefused extends InputError {
  constructor(
    message: string,
    readonly errno: string,
  ) {
    super(message);
  }
}

export interface OpenEvent {
  name: string;
  attribute: Attribute;
  descriptors: number[];
  ids: bigint[];
  isForWaits?: boolean;
  /** For a tracepoint. If the kernel refuses it, the recording does without the event. */
  filter?: string;
  /** The same event at other rates. See `Pace` and `SlowClock`. */
  twins: OpenEvent[];
  /** What the recording says of it, if it is opened otherwise. */
  described?: Attribute;
}

export class OpenEvents {
  readonly rings: Ring[] = [];
  /** Apart, so that a burst of their samples cannot push out the records that time the waits. */
  readonly waitRings: Ring[] = [];
  readonly events: OpenEvent[];
  /** They serve the recorder, and the recording does not list them. */
  readonly unlisted: OpenEvent[] = [];
  /** In the order of the rings. */
  readonly cpus = onlineCpus();

  constructor(private readonly job: OwnJob) {
    this.events = job.events.map(({ name, attribute, isForWaits }) => ({
      name,
      isForWaits,
      attribute: new Attribute(attribute),
      descriptors: [],
      ids: [],
      twins: [],
    }));
  }

  get descriptors(): number[] {
    return this.all.flatMap(({ descriptors }) => descriptors);
  }

  get all(): OpenEvent[] {
    return [...this.events.flatMap((event) => [event, ...event.twins]), ...this.unlisted];
  }

  /** Before any is opened. It only takes samples, and they pass for the event's own. */
  addTwin(event: OpenEvent, period: number): OpenEvent {
    const attribute = event.attribute.copy().setWord(AttrField.Period, period);
    attribute.set({ frequency: false, disabled: true, enableOnExec: false });
    for (const flag of TRACKING_FLAGS) attribute.set({ [flag]: false });
    const twin = { name: event.name, attribute, descriptors: [], ids: [], twins: [] };
    event.twins.push(twin);
    return twin;
  }

  /** Before any is opened. Gives the event another period, and a twin that samples as the event would have. */
  handOverToTwin(event: OpenEvent, usualPeriod: number, ownPeriod: number): OpenEvent {
    const { attribute } = event;
    const twin = this.addTwin(event, usualPeriod);
    twin.attribute.set({ disabled: attribute.has("disabled"), enableOnExec: attribute.has("enableOnExec") });
    event.described = attribute.copy();
    attribute.setWord(AttrField.Period, ownPeriod).set({ frequency: false });
    return twin;
  }

  /** In all its tasks. */
  setEnabled({ descriptors }: OpenEvent, isEnabled: boolean): void {
    for (const descriptor of descriptors) system().ioctl(descriptor, isEnabled ? Ioctl.Enable : Ioctl.Disable, 0);
  }

  mapRings(size = this.job.ringBytes): void {
    const forWaits = this.events.find(({ isForWaits }) => isForWaits)?.attribute;
    const sampleBytes = forWaits?.view.getUint32(AttrField.UserStackSize, true) || CHAIN_SAMPLE_BYTES;
    // Waking this thread causes a switch, so the records of switches alone must not wake it again.
    const urgentBytes = this.events[0].attribute.view.getUint32(AttrField.UserStackSize, true) || CHAIN_SAMPLE_BYTES;
    try {
      this.mapEach(this.rings, size, this.job.isUrgent ? urgentBytes : size * WAKING_SHARE);
      if (forWaits) this.mapEach(this.waitRings, size, Math.min(size * WAKING_SHARE, SAMPLES_PER_TURN * sampleBytes));
    } catch (error) {
      if (!(error instanceof RingRefused) || size <= SMALLEST_RING) throw error;
      // A user's recordings share one allowance.
      this.closeRings();
      this.mapRings(size / 2);
    }
  }

  /** Each belongs to an event of this thread that never counts, so it lasts whichever tasks come and go. */
  private mapEach(rings: Ring[], size: number, wakingBytes: number): void {
    const owner = Attribute.of(EventType.Software, softwareEvent("dummy"));
    owner.set({ disabled: true, excludeKernel: true, excludeHypervisor: true, watermark: true });
    owner.view.setUint32(WATERMARK_AT, wakingBytes, true);
    for (const cpu of this.cpus) {
      const descriptor = system().perfEventOpen(owner.bytes, THIS_THREAD, cpu.number, CLOSE_ON_EXEC);
      if (descriptor < 0) throw new EventRefused("the kernel refuses perf_event_open", lastError());
      try {
        rings.push(new Ring(descriptor, size, this.job.pageSize));
      } catch (error) {
        system().close(descriptor);
        throw error;
      }
    }
  }

  /** False if the task has ended. */
  openOn(task: number): boolean {
    const { ioctl, ioctlWithBytes } = system();
    const id = new BigUint64Array(1);
    for (const event of this.all) {
      for (const [index, cpu] of this.cpus.entries()) {
        const descriptor = openEvent(event, task, cpu);
        if (descriptor === undefined) return false;
        if (event.filter && ioctlWithBytes(descriptor, Ioctl.SetFilter, Buffer.from(`${event.filter}\0`)) < 0) {
          system().close(descriptor);
          this.unlisted.splice(this.unlisted.indexOf(event), 1);
          break;
        }
        event.descriptors.push(descriptor);
        if (
          ioctlWithBytes(descriptor, Ioctl.Id, id) < 0 ||
          ioctl(descriptor, Ioctl.SetOutput, (event.isForWaits ? this.waitRings : this.rings)[index].descriptor) < 0
        )
          throw new EventRefused(`the kernel gives ${event.name} no ring buffer`, lastError());
        event.ids.push(id[0]);
      }
    }
    return true;
  }

  /** Reaches the tasks that are born from now on. For a clock it is in nanoseconds, even if a frequency was asked for. */
  setPeriod({ descriptors }: OpenEvent, period: number): void {
    for (const descriptor of descriptors)
      system().ioctlWithBytes(descriptor, Ioctl.Period, BigUint64Array.of(BigInt(period)));
  }

  disable(): void {
    for (const descriptor of this.descriptors) system().ioctl(descriptor, Ioctl.Disable, 0);
  }

  /** An inherited event counts for all of its tasks, those that have ended too. */
  counts(): EventCount[] {
    const read = new BigUint64Array(2);
    return this.events.map(({ name, descriptors }) => {
      const count = { name, value: 0, runningNs: 0 };
      for (const descriptor of descriptors) {
        if (readSync(descriptor, read, 0, read.byteLength, null) < read.byteLength) continue;
        count.value += Number(read[0]);
        count.runningNs += Number(read[1]);
      }
      return count;
    });
  }

  close(): void {
    for (const event of this.all) for (const descriptor of event.descriptors.splice(0)) system().close(descriptor);
    this.closeRings();
  }

  private closeRings(): void {
    for (const ring of [...this.rings.splice(0), ...this.waitRings.splice(0)]) {
      ring.close();
      system().close(ring.descriptor);
    }
  }
}

/** Undefined if the task has ended. */
function openEvent(event: OpenEvent, task: number, cpu: Cpu): number | undefined {
  const { attribute, name } = event;
  const open = ({ bytes }: Attribute): number => system().perfEventOpen(bytes, task, cpu.number, CLOSE_ON_EXEC);
  const forCore = forKindOfCore(attribute, cpu);
  // Arm's kernels before 6.6 take no PMU there, and find the right one by the CPU.
  let descriptor = forCore ? open(forCore) : -1;
  if (descriptor < 0) descriptor = open(attribute);
  if (descriptor >= 0) return descriptor;
  const errno = lastError();
  if (errno === "ESRCH") return undefined;
  const optional = OPTIONAL_FLAGS.find((flag) => attribute.has(flag));
  if (errno !== "EINVAL" || !optional || event.descriptors.length > 0)
    throw new EventRefused(`the kernel refuses ${name}${task === THIS_THREAD ? "" : ` for task ${task}`}`, errno);
  attribute.set({ [optional]: false });
  return openEvent(event, task, cpu);
}

/** The high half of a generic hardware event names the PMU. The recording has one event for all kinds of core. */
export function forKindOfCore(attribute: Attribute, { pmuType }: Cpu): Attribute | undefined {
  const type = attribute.view.getUint32(AttrField.Type, true);
  if (pmuType === undefined || (type !== EventType.Hardware && type !== EventType.Cache)) return undefined;
  const copy = attribute.copy();
  copy.view.setUint32(AttrField.Config + 4, pmuType, true);
  return copy;
}
