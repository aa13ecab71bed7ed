import type { Sample } from "../../import/perf-data/sample.ts";
import { NONE, Position, type Profile, type SampleTable } from "../../profile/profile.ts";
import { evenBlocksOf, type SampleBlock } from "../../profile/sample-blocks.ts";
import { emptyTable } from "../../profile/tables.ts";
import { isAdded } from "../../profile/verdicts.ts";
import { fromHalves, highHalf, lowHalf } from "../../util/address.ts";
import { InputError } from "../../util/errors.ts";
import type { ChainSource, UserChain } from "./records.ts";

/** Pairs the samples of a second reading with those of the profile, and gives their repaired chains. */
export class RepairedChains implements ChainSource, UserChain {
  length = 0;
  addedToKernel = 0;
  /** Samples that are too deep for a record. */
  cut = 0;
  /** Samples whose stack copies are dropped without having been unwound to the end. */
  copiesWithoutBinary = 0;
  private readonly blocks: Iterator<SampleBlock, undefined>;
  private block: Pick<SampleTable, "trace" | "timeLow"> = emptyTable("samples", 0);
  private row = -1;
  /** The current sample's frames, leaf first. The array is reused, and its tail is stale. */
  private readonly frames: number[] = [];
  private firstUser = 0;
  private biases: Profile["loadBiases"][number] = {};
  private readonly lacksBinary: boolean[];

  constructor(private readonly profile: Profile) {
    this.blocks = evenBlocksOf(profile.samples).values();
    this.lacksBinary = profile.outcomes.map(({ causes }) =>
      causes.some((cause) => /^(missing-binary|wrong-binary|unsupported-)/.test(cause)),
    );
  }

  next(sample: Sample, room: number): UserChain {
    const { traces, stacks, threads, loadBiases, judgedFrames } = this.profile;
    const { frame, position, origin } = judgedFrames;
    const trace = this.traceOf(sample);
    const [{ parent, judgedFrame }, { frames }] = [stacks, this];
    let [depth, firstUser, addedSoFar, added] = [0, 0, 0, 0];
    for (let stack = traces.repairedStack[trace]; stack !== NONE; stack = parent[stack]) {
      const judged = judgedFrame[stack];
      frames[depth++] = frame[judged];
      if (isAdded(origin[judged])) addedSoFar++;
      if (!(position[judged] & Position.Kernel)) continue;
      firstUser = depth;
      added = addedSoFar;
    }
    // The chain of a sample that was fixed before has them already.
    this.addedToKernel = !sample.notes && added <= room ? added : 0;
    this.firstUser = firstUser;
    this.length = Math.min(depth - firstUser, room - this.addedToKernel);
    this.biases = loadBiases[threads[traces.thread[trace]].addressSpace];
    if (firstUser + this.length < depth) this.cut++;
    if (sample.stackSize > 0 && this.lacksBinary[traces.repairedOutcome[trace]]) this.copiesWithoutBinary++;
    return this;
  }

  skip(sample: Sample): void {
    this.traceOf(sample);
  }

  write(view: DataView, start: number): void {
    this.writeFrames(this.firstUser, this.length, view, start);
  }

  writeKernel(view: DataView, start: number): void {
    this.writeFrames(0, this.firstUser, view, start);
  }

  private writeFrames(first: number, count: number, view: DataView, start: number): void {
    const { image, offsetLow, offsetHigh } = this.profile.frames;
    for (let index = 0; index < count; index++) {
      const frame = this.frames[first + index];
      const bias = this.biases[image[frame]] ?? 0;
      // Junk has no bias, and is kept bit for bit.
      const address = fromHalves(offsetLow[frame], offsetHigh[frame]) + bias;
      view.setInt32(start + 8 * index, bias === 0 ? offsetLow[frame] : lowHalf(address), true);
      view.setInt32(start + 8 * index + 4, bias === 0 ? offsetHigh[frame] : highHalf(address), true);
    }
  }

  private traceOf(sample: Sample): number {
    if (++this.row === this.block.trace.length) {
      const { trace, timeLow } = this.blocks.next().value?.read() ?? emptyTable("samples", 0);
      [this.block, this.row] = [{ trace, timeLow }, 0];
    }
    const { trace, timeLow } = this.block;
    if (timeLow[this.row] !== sample.timeLow) throw new InputError("the input changed while it was being read");
    return trace[this.row];
  }
}
