import type { Task } from "../import/capture/capture.ts";
import { NO_STACK, type StackId } from "../import/capture/stacks.ts";
import type { SampleGroups } from "../judge/sample-groups.ts";
import type { ShownStacks } from "../judge/shown-stacks.ts";
import type { MayLack } from "./doubt.ts";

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
export const labelOf = (place: number, isAdded: boolean): Label => 2 * place + Number(isAdded);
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

/** The sums that each group of samples has. */
export const Measure = { Weight: 0, Variance: 1, Samples: 2, Period: 3 } as const;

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
