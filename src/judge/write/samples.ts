import { NO_PAYLOAD } from "../../import/capture/payloads.ts";
import type { SampleRow } from "../../import/capture/sample-log.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import { NO_WAIT } from "../../import/capture/wait-log.ts";
import type { Profile, TraceTable, View } from "../../profile/profile.ts";
import { isWakeUpEvent } from "../../profile/recording-info.ts";
import { BLOCK_ROWS, copiedBlock, joinBlocks, type SampleBlock } from "../../profile/sample-blocks.ts";
import { emptyTable } from "../../profile/tables.ts";
import { Column } from "../../util/column.ts";
import { InputError } from "../../util/errors.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Results } from "../results.ts";
import type { Detail } from "./detail.ts";
import { Periods } from "./periods.ts";
import { runningRates } from "./running.ts";
import { WaitWriter } from "./waits.ts";

const MAX_PAYLOAD_BYTES = 2 ** 31;

/** Sums the samples into the profile's traces, and leaves the stacks and outcomes of those to fill in. */
export class SampleWriter {
  readonly traces: TraceTable;
  /** By event; NaN where the periods differ. */
  readonly commonPeriods: number[] = [];
  readonly periods: Periods;
  readonly waits: WaitWriter;
  /** The traces below this have samples. */
  readonly sampledTraces: number;
  /** By event: the nanoseconds on a CPU that one of a period stands for. */
  private readonly runningRates: number[];
  /** By row: the captured trace, what joining made of it, and the task. */
  private readonly keys = {
    recorded: new Column(Int32Array),
    repaired: new Column(Int32Array),
    task: new Column(Int32Array),
  };
  /** By captured trace: its first row plus one. Few have a second, so only those are hashed. */
  private readonly firstRows: Int32Array;
  private readonly otherKeys = new TupleTable();
  private readonly otherRows: number[] = [];
  private readonly rowOfSample: Int32Array;
  private rows = 0;
  private samples = 0;

  constructor(
    private readonly results: Results,
    private readonly detail: Detail,
  ) {
    const { traces } = results.capture;
    this.periods = new Periods(results.capture);
    this.firstRows = new Int32Array(traces.size);
    this.rowOfSample = new Int32Array(results.capture.log.length);
    this.waits = new WaitWriter(results.capture);
    const periodSums = results.capture.info.events.map(() => 0);
    this.visit((sample) => {
      const [row, event] = [this.rowOf(sample), traces.event(sample.trace)];
      if (sample.wait !== NO_WAIT) this.waits.noteSample(sample.wait, event, row);
      periodSums[event] += sample.period;
      this.rowOfSample[this.samples++] = row;
    });
    this.sampledTraces = this.rows;
    if (detail.samples !== "none") this.waits.place(this.rows, detail.onlySample === undefined);
    this.runningRates = this.waits.hasWaits ? runningRates(results.capture, periodSums) : [];
    this.traces = emptyTable("traces", this.rows + this.waits.stackless.length);
    const { event, thread, count, period, periodVariance, running, blocked } = this.traces;
    const { commonPeriods } = this;
    let index = 0;
    this.visit((sample) => {
      const row = this.rowOfSample[index++];
      const each = sample.period / (sample.weight || 1);
      event[row] = traces.event(sample.trace);
      thread[row] = sample.task;
      count[row] += sample.weight;
      period[row] += sample.period;
      periodVariance[row] += each * sample.period;
      commonPeriods[event[row]] = (commonPeriods[event[row]] ?? each) === each ? each : Number.NaN;
      // A column that is never written takes no memory.
      if (this.runningRates[event[row]]) running[row] += sample.period * this.runningRates[event[row]];
      if (results.capture.info.events[event[row]].periodIsBlocked) blocked[row] += sample.period;
    });
    this.waits.fill(this.traces, this.rows);
  }

  capturedTrace(row: number, view: View): TraceId {
    return this.keys[view].get(row);
  }

  sampleTables(): Pick<Profile, "samples" | "payloads"> {
    const { waits, payloads, info } = this.results.capture;
    const [{ event }, { runningRates }] = [this.traces, this];
    const beginsWaits = info.events.map((each) => !isWakeUpEvent(each));
    const samples = emptyTable("samples", this.detail.samples === "each" ? Math.min(this.samples, BLOCK_ROWS) : 0);
    const blocks: SampleBlock[] = [];
    const { trace, timeLow, timeHigh, cpu, count, period, running, blocked, runnable, payloadStart, payloadSize } =
      samples;
    const data = new Column(Uint8Array);
    let [index, at, length] = [0, 0, 0];
    const endBlock = (): void => {
      blocks.push(copiedBlock(samples, at));
      for (const seldomWritten of [running, blocked, runnable, payloadStart, payloadSize]) seldomWritten.fill(0);
      at = 0;
    };
    const write = (sample: SampleRow): void => {
      trace[at] = this.rowOfSample[index++];
      timeLow[at] = sample.timeLow;
      timeHigh[at] = sample.timeHigh;
      cpu[at] = sample.cpu;
      count[at] = sample.weight;
      period[at] = sample.period;
      const own = event[trace[at]];
      if (runningRates[own]) running[at] = sample.period * runningRates[own];
      if (info.events[own].periodIsBlocked) blocked[at] = sample.period;
      else if (sample.wait !== NO_WAIT && beginsWaits[own]) {
        blocked[at] = waits.log.blocked.get(sample.wait);
        runnable[at] = waits.log.runnable.get(sample.wait);
      }
      if (sample.payload !== NO_PAYLOAD) {
        const bytes = payloads.get(sample.payload);
        if (length + bytes.length > MAX_PAYLOAD_BYTES)
          throw new InputError("the tracepoints' data exceeds 2 GiB, which is the limit");
        payloadStart[at] = length;
        payloadSize[at] = bytes.length;
        for (const byte of bytes) data.set(length++, byte);
      }
      if (++at === samples.length) endBlock();
    };
    if (samples.length > 0) this.visit(write);
    if (at > 0) endBlock();
    return { samples: joinBlocks(blocks), payloads: { length, bytes: data.first(length) } };
  }

  private visit(take: (sample: SampleRow) => void): void {
    const { samples, onlySample } = this.detail;
    if (samples === "none") return;
    const { corrected } = this.periods;
    let index = -1;
    this.results.capture.log.visit((sample) => {
      index++;
      if (corrected.size > 0) sample.period = corrected.get(index) ?? sample.period;
      if ((onlySample ?? index) === index) take(sample);
    });
  }

  private rowOf(sample: SampleRow): number {
    const { keys, firstRows } = this;
    const { trace, task } = sample;
    const joined = this.results.judge.joiner().traceOf(sample);
    firstRows[trace] ||= 1 + this.addRow(trace, joined, task);
    const first = firstRows[trace] - 1;
    if (keys.task.get(first) === task && keys.repaired.get(first) === joined) return first;
    const other = this.otherKeys.intern(trace, joined, task);
    this.otherRows[other] ??= this.addRow(trace, joined, task);
    return this.otherRows[other];
  }

  private addRow(trace: TraceId, joined: TraceId, task: number): number {
    this.keys.recorded.set(this.rows, trace);
    this.keys.repaired.set(this.rows, joined);
    this.keys.task.set(this.rows, task);
    return this.rows++;
  }
}
