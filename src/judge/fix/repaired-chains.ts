import type { Sample } from "../../import/perf-data/sample.ts";
import { halvesOf, judgedFramesOf } from "../../profile/frames.ts";
import { Position, type Profile } from "../../profile/profile.ts";
import { isAdded } from "../../profile/verdicts.ts";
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
  private row = -1;
  /** The current sample's frames, leaf first. */
  private kernel: number[] = [];
  private user: number[] = [];
  private biases: Profile["loadBiases"][number] = {};
  private readonly lacksBinary: boolean[];

  constructor(private readonly profile: Profile) {
    this.lacksBinary = profile.outcomes.map(({ causes }) =>
      causes.some((cause) => /^(missing-binary|wrong-binary|unsupported-)/.test(cause)),
    );
  }

  next(sample: Sample, room: number): UserChain {
    const { traces, threads, loadBiases, judgedFrames } = this.profile;
    const { frame, position, origin } = judgedFrames;
    const trace = this.traceOf(sample);
    const path = judgedFramesOf(this.profile, traces.repairedStack[trace]);
    const firstUser = path.findLastIndex((judged) => position[judged] & Position.Kernel) + 1;
    const frames = path.map((judged) => frame[judged]);
    this.kernel = frames.slice(0, firstUser);
    // The chain of a sample that was fixed before has them already.
    const added = sample.notes ? 0 : path.filter((judged, at) => at < firstUser && isAdded(origin[judged])).length;
    this.addedToKernel = added <= room ? added : 0;
    this.user = frames.slice(firstUser, firstUser + room - this.addedToKernel);
    this.length = this.user.length;
    this.biases = loadBiases[threads[traces.thread[trace]].addressSpace];
    if (firstUser + this.length < path.length) this.cut++;
    if (sample.stackSize > 0 && this.lacksBinary[traces.repairedOutcome[trace]]) this.copiesWithoutBinary++;
    return this;
  }

  skip(sample: Sample): void {
    this.traceOf(sample);
  }

  write(view: DataView, start: number): void {
    this.writeFrames(this.user, view, start);
  }

  writeKernel(view: DataView, start: number): void {
    this.writeFrames(this.kernel, view, start);
  }

  private writeFrames(frames: number[], view: DataView, start: number): void {
    const { image } = this.profile.frames;
    for (let index = 0; index < frames.length; index++) {
      const [low, high] = halvesOf(this.profile, frames[index], this.biases[image[frames[index]]] ?? 0);
      view.setInt32(start + 8 * index, low, true);
      view.setInt32(start + 8 * index + 4, high, true);
    }
  }

  private traceOf(sample: Sample): number {
    const { trace, timeLow } = this.profile.samples;
    if (timeLow[++this.row] !== sample.timeLow) throw new InputError("the input changed while it was being read");
    return trace[this.row];
  }
}
