import { causeRootOf, NO_STACK_NAME, type Outcome } from "../analysis/outcomes.ts";
import type { Results, View } from "../analysis/results.ts";
import { SampleGroups, threadKey } from "../analysis/sample-groups.ts";
import type { ShownStacks } from "../analysis/shown-stacks.ts";
import { isWait, type Weight, weigher } from "../analysis/weights.ts";
import type { FrameId } from "../profile/frames.ts";
import type { Task } from "../profile/profile.ts";
import type { SampleRow } from "../profile/sample-log.ts";
import { NO_STACK, type StackId } from "../profile/stacks.ts";
import type { TraceId } from "../profile/traces.ts";
import { remember } from "../util/memo.ts";
import { isAdded, isTrusted } from "../verify/judgement.ts";
import { type MayLack, mayCall, mayLackOf, wasMended } from "./doubt.ts";

export interface StackSettings {
  repair: boolean;
  weight: Weight;
  events: readonly number[];
  /** What tells places apart. Lines are those of inlined functions too. */
  detail: "function" | "inlined" | "line";
}

/** A function, or a line of one. */
export interface Place {
  function: string;
  module: string;
  space: "user" | "kernel";
  file?: string;
  line?: number;
  /** False if its code calls nothing, so that it cannot be a caller that some stack lacks. */
  mayCall: boolean;
}

/** It is called after its module, or after its offset there. */
export function isUnnamed({ function: name }: Place): boolean {
  return /^\[|(^|\+)0x[\da-f]+$/.test(name);
}

/** How far a stack can be believed. */
export interface Standing {
  isTrusted: boolean;
  /** `[broken: no-frame-pointer]`, for stacks that are incomplete. */
  heading: string | undefined;
  mayLack: MayLack;
}

/** A place's index and whether repair added it, in one number. */
export type Label = number;
export const placeIndexOf = (label: Label): number => label >> 1;
export const isAddedLabel = (label: Label): boolean => (label & 1) === 1;

/** The samples that share a stack and a thread. */
export interface CountedStack {
  /** Leaf first. Only the first `length` are its own. */
  readonly labels: Label[];
  length: number;
  standing: Standing;
  weight: number;
  /** The sampling variance of its weight. */
  variance: number;
}

const Measure = { Weight: 0, Variance: 1, Samples: 2, Period: 3 } as const;

/**
 * One event's samples as stacks of places, which need no open file. They are spelled out from the profile's trie at
 * each visit: a tree merged by place would cost more than all the rest where few stacks repeat.
 */
export class FunctionStacks {
  readonly places: Place[] = [];
  readonly standings: Standing[] = [];
  /** By place: the weight of the stacks that end there. */
  readonly selves: number[] = [];
  /** By standing. */
  readonly weights: number[] = [];
  /** By group. */
  readonly standingIds: Uint16Array;
  /** By mark and frame: where its list starts in `lists`, or 0. */
  readonly listStarts: Int32Array[] = [];
  /** Each is a count, and that many labels, innermost first. One flat array stays in the processor's cache. */
  readonly lists: number[] = [0];
  /** Stands for a stack with no label. */
  emptyLabel: Label = 0;
  /** By module path. */
  readonly buildIds = new Map<string, string | undefined>();
  readonly threads = new Map<Task, number>();
  samples = 0;
  /** The sum of their periods, whatever the weight. */
  period = 0;

  constructor(
    private readonly stacks: ShownStacks,
    private readonly groups: SampleGroups,
  ) {
    this.standingIds = new Uint16Array(groups.size);
  }

  /** The weight of the stacks that end in a place that passes a test. */
  selfOf(test: (place: Place) => boolean): number {
    return this.places.reduce((sum, place, index) => sum + (test(place) ? (this.selves[index] ?? 0) : 0), 0);
  }

  /** The weight of the stacks whose standing passes a test. */
  weightOf(test: (standing: Standing) => boolean): number {
    return this.standings.reduce((sum, standing, id) => sum + (test(standing) ? this.weights[id] : 0), 0);
  }

  /** The object that `take` gets is reused. */
  visit(take: (stack: Readonly<CountedStack>) => void): void {
    const { groups, stacks } = this;
    const counted: CountedStack = { labels: [], length: 0, standing: this.standings[0], weight: 0, variance: 0 };
    for (let group = 0; group < groups.size; group++) {
      if (!groups.task(group)) continue;
      counted.length = 0;
      for (const { stack } of stacks.inner(groups.trace(group))) this.spell(stack, counted);
      this.spell(stacks.user(groups.trace(group)), counted);
      if (counted.length === 0) counted.labels[counted.length++] = this.emptyLabel;
      counted.standing = this.standings[this.standingIds[group]];
      counted.weight = groups.sum(group, Measure.Weight);
      counted.variance = groups.sum(group, Measure.Variance);
      take(counted);
    }
  }

  private spell(leaf: StackId, into: CountedStack): void {
    const { stacks, lists, listStarts } = this;
    for (let stack = leaf; stack !== NO_STACK; stack = stacks.parent(stack)) {
      const start = listStarts[stacks.mark(stack)][stacks.frame(stack)];
      for (let at = 1; at <= lists[start]; at++) into.labels[into.length++] = lists[start + at];
    }
  }
}

export function functionStacksOf(results: Results, settings: StackSettings): FunctionStacks {
  return new Builder(results, settings).build();
}

class Builder {
  private readonly result: FunctionStacks;
  private readonly view: View;
  private readonly stacks: ShownStacks;
  private readonly groups: SampleGroups;
  private readonly placeIds = new Map<string, number>();
  /** By place. */
  private readonly frames: FrameId[][] = [];
  /** By stack: 1 once it and its callers have their labels. */
  private readonly named: Uint8Array;
  private readonly unnamed: StackId[] = [];
  private readonly standingIds = new Map<string, number>();
  /** By outcome: the standing of traces that needed no mending, and that of the others. */
  private readonly standingsByOutcome = new Map<Outcome, number[]>();
  private hasSignalGap = false;

  constructor(
    private readonly results: Results,
    private readonly settings: StackSettings,
  ) {
    const { repair, weight, events } = settings;
    const weightOf = weigher(results.profile, weight);
    // Each wait is timed, and not sampled. A row of text may stand for many samples.
    const varianceOf = (row: SampleRow): number => (isWait(weight) ? 0 : weightOf(row) ** 2 / (row.weight || 1));
    const measures = [weightOf, varianceOf, weigher(results.profile, "samples"), weigher(results.profile, "period")];
    this.view = results.view(repair);
    this.stacks = this.view.stacks();
    this.named = new Uint8Array(this.stacks.size);
    this.groups = new SampleGroups(results, { repair, keyOf: threadKey, measures, events });
    this.result = new FunctionStacks(this.stacks, this.groups);
  }

  build(): FunctionStacks {
    const { result, groups } = this;
    for (let group = 0; group < groups.size; group++) {
      const task = groups.task(group);
      if (!task) continue;
      const weight = groups.sum(group, Measure.Weight);
      const standing = this.standingOf(groups.trace(group));
      const leaf = placeIndexOf(this.nameTrace(groups.trace(group)));
      result.selves[leaf] = (result.selves[leaf] ?? 0) + weight;
      result.standingIds[group] = standing;
      result.weights[standing] = (result.weights[standing] ?? 0) + weight;
      result.threads.set(task, (result.threads.get(task) ?? 0) + weight);
      result.samples += groups.sum(group, Measure.Samples);
      result.period += groups.sum(group, Measure.Period);
    }
    if (result.standings.some(({ mayLack }) => mayLack.user || mayLack.kernel)) this.findCallers();
    return result;
  }

  /** Gives its innermost label. */
  private nameTrace(trace: TraceId): Label {
    let leaf = this.nameStack(this.stacks.user(trace));
    const inner = this.stacks.inner(trace);
    for (let index = inner.length - 1; index >= 0; index--) leaf = this.nameStack(inner[index].stack) ?? leaf;
    if (leaf !== undefined) return leaf;
    this.result.emptyLabel = 2 * this.placeIdOf({ function: NO_STACK_NAME, module: "[unknown]", space: "user" });
    return this.result.emptyLabel;
  }

  /** Gives its innermost label, unless all its frames are hidden. */
  private nameStack(leaf: StackId): Label | undefined {
    const { named, unnamed, stacks } = this;
    const { lists } = this.result;
    for (let stack = leaf; stack !== NO_STACK && !named[stack]; stack = stacks.parent(stack)) {
      named[stack] = 1;
      unnamed.push(stack);
    }
    while (unnamed.length > 0) this.listOf(unnamed.pop() as StackId);
    for (let stack = leaf; stack !== NO_STACK; stack = stacks.parent(stack)) {
      const start = this.listOf(stack);
      if (lists[start] > 0) return lists[start + 1];
    }
    return undefined;
  }

  private standingOf(trace: TraceId): number {
    const outcome = this.view.outcomeOf(trace);
    const isMended = wasMended(this.results, trace);
    const ids = this.standingsByOutcome.get(outcome) ?? remember(this.standingsByOutcome, outcome, () => []);
    ids[Number(isMended)] ??= this.standingIdOf(outcome, isMended);
    return ids[Number(isMended)];
  }

  private standingIdOf(outcome: Outcome, isMended: boolean): number {
    const { verdict, causes } = outcome;
    const mayLack = mayLackOf(this.results, outcome, isMended);
    const standing = { isTrusted: isTrusted(verdict), heading: causeRootOf(outcome), mayLack };
    this.hasSignalGap ||= causes.includes("signal-gap");
    return remember(this.standingIds, JSON.stringify(standing), () => this.result.standings.push(standing) - 1);
  }

  /** Where the labels of its leaf frame are. */
  private listOf(stack: StackId): number {
    const { stacks } = this;
    const { lists, listStarts } = this.result;
    const frame = stacks.frame(stack);
    const mark = stacks.mark(stack);
    listStarts[mark] ??= new Int32Array(this.results.profile.frames.size);
    if (listStarts[mark][frame] === 0) {
      const added = Number(isAdded(stacks.origin(stack)));
      const ids = this.placesAt(frame, stacks.isVague(stack)).map((place) => this.placeIdOf(place, frame));
      listStarts[mark][frame] = lists.length;
      lists.push(ids.length, ...ids.reverse().map((id) => 2 * id + added));
    }
    return listStarts[mark][frame];
  }

  /** Outermost first. */
  private placesAt(frame: FrameId, isVague: boolean): Omit<Place, "mayCall">[] {
    const { names, profile, locator } = this.results;
    const { detail } = this.settings;
    const { path, kind } = profile.frames.module(frame);
    // A script's functions are told apart by their files, and are the same in every process.
    const module = names.codeName(frame)?.file ?? path;
    remember(this.result.buildIds, module, () => locator.buildId(profile.frames.module(frame)));
    const space = kind === "kernel" ? "kernel" : "user";
    const functions = names.functionNames(frame, detail !== "function" && !isVague);
    const sources = detail === "line" && !isVague ? names.sourceFrames(frame).toReversed() : [];
    return functions.map((name, at) => ({
      function: name,
      module,
      space,
      file: sources[at]?.file,
      line: sources[at]?.line,
    }));
  }

  private placeIdOf(place: Omit<Place, "mayCall">, frame?: FrameId): number {
    const key = `${place.module}\0${place.function}\0${place.file}\0${place.line}`;
    const id = remember(this.placeIds, key, () => this.result.places.push({ ...place, mayCall: false }) - 1);
    this.frames[id] ??= [];
    if (frame !== undefined) this.frames[id].push(frame);
    return id;
  }

  private findCallers(): void {
    for (const [id, place] of this.result.places.entries()) {
      place.mayCall = mayCall(this.results, this.frames[id], this.hasSignalGap);
    }
  }
}
