/** Reads runtimes' frames on the draining thread, since their memory soon changes, and is gone when they exit. */
import { hrtime } from "node:process";
import { archOfProcess } from "../../binary/arch/select.ts";
import type { Memory } from "../../binary/runtimes/memory/memory.ts";
import type { MemoryReader } from "../../binary/runtimes/memory/reader.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { Misc, RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import { RegisterAbi } from "../../import/records.ts";
import type { ReadingNews } from "../../import/unwind/readings.ts";
import { StackCopy } from "../../import/unwind/stack-copy.ts";
import { fromHalves, readAddress } from "../../util/address.ts";
import { stringAt } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { kernelText } from "../../util/proc.ts";
import type { Observer } from "../recorder/outlet.ts";
import { ProcessCode } from "./code-map.ts";
import { ProcessMemory } from "./process-memory.ts";
import { type RunningRuntime, readableRuntimeAt, runtimesRunningIn } from "./running.ts";

const PATH_AT: Record<number, number> = { [RecordType.Mmap]: 40, [RecordType.Mmap2]: 72 };

interface Source {
  id: number;
  running: RunningRuntime;
  /** Undefined while the runtime is starting. */
  reader?: MemoryReader<unknown>;
}

interface Watched {
  memory: Memory;
  code: ProcessCode;
  sources: Source[];
  /** Records come out of order, so they only say when to look at the process again. */
  hasChanged: boolean;
  /** What has been read of its memory is no older than this, by the samples' clock. */
  refreshedAt: number;
}

export class RuntimeObserver implements Observer {
  longestWaitMs: number | undefined;
  private readonly watched = new Map<number, Watched>();
  private readonly leaving = new Set<number>();
  private readonly copy = new StackCopy();
  private news: ReadingNews[] = [];
  private sources = 0;
  private tid = 0;

  constructor(
    private readonly send: (news: ReadingNews[]) => void,
    private readonly hasNotRunSince: (sample: Sample, event: PerfEvent) => boolean = () => false,
  ) {}

  otherRecord(type: number, record: DataView): void {
    const pid = record.byteLength >= 16 ? record.getInt32(8, true) : -1;
    if (type in PATH_AT && !(record.getUint16(4, true) & Misc.MmapData)) {
      const bytes = new Uint8Array(record.buffer, record.byteOffset, record.byteLength);
      const [path, start] = [stringAt(bytes, PATH_AT[type]), readAddress(record, 16)];
      if (readableRuntimeAt(path)) this.watch(pid);
      this.watched.get(pid)?.code.add(start, start + readAddress(record, 24), /^\/[^/]/.test(path));
    } else if (type === RecordType.Fork) {
      const parent = record.getInt32(12, true);
      if (parent !== pid && this.watched.has(parent)) this.restart(pid);
    } else if (type === RecordType.Comm && record.getUint16(4, true) & Misc.CommExec && this.watched.has(pid)) {
      this.restart(pid);
    } else if (type === RecordType.Exit && this.watched.has(pid)) this.leaving.add(pid);
  }

  sample(sample: Sample, event: PerfEvent): void {
    const process = this.watched.get(sample.pid);
    const arch = process && sample.registerAbi === RegisterAbi.Bits64 && archOfProcess("x86_64", false);
    if (!process || !arch || sample.stackSize === 0) return;
    const { copy } = this;
    const { tid, timeLow, timeHigh } = sample;
    this.tid = tid;
    if (process.hasChanged) this.findSources(process);
    const sampledNs = fromHalves(timeLow, timeHigh);
    if (sampledNs >= process.refreshedAt) {
      process.refreshedAt = Number(hrtime.bigint());
      process.memory.refresh();
    }
    copy.open(sample, event.info.registerMask, arch, -1);
    copy.loadRegisters(arch);
    const state = {
      pc: copy.sampled(arch.perfPc),
      registers: copy.registers,
      stack: copy,
      isStill: () => this.hasNotRunSince(sample, event),
    };
    for (const source of process.sources) {
      const { runtime, withBinary } = source.running;
      source.reader ??= withBinary(process.memory, (binary) =>
        unlessDamaged(() => runtime.reading?.open(binary, process.code)),
      );
      const reading = unlessDamaged(() => source.reader?.read(state, tid));
      if (!reading) continue;
      const occasion = { tid, timeLow, sampledNs, readNs: Number(hrtime.bigint()) };
      this.news.push({ kind: "reading", source: source.id, runtime: runtime.id, ...occasion, reading });
    }
  }

  beforeSending(): void {
    if (this.news.length > 0) this.send(this.news);
    this.news = [];
  }

  roundEnded(): void {
    // Its last samples may have been in another ring, which has been drained by now.
    for (const pid of this.leaving) {
      if (!/^Threads:\s*([2-9]|1\d)|^State:\s*[^ZX\s]/m.test(kernelText(`/proc/${pid}/status`) ?? "")) this.forget(pid);
    }
    this.leaving.clear();
  }

  private watch(pid: number): void {
    const known = this.watched.get(pid);
    if (known) known.hasChanged = true;
    else
      this.watched.set(pid, {
        memory: new ProcessMemory(pid, () => this.tid),
        code: new ProcessCode(),
        sources: [],
        hasChanged: true,
        refreshedAt: 0,
      });
  }

  private restart(pid: number): void {
    this.forget(pid);
    this.watch(pid);
  }

  private forget(pid: number): void {
    for (const { id } of this.watched.get(pid)?.sources ?? []) this.news.push({ kind: "ended", source: id });
    this.watched.delete(pid);
  }

  private findSources(process: Watched): void {
    process.hasChanged = false;
    process.code.addCurrent(this.tid);
    for (const running of runtimesRunningIn(this.tid)) {
      const { runtime, objection } = running;
      if (objection) this.news.push({ kind: "unread", runtime: runtime.id, objection });
      else if (!process.sources.some((source) => source.running.runtime === runtime)) {
        process.sources.push({ id: this.sources++, running });
        this.hurry(runtime);
      }
    }
  }

  private hurry({ reading }: Runtime): void {
    if (reading) this.longestWaitMs = Math.min(this.longestWaitMs ?? Number.POSITIVE_INFINITY, reading.patienceMs);
  }
}
