import { hasFlag } from "../profile/frames.ts";
import { NONE, type Outcome, Position, type Profile, type View } from "../profile/profile.ts";
import { rowsWhere } from "../profile/tables.ts";
import { isAdded } from "../profile/verdicts.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { functionsAt, homeOf, type Showing } from "./shown-frames.ts";
import { amountsOf, variancesOf, type Weight } from "./weights.ts";

/** A function, or a line of one. */
export interface Place {
  /** Its row among the profile's functions. */
  functionId: number;
  function: string;
  module: string;
  /** Its npm, Python or Java package. */
  package?: string;
  space: "user" | "kernel";
  file?: string;
  line?: number;
  /** False if its code calls nothing, so that it cannot be a caller that some stack lacks. */
  mayCall: boolean;
}

/** It is called after its module, or after its offset there. */
export function isUnnamed({ function: name }: Pick<Place, "function">): boolean {
  return /^\[|(^|\+)0x[\da-f]+$/.test(name);
}

/** A place's index and whether repair added it, in one number. */
export type Label = number;
export const placeIndexOf = (label: Label): number => label >> 1;
export const isAddedLabel = (label: Label): boolean => (label & 1) === 1;

export interface Counting extends Showing {
  view: View;
  weight: Weight;
  events: readonly number[];
  /** Tell a function's lines apart. */
  lines?: boolean;
}

/** The traces of some events, weighed, as stacks of places. Every table and tree of `top` and `diff` is made from this. */
export class CountedStacks {
  /** Ids of the profile's traces. */
  readonly traces: Int32Array;
  /** By trace, whether it is counted or not. */
  readonly stackOf: Int32Array;
  readonly outcomeOf: Int32Array;
  readonly weightOf: Float64Array;
  readonly varianceOf: Float64Array;
  /** The places on the counted stacks, and by place the weight that ends there, with its variance. */
  readonly places: Place[] = [];
  readonly selves: Float64Array;
  readonly selfVariances: Float64Array;
  /** By judged frame, outermost first. Undefined for one that is on no counted stack. */
  readonly labels: (readonly Label[] | undefined)[];
  /** By stack: 1 if it is a counted one, or the stack of one's callers. */
  readonly isCounted: Uint8Array;
  readonly samples: number;
  /** The sum of their periods, whatever the weight. */
  readonly period: number;
  private readonly outcomeWeights: Float64Array;
  private readonly placeIds = new TupleTable();
  private readonly files = new Map<string | undefined, number>();

  constructor(
    readonly profile: Profile,
    readonly counting: Counting,
  ) {
    const { traces, stacks, outcomes } = profile;
    const { view, weight } = counting;
    const { event } = traces;
    const isWanted = profile.events.map((_, index) => counting.events.includes(index));
    this.traces = rowsWhere(traces.length, (trace) => isWanted[event[trace]]);
    this.stackOf = traces[`${view}Stack`];
    this.outcomeOf = traces[`${view}Outcome`];
    this.weightOf = amountsOf(traces, weight);
    this.varianceOf = variancesOf(traces, weight);
    this.labels = new Array(profile.judgedFrames.length).fill(undefined);
    this.isCounted = new Uint8Array(stacks.length);
    this.outcomeWeights = new Float64Array(outcomes.length);
    const innermost = this.labelFrames();
    // The empty place may yet be added.
    [this.selves, this.selfVariances] = [0, 1].map(() => new Float64Array(this.places.length + 1));
    [this.samples, this.period] = this.addTraces(innermost);
    // A signal handler can stand on any function.
    if (this.weightWhere(({ causes }) => causes.includes("signal-gap")) > 0)
      for (const place of this.places) place.mayCall = true;
  }

  /** Fills in `isCounted`, and gives the judged frames of those stacks as they are met. */
  private markStacks(): number[] {
    const { profile, traces, stackOf, isCounted } = this;
    const { parent, judgedFrame } = profile.stacks;
    const [met, isMet]: [number[], Uint8Array] = [[], new Uint8Array(profile.judgedFrames.length)];
    for (let index = 0; index < traces.length; index++) {
      for (let stack = stackOf[traces[index]]; stack !== NONE && !isCounted[stack]; stack = parent[stack]) {
        isCounted[stack] = 1;
        if (!isMet[judgedFrame[stack]]) met.push(judgedFrame[stack]);
        isMet[judgedFrame[stack]] = 1;
      }
    }
    return met;
  }

  /** Gives by judged frame the place of its innermost function, if it shows any. */
  private labelFrames(): Int32Array {
    const innermost = new Int32Array(this.profile.judgedFrames.length).fill(NONE);
    for (const judged of this.markStacks()) {
      const own = this.label(judged);
      if (own.length > 0) innermost[judged] = placeIndexOf(own[own.length - 1]);
    }
    return innermost;
  }

  /** Gives the sums of their samples and of their periods. */
  private addTraces(innermost: Int32Array): Float64Array {
    const { profile, traces, selves, selfVariances, outcomeWeights, stackOf, outcomeOf, weightOf, varianceOf } = this;
    const [{ parent, judgedFrame }, { count, period }] = [profile.stacks, profile.traces];
    const sums = new Float64Array(2);
    for (let index = 0; index < traces.length; index++) {
      const trace = traces[index];
      let leaf = NONE;
      for (let stack = stackOf[trace]; stack !== NONE && leaf === NONE; stack = parent[stack])
        leaf = innermost[judgedFrame[stack]];
      if (leaf === NONE) leaf = this.emptyPlace();
      selves[leaf] += weightOf[trace];
      selfVariances[leaf] += varianceOf[trace];
      outcomeWeights[outcomeOf[trace]] += weightOf[trace];
      sums[0] += count[trace];
      sums[1] += period[trace];
    }
    return sums;
  }

  /** The weight of the stacks that end in a place that passes a test. */
  selfWhere(test: (place: Place) => boolean): number {
    return this.places.reduce((sum, place, index) => sum + (test(place) ? this.selves[index] : 0), 0);
  }

  /** The weight of the stacks whose outcome passes a test. */
  weightWhere(test: (outcome: Outcome) => boolean): number {
    return this.profile.outcomes.reduce((sum, outcome, id) => sum + (test(outcome) ? this.outcomeWeights[id] : 0), 0);
  }

  /** Stands for a stack with no frame to show. */
  emptyPlace(): number {
    return this.placeOf(0, "user", undefined, undefined);
  }

  /** Outermost first. */
  labelsOfStack(leaf: number): Label[] {
    const { parent, judgedFrame } = this.profile.stacks;
    const all: Label[] = [];
    for (let stack = leaf; stack !== NONE; stack = parent[stack]) {
      const own = this.labels[judgedFrame[stack]] ?? [];
      for (let at = own.length - 1; at >= 0; at--) all.push(own[at]);
    }
    return all.length > 0 ? all.reverse() : [2 * this.emptyPlace()];
  }

  private label(judged: number): readonly Label[] {
    const { profile, counting, places } = this;
    const { frame, origin, position } = profile.judgedFrames;
    const space = position[judged] & Position.Kernel ? "kernel" : "user";
    const mayCall = !hasFlag(profile, frame[judged], "CallsNothing");
    const labels = functionsAt(profile, judged, counting).map(({ id, file, line }) => {
      const place = counting.lines
        ? this.placeOf(id, space, file, line)
        : this.placeOf(id, space, undefined, undefined);
      places[place].mayCall ||= mayCall;
      return 2 * place + Number(isAdded(origin[judged]));
    });
    this.labels[judged] = labels.reverse();
    return labels;
  }

  private placeOf(
    functionId: number,
    space: Place["space"],
    file: string | undefined,
    line: number | undefined,
  ): number {
    const { profile, files } = this;
    if (!files.has(file)) files.set(file, files.size);
    const id = this.placeIds.intern(functionId, files.get(file) as number, line ?? 0);
    if (id < this.places.length) return id;
    const name = profile.texts[profile.functions.name[functionId]];
    this.places.push({
      functionId,
      function: name,
      module: homeOf(profile, functionId),
      package: profile.texts[profile.functions.package[functionId]] || undefined,
      space,
      file,
      line,
      mayCall: false,
    });
    return id;
  }
}
