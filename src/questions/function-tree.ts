import { CallTree, type NodeId, ROOT } from "../analysis/call-tree.ts";
import { causeRootOf, NO_STACK_NAME, type Outcome } from "../analysis/outcomes.ts";
import type { Results, View } from "../analysis/results.ts";
import { SampleGroups, threadKey } from "../analysis/sample-groups.ts";
import type { ShownStacks } from "../analysis/shown-stacks.ts";
import { StackPlacer } from "../analysis/stack-placer.ts";
import { isWait, type Weight, weigher } from "../analysis/weights.ts";
import type { FrameId } from "../profile/frames.ts";
import type { Task } from "../profile/profile.ts";
import type { SampleRow } from "../profile/sample-log.ts";
import type { StackId } from "../profile/stacks.ts";
import type { TraceId } from "../profile/traces.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import { isAdded, isTrusted } from "../verify/judgement.ts";
import { type MayLack, mayCall, mayLackOf, wasMended } from "./doubt.ts";

export interface TreeSettings {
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

/** How far the stacks under one of the root's children can be believed. */
export interface Standing {
  isTrusted: boolean;
  /** `[broken: no-frame-pointer]`, for stacks that are incomplete. */
  heading: string | undefined;
  mayLack: MayLack;
}

/**
 * One event's samples as a tree of places, which needs no open file. The root's children are standings, and every other
 * node's label is twice its place's index, plus one if repair added it.
 */
export class FunctionTree {
  readonly tree = new CallTree();
  /** Beside `tree.self`: the sampling variance of each node's weight. */
  readonly variance = new Column(Float64Array);
  readonly places: Place[] = [];
  readonly standings: Standing[] = [];
  /** By module path. */
  readonly buildIds = new Map<string, string | undefined>();
  readonly threads = new Map<Task, number>();
  samples = 0;
  /** The sum of their periods, whatever the weight. */
  period = 0;

  placeOf(node: NodeId): Place {
    return this.places[this.tree.label(node) >> 1];
  }

  isAdded(node: NodeId): boolean {
    return (this.tree.label(node) & 1) === 1;
  }

  /** Undefined for a node that is a place. */
  standingOf(node: NodeId): Standing | undefined {
    return this.tree.parent(node) === ROOT ? this.standings[this.tree.label(node)] : undefined;
  }

  /** The weight of the stacks whose standing passes a test. */
  weightOf(test: (standing: Standing) => boolean): number {
    const totals = this.tree.totals();
    return this.standings.reduce(
      (sum, standing, id) => sum + (test(standing) ? totals[this.tree.child(ROOT, id)] : 0),
      0,
    );
  }
}

export function functionTreeOf(results: Results, settings: TreeSettings): FunctionTree {
  return new Builder(results, settings).build();
}

class Builder {
  private readonly result = new FunctionTree();
  private readonly view: View;
  private readonly stacks: ShownStacks;
  private readonly placeIds = new Map<string, number>();
  /** By place. */
  private readonly frames: FrameId[][] = [];
  /** By mark and frame. */
  private readonly labels: (number[] | undefined)[][] = [];
  private readonly standingIds = new Map<string, number>();
  /** By outcome: the base for traces that joining left alone, and for those that it completed. */
  private readonly bases = new Map<Outcome, NodeId[]>();
  private hasSignalGap = false;

  constructor(
    private readonly results: Results,
    private readonly settings: TreeSettings,
  ) {
    this.view = results.view(settings.repair);
    this.stacks = this.view.stacks();
  }

  build(): FunctionTree {
    const { result, results } = this;
    const { tree, variance, threads } = result;
    const { repair, weight, events } = this.settings;
    const weightOf = weigher(results.profile, weight);
    // Each wait is timed, and not sampled. A row of text may stand for many samples.
    const varianceOf = (row: SampleRow): number => (isWait(weight) ? 0 : weightOf(row) ** 2 / (row.weight || 1));
    const measures = [weightOf, varianceOf, weigher(results.profile, "samples"), weigher(results.profile, "period")];
    const groups = new SampleGroups(results, { repair, keyOf: threadKey, measures, events });
    const noStack = (): number => 2 * this.placeIdOf({ function: NO_STACK_NAME, module: "[unknown]", space: "user" });
    new StackPlacer(tree, this.stacks, (stack) => this.labelsOf(stack), noStack).placeAll(
      groups,
      (group) => this.baseOf(groups.trace(group)),
      (group, leaf) => {
        const task = groups.task(group) as Task;
        tree.self.add(leaf, groups.sum(group, 0));
        variance.add(leaf, groups.sum(group, 1));
        threads.set(task, (threads.get(task) ?? 0) + groups.sum(group, 0));
        result.samples += groups.sum(group, 2);
        result.period += groups.sum(group, 3);
      },
    );
    if (result.standings.some(({ mayLack }) => mayLack.user || mayLack.kernel)) this.findCallers();
    return result;
  }

  private baseOf(trace: TraceId): NodeId {
    const outcome = this.view.outcomeOf(trace);
    const isGuess = wasMended(this.results, trace);
    const bases = this.bases.get(outcome) ?? remember(this.bases, outcome, () => []);
    bases[Number(isGuess)] ??= this.result.tree.child(ROOT, this.standingIdOf(outcome, isGuess));
    return bases[Number(isGuess)];
  }

  private standingIdOf(outcome: Outcome, isMended: boolean): number {
    const { verdict, causes } = outcome;
    const mayLack = mayLackOf(this.results, outcome, isMended);
    const standing = { isTrusted: isTrusted(verdict), heading: causeRootOf(outcome), mayLack };
    this.hasSignalGap ||= causes.includes("signal-gap");
    return remember(this.standingIds, JSON.stringify(standing), () => this.result.standings.push(standing) - 1);
  }

  private labelsOf(stack: StackId): number[] {
    const { stacks, labels } = this;
    const [frame, mark] = [stacks.frame(stack), stacks.mark(stack)];
    labels[mark] ??= new Array(this.results.profile.frames.size).fill(undefined);
    labels[mark][frame] ??= this.placesAt(frame, stacks.isVague(stack)).map(
      (place) => 2 * this.placeIdOf(place, frame) + Number(isAdded(stacks.origin(stack))),
    );
    return labels[mark][frame];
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
