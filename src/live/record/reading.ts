/** Reads a recording while it is being made: unwinds each sample, and spools it without its stack copy. */
import type { WrongBinaries } from "../../binary/code/binaries.ts";
import type { BuilderServices } from "../../import/capture/builder.ts";
import { CaptureBuilder } from "../../import/capture/builder.ts";
import type { FrameList } from "../../import/capture/frame-list.ts";
import { Dispatcher } from "../../import/perf-data/dispatcher.ts";
import { Feature, RECORD_HEADER_BYTES, RecordType } from "../../import/perf-data/format.ts";
import { Header } from "../../import/perf-data/header.ts";
import type { Packer } from "../../import/perf-data/packing.ts";
import { PerfDataInput } from "../../import/perf-data/recording.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { RecordSink } from "../../import/records.ts";
import { Readings } from "../../import/unwind/readings.ts";
import { StoredStack } from "../../import/unwind/stored-stack.ts";
import { createWorkspace, type Workspace, type WorkspaceOptions } from "../../import/workspace.ts";
import type { ReadInput } from "../../judge/fix/file.ts";
import { servicesOf } from "../../judge/read/perf-data.ts";
import { rejectWrongBinaries } from "../../judge/verify/wrong-binaries.ts";
import { viewOf } from "../../util/cursor.ts";
import type { Warn } from "../../util/errors.ts";
import { HeldSamples } from "./held-samples.ts";
import { LookAhead, mayHaveChanged } from "./look-ahead.ts";
import { roomForStack, type Spool } from "./spool.ts";

const ignore = (): void => {};

/** Passes each sample through a function, and all else straight to the builder. */
function sinkWith(builder: CaptureBuilder, sample: (sample: Sample) => void): RecordSink {
  return new Proxy(builder, {
    get: (_, name: keyof RecordSink) => (name === "sample" ? sample : builder[name]?.bind(builder)),
  });
}

export class LiveReading {
  readonly header: Header;
  readonly dispatcher: Dispatcher;
  readonly readings: Readings;
  samples = 0;
  /** perf cannot read a processor trace from among compressed records. */
  hasProcessorTrace = false;
  /** Undefined after a second reading, whose tables are new. */
  lookAhead: LookAhead | undefined;
  private workspace: Workspace;
  private readonly builder: CaptureBuilder;
  private readonly stored = new StoredStack();
  private readonly held: HeldSamples;
  /** Of the current sample: it met code that may be better known at the end, or has a link register worth keeping. */
  private metUnknownCode = false;
  private hasLinkedCaller = false;
  private needsSecondReading = false;
  /** A second reading would repeat those that still hold. */
  private warnings: string[] | undefined = [];

  constructor(
    private readonly spool: Spool,
    packer: Packer,
    private readonly keepsStackCopies: boolean,
    private readonly options: WorkspaceOptions,
    private readonly warn: Warn,
  ) {
    this.header = new Header(spool.file, ignore);
    this.held = new HeldSamples(packer);
    this.readings = new Readings(keepsStackCopies);
    this.workspace = createWorkspace(this.header.info, options, (text) => this.warnings?.push(text) ?? warn(text));
    this.builder = new CaptureBuilder(this.workspace.capture, this.watched(servicesOf(this.workspace, this.readings)));
    this.lookAhead = new LookAhead(this.workspace);
    this.dispatcher = new Dispatcher(
      this.header,
      sinkWith(this.builder, (sample) => this.takeSample(sample)),
      { sample: ignore, trace: ignore, otherRecord: (record) => this.takeOther(record) },
    );
  }

  /** One of perf's own records, with any data that follows it. */
  takeHeader(record: Uint8Array): void {
    const view = viewOf(record);
    const [type, size] = [view.getUint32(0, true), view.getUint16(6, true)];
    const offset = this.spool.header(record);
    this.hasProcessorTrace ||= type === RecordType.AuxTrace;
    if (type !== RecordType.TracingData) this.header.takeRecord(type, record.subarray(0, size), offset);
    else this.header.addFeature(Feature.TracingData, { offset: offset + size, size: record.length - size });
  }

  /** The tables of all that was recorded. They last until `close`. */
  async finish(): Promise<Workspace> {
    this.dispatcher.finish();
    this.builder.finish();
    this.spool.flush();
    const { capture, sites } = this.workspace;
    for (const [{ name }, objection] of this.readings.objections)
      this.warn(`${name}'s functions were not read from its memory, as ${objection}`);
    const wrong = rejectWrongBinaries(capture, sites);
    if (wrong.size > 0 || this.needsSecondReading || this.lookAhead?.isOutdated || mayHaveChanged(this.workspace))
      return this.readSpool(wrong);
    const { warnings = [] } = this;
    this.warnings = undefined;
    for (const warning of warnings) this.warn(warning);
    return this.workspace;
  }

  /** The spool, to be copied. */
  input(): ReadInput {
    const input = new PerfDataInput(this.spool.file, ignore);
    return { header: this.header, file: input.file, readAgain: (sink, progress) => input.readAgain(sink, progress) };
  }

  close(): void {
    this.workspace.locator.close();
    this.workspace.capture.close();
  }

  private async readSpool(knownWrong: WrongBinaries): Promise<Workspace> {
    this.close();
    this.lookAhead = undefined;
    const input = new PerfDataInput(this.spool.file, ignore);
    this.workspace = createWorkspace(input.info, { ...this.options, knownWrong }, this.warn);
    const builder = new CaptureBuilder(this.workspace.capture, servicesOf(this.workspace, this.readings.again()));
    const whole = this.held.replay(input.header.events);
    await input.read(sinkWith(builder, (sample) => builder.sample(whole(sample))));
    builder.finish();
    rejectWrongBinaries(this.workspace.capture, this.workspace.sites);
    return this.workspace;
  }

  private takeSample(sample: Sample): void {
    const { spool, stored } = this;
    const { copies } = this.workspace.capture;
    const offered = copies.offered;
    stored.size = 0;
    this.metUnknownCode = this.hasLinkedCaller = false;
    this.builder.sample(sample);
    const number = this.samples++;
    const event = this.header.events.all[sample.event];
    this.needsSecondReading ||= this.metUnknownCode;
    if (sample.isRepeat) return;
    // A link register that names a caller holds nothing else.
    const hasNoSecret =
      sample.userStateEnd === sample.userStateStart || (this.hasLinkedCaller && event.registerBytes === 8);
    if (this.keepsStackCopies || hasNoSecret) spool.wholeSample(sample);
    else {
      spool.strippedSample(sample, event, stored);
      // Unwound again, it would lack what was read from its runtime's memory.
      const isWorthHolding = !this.readings.wasRead && (this.metUnknownCode || copies.offered > offered);
      if (stored.size > 0 && isWorthHolding) this.held.hold(number, sample);
    }
  }

  private takeOther(record: Uint8Array): void {
    // Such a chain is inside its samples by now.
    if (record[0] !== RecordType.DeferredChain && record.length >= RECORD_HEADER_BYTES) this.spool.record(record);
  }

  private watched(services: BuilderServices): BuilderServices {
    return {
      ...services,
      unwind: (sample, process, list, row) => {
        const ending = services.unwind(sample, process, list, row);
        const room = roomForStack(sample as Sample, this.header.events.all[sample.event]);
        this.stored.store(this.workspace.capture.frames, process, list, ending, row.stackPointer, room);
        this.metUnknownCode ||= !this.readings.wasRead && this.meetsUnknownCode(list);
        return ending;
      },
      linkedCaller: (sample, process, leaf) => {
        const caller = services.linkedCaller(sample, process, leaf);
        this.hasLinkedCaller = caller !== undefined;
        this.needsSecondReading ||= this.workspace.capture.frames.module(leaf).kind === "jit";
        return caller;
      },
      jitEpoch: (module, address, timeNs) => {
        this.needsSecondReading = true;
        return services.jitEpoch(module, address, timeNs);
      },
    };
  }

  private meetsUnknownCode({ frames, length }: FrameList): boolean {
    const { capture, sites } = this.workspace;
    for (let at = 0, checked: unknown; at < length; at++) {
      const module = capture.frames.module(frames[at]);
      if (module === checked) continue;
      if (module.kind === "jit" || (module.kind === "file" && !sites.binaries.of(module).code)) return true;
      checked = module;
    }
    return false;
  }
}
