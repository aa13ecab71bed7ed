/** Fills a `FunctionStacks` while the input is open. */

import type { FrameId } from "../binary/frames.ts";
import type { SampleRow } from "../import/capture/sample-log.ts";
import { NO_STACK, type StackId } from "../import/capture/stacks.ts";
import type { TraceId } from "../import/capture/traces.ts";
import { causeRootOf, NO_STACK_NAME, type Outcome } from "../judge/outcomes.ts";
import type { Results, View } from "../judge/results.ts";
import { SampleGroups, threadKey } from "../judge/sample-groups.ts";
import type { ShownStacks } from "../judge/shown-stacks.ts";
import { isAdded, isTrusted } from "../judge/verify/judgement.ts";
import { isWait, type Weight, weigher } from "../judge/weights.ts";
import { remember } from "../util/memo.ts";
import { mayCall, mayLackOf, wasMended } from "./doubt.ts";
import { FunctionStacks, type Label, labelOf, Measure, type Place, placeIndexOf } from "./function-stacks.ts";

export interface StackSettings {
  repair: boolean;
  weight: Weight;
  events: readonly number[];
  /** What tells places apart. Lines are those of inlined functions too. */
  detail: "function" | "inlined" | "line";
}

const NOWHERE = { function: NO_STACK_NAME, module: "[unknown]", space: "user" } as const;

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
    const weightOf = weigher(results.capture, weight);
    // Each wait is timed, and not sampled. A row of text may stand for many samples.
    const varianceOf = (row: SampleRow): number => (isWait(weight) ? 0 : weightOf(row) ** 2 / (row.weight || 1));
    const measures = [weightOf, varianceOf, weigher(results.capture, "samples"), weigher(results.capture, "period")];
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
    this.result.emptyLabel = labelOf(this.placeIdOf(NOWHERE), false);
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
    listStarts[mark] ??= new Int32Array(this.results.capture.frames.size);
    if (listStarts[mark][frame] === 0) {
      const added = isAdded(stacks.origin(stack));
      const ids = this.placesAt(frame, stacks.isVague(stack)).map((place) => this.placeIdOf(place, frame));
      listStarts[mark][frame] = lists.length;
      lists.push(ids.length, ...ids.reverse().map((id) => labelOf(id, added)));
    }
    return listStarts[mark][frame];
  }

  /** Outermost first. */
  private placesAt(frame: FrameId, isVague: boolean): Omit<Place, "mayCall">[] {
    const { names, capture, locator } = this.results;
    const { detail } = this.settings;
    const { path, kind } = capture.frames.module(frame);
    // A script's functions are told apart by their files, and are the same in every process.
    const module = names.codeName(frame)?.file ?? path;
    remember(this.result.buildIds, module, () => locator.buildId(capture.frames.module(frame)));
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
