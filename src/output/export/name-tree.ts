import type { Task } from "../../import/capture/capture.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import { CallTree, type NodeId, ROOT } from "../../judge/call-tree.ts";
import type { Outcome } from "../../judge/outcomes.ts";
import { causeRootOf, NO_STACK_NAME } from "../../judge/outcomes.ts";
import type { Results, View } from "../../judge/results.ts";
import { SampleGroups, threadName } from "../../judge/sample-groups.ts";
import { StackPlacer } from "../../judge/stack-placer.ts";
import { weigher } from "../../judge/weights.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { type Label, Labels } from "./labels.ts";
import type { ExportSettings } from "./settings.ts";

/** Stacks merged by the names that a flame graph shows. */
export class NameTree {
  readonly tree = new CallTree();
  /** With `settings.checksWeight`: like `tree.self`, but by period. */
  readonly periods = new Column(Float64Array);
  readonly labels: Labels;
  private readonly view: View;
  private readonly placer: StackPlacer;
  private readonly causeLabels = new Map<Outcome, Label | undefined>();

  constructor(
    results: Results,
    private readonly settings: ExportSettings,
    shown?: (name: string) => string,
  ) {
    this.view = results.view(settings.repair);
    const stacks = this.view.stacks();
    const labels = new Labels(results, stacks, settings, shown);
    this.labels = labels;
    this.placer = new StackPlacer(
      this.tree,
      stacks,
      (stack) => labels.ofLeaf(stack),
      () => labels.ofText(NO_STACK_NAME),
    );
  }

  /** Every sample of some events, under its thread's name. */
  static ofSamples(
    results: Results,
    settings: ExportSettings,
    events: readonly number[],
    shown?: (name: string) => string,
  ): NameTree {
    const names = new NameTree(results, settings, shown);
    const measures = [weigher(results.capture, settings.weight)];
    if (settings.checksWeight) measures.push(weigher(results.capture, "period"));
    const groups = new SampleGroups(results, { repair: settings.repair, keyOf: threadName, measures, events });
    const threads: NodeId[] = [];
    const baseOf = (group: number): NodeId => {
      const task = groups.task(group) as Task;
      threads[task.id] ??= names.tree.child(ROOT, names.labels.ofText(threadName(task)));
      return names.baseOf(groups.trace(group), threads[task.id]);
    };
    names.placer.placeAll(groups, baseOf, (group, leaf) => {
      names.tree.self.add(leaf, groups.sum(group, 0));
      if (settings.checksWeight) names.periods.add(leaf, groups.sum(group, 1));
    });
    return names;
  }

  leafOf(trace: TraceId, under: NodeId): NodeId {
    return this.placer.place(trace, this.baseOf(trace, under));
  }

  /** The node that a trace's frames start from. */
  private baseOf(trace: TraceId, under: NodeId): NodeId {
    if (!this.settings.causeRoot) return under;
    const label = remember(this.causeLabels, this.view.outcomeOf(trace), this.causeLabelOf);
    return label === undefined ? under : this.tree.child(under, label);
  }

  private readonly causeLabelOf = (outcome: Outcome): Label | undefined => {
    const cause = causeRootOf(outcome);
    return cause === undefined ? undefined : this.labels.ofText(cause);
  };
}
