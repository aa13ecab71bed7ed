import { setImmediate } from "node:timers/promises";
import type { RecordingInfo } from "../../profile/recording-info.ts";
import type { DataFile } from "../../util/data-file.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import type { RecordSink } from "../records.ts";
import { Dispatcher, type RawRecordSink } from "./dispatcher.ts";
import { Header } from "./header.ts";
import type { Sample } from "./sample.ts";
import { type ScanContext, Scanner } from "./scanner.ts";
import { TimeOrder } from "./time-order.ts";

export type Progress = (bytesDone: number, bytesTotal: number | undefined) => void;

const BUSY_MILLISECONDS = 25;
/** A `--threads` file holds one ring buffer, where only an interrupt can put one record ahead of an older one. */
const THREAD_DISORDER_NANOSECONDS = 50e6;

/** An open perf.data. It owns its files, and closes them if the header is refused. */
export class PerfDataInput {
  readonly kind = "perf.data";
  readonly header: Header;
  readonly info: RecordingInfo;
  /** The `data.N` files of `perf record --threads`. */
  readonly threadFiles: DataFile[] = [];

  constructor(
    readonly file: DataFile,
    private readonly warn: Warn,
  ) {
    try {
      this.header = new Header(file, warn);
    } catch (error) {
      file.close();
      throw error;
    }
    this.info = this.header.info;
  }

  /** Delivers every record in time order. Call it once. */
  read(sink: RecordSink, progress?: Progress): Promise<void> {
    return this.deliver(new Dispatcher(this.header, sink), this.warn, progress);
  }

  /** The same files, ready for another `read`. They stay this input's to close. */
  rewound(): PerfDataInput {
    const input = new PerfDataInput(this.file, this.warn);
    input.threadFiles.push(...this.threadFiles);
    return input;
  }

  /** Delivers the same records in the same order once more, as bytes, and without repeating the warnings. */
  readAgain(sink: RawRecordSink, progress?: Progress): Promise<void> {
    const ignore = (): void => {};
    const samplesOnly: RecordSink = {
      ...{ mapping: ignore, comm: ignore, fork: ignore, kernelSymbol: ignore },
      sample: (sample) => sink.sample(sample as Sample, dispatcher.deferred.holdsSamples),
    };
    // Reading changes a pipe's header as it goes, so this pass needs one of its own.
    const dispatcher = new Dispatcher(new Header(this.file, ignore), samplesOnly, sink);
    return this.deliver(dispatcher, ignore, progress);
  }

  close(): void {
    for (const file of [this.file, ...this.threadFiles]) file.close();
  }

  private async deliver(dispatcher: Dispatcher, warn: Warn, progress: Progress | undefined): Promise<void> {
    const { header } = dispatcher;
    const order = new TimeOrder(header.events);
    const context: ScanContext = {
      header,
      order,
      warn,
      damagedRecord: () => dispatcher.damagedRecords++,
      auxTrace: (file, section) => dispatcher.expectTrace(file, section),
    };
    const main = new Scanner(this.file, header.data, context);
    const threads = this.threadFiles.map((file) => new Scanner(file, { offset: 0, size: file.size }, context));
    const pace = new Pace([main, ...threads], progress);
    try {
      for (const safeTime of safeTimes(main, threads)) {
        order.safeTime = safeTime;
        for (let more = true; more; ) {
          more = order.deliver(dispatcher);
          if (pace.isTimeToPause()) await pace.pause();
        }
      }
    } finally {
      order.chunks.close();
    }
    dispatcher.finish();
    pace.report();
    if (header.events.all.length === 0) throw new InputError(`${this.file.name} is cut short: it describes no event`);
    for (const trouble of troubles(dispatcher, order)) warn(`${this.file.name}: ${trouble}`);
  }
}

function* troubles(dispatcher: Dispatcher, order: TimeOrder): Generator<string> {
  const { unreadableSamples, damagedRecords, deferred, samplesWithLostNotes } = dispatcher;
  if (unreadableSamples > 0) yield `skipped ${counted(unreadableSamples, "sample")} with damaged fields or no event`;
  if (damagedRecords > 0) yield `skipped ${counted(damagedRecords, "damaged record")}`;
  if (deferred.unanswered > 0) yield `the deferred user stack of ${counted(deferred.unanswered, "sample")} is missing`;
  if (order.overflowed) yield "its records are too far out of order to sort fully";
  if (samplesWithLostNotes > 0) {
    const samples = counted(samplesWithLostNotes, "sample");
    yield `it was cut short or rewritten, and the verdicts that stackproof stored for ${samples} are lost, so added frames look like recorded ones`;
  }
}

/** Scans a chunk at a time, and gives the time up to which all records have been seen. */
function* safeTimes(main: Scanner, threads: Scanner[]): Generator<number> {
  for (const _ of main.steps()) yield threads.length === 0 ? main.roundTime : Number.NEGATIVE_INFINITY;
  const open = new Map(threads.map((scanner) => [scanner, scanner.steps()]));
  while (open.size > 0) {
    const [scanner, steps] = [...open].reduce((a, b) => (b[0].latestTime < a[0].latestTime ? b : a));
    const safeTime = scanner.latestTime - THREAD_DISORDER_NANOSECONDS;
    if (steps.next().done) open.delete(scanner);
    yield safeTime;
  }
  yield Number.POSITIVE_INFINITY;
}

/** Reports progress, and lets the event loop run so that signals are handled. */
class Pace {
  private busySince = Date.now();

  constructor(
    private readonly scanners: Scanner[],
    private readonly progress: Progress | undefined,
  ) {}

  isTimeToPause(): boolean {
    return Math.abs(Date.now() - this.busySince) >= BUSY_MILLISECONDS;
  }

  async pause(): Promise<void> {
    this.report();
    await setImmediate();
    this.busySince = Date.now();
  }

  report(): void {
    let done = 0;
    let total = 0;
    for (const { position, section } of this.scanners) {
      done += position - section.offset;
      total += section.size;
    }
    this.progress?.(done, total);
  }
}
