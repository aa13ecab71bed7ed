import type { Analysis } from "../../analysis/analysis.ts";
import { NO_STACK, type StackId } from "../../profile/stacks.ts";
import type { TraceId } from "../../profile/traces.ts";
import { remember } from "../../util/memo.ts";
import { type Judgement, Origin } from "../../verify/judgement.ts";
import type { Outlines } from "../../verify/outlines.ts";
import { CallTree, type NodeId, ROOT } from "./call-tree.ts";
import { SampleGroups, threadName } from "./groups.ts";
import { type Label, Labels } from "./labels.ts";
import { causeRootOf, type ExportSettings, NO_STACK_NAME } from "./settings.ts";

const NO_LABEL = -1;

/**
 * Stacks merged by the names that a flame graph shows. Most stacks share all but a frame or two with an earlier one, and
 * repair does the same to all that have one outline, so few are judged or named in full.
 */
export class NameTree {
  readonly tree = new CallTree();
  readonly labels: Labels;
  /** For each stack: the node that it was last placed under plus one, and its own node there. */
  private readonly placed: Int32Array;
  private readonly unplaced: StackId[] = [];
  private readonly outlines: Outlines | undefined;
  /** By outline: the labels that stand outside its innermost frame, as far as the next recorded one or else to the end. */
  private readonly outside: Label[][] = [];
  /** By likeness: the label that names the cause. */
  private readonly causes = new Map<number, Label>();

  constructor(
    private readonly analysis: Analysis,
    private readonly settings: ExportSettings,
    shown?: (name: string) => string,
  ) {
    this.labels = new Labels(analysis, settings.inline, shown);
    this.placed = new Int32Array(2 * analysis.profile.stacks.size);
    this.outlines = settings.repair ? analysis.verifier.outlines() : undefined;
  }

  /** Every sample, under its thread's name. */
  static ofSamples(analysis: Analysis, settings: ExportSettings, shown?: (name: string) => string): NameTree {
    const names = new NameTree(analysis, settings, shown);
    const groups = new SampleGroups(analysis, settings.repair, threadName);
    const threads: NodeId[] = [];
    /** Stacks under one node are placed together, since each remembers only its last place. */
    const byBase = new Map<NodeId, number[]>();
    for (let group = 0; group < groups.size; group++) {
      const task = groups.task(group);
      if (!task) continue;
      threads[task.id] ??= names.tree.child(ROOT, names.labels.ofText(threadName(task)));
      const base = names.baseOf(groups.trace(group), threads[task.id]);
      if (base === undefined)
        names.tree.self.add(
          names.judgedLeafOf(groups.trace(group), threads[task.id]),
          groups.weight(group, settings.weight),
        );
      else (byBase.get(base) ?? remember(byBase, base, () => [])).push(group);
    }
    for (const [base, members] of byBase) {
      for (const group of members)
        names.tree.self.add(names.place(groups.trace(group), base), groups.weight(group, settings.weight));
    }
    return names;
  }

  leafOf(trace: TraceId, under: NodeId): NodeId {
    const base = this.baseOf(trace, under);
    return base === undefined ? this.judgedLeafOf(trace, under) : this.place(trace, base);
  }

  /** The node that a trace's frames start from. Undefined for a trace that has to be judged by itself. */
  private baseOf(trace: TraceId, under: NodeId): NodeId | undefined {
    if (!this.outlines) return this.analysis.isShownAsRecorded(trace) ? under : undefined;
    const likeness = this.analysis.addsTailCalls ? -1 : this.analysis.likenessOf(trace);
    if (likeness < 0) return undefined;
    const cause = this.causes.get(likeness) ?? this.learn(trace, likeness, this.outlines);
    return cause === NO_LABEL ? under : this.tree.child(under, cause);
  }

  /** Notes what repair does along a trace's outline, and gives the label of its cause. */
  private learn(trace: TraceId, likeness: number, outlines: Outlines): Label {
    const { stacks, traces } = this.analysis.profile;
    const repaired = this.analysis.judge(trace, true);
    let at = repaired.firstUser;
    for (let stack = traces.user(trace); ; stack = stacks.parent(stack)) {
      const isBase = outlines.isBase(stack);
      const first = ++at;
      while (at < repaired.length && (isBase || repaired.origins[at] === Origin.Inferred)) at++;
      if (!outlines.isPlain(stack)) this.outside[outlines.of(stack)] ??= this.labels.ofFrames(repaired, first, at);
      if (isBase) return remember(this.causes, likeness, () => this.causeOf(repaired));
    }
  }

  private place(trace: TraceId, base: NodeId): NodeId {
    const { traces } = this.analysis.profile;
    const user = this.placeStack(traces.user(trace), base, this.outlines);
    const leaf = this.placeStack(traces.kernel(trace), user, undefined);
    return leaf === base ? this.tree.child(base, this.labels.ofText(NO_STACK_NAME)) : leaf;
  }

  private placeStack(leaf: StackId, base: NodeId, outlines: Outlines | undefined): NodeId {
    const { placed, unplaced } = this;
    const { stacks } = this.analysis.profile;
    let node = base;
    for (let stack = leaf; stack !== NO_STACK; stack = stacks.parent(stack)) {
      const isPlaced = placed[2 * stack] === base + 1;
      if (isPlaced) node = placed[2 * stack + 1];
      else unplaced.push(stack);
      if (isPlaced || outlines?.isBase(stack)) break;
    }
    for (let stack = unplaced.pop(); stack !== undefined; stack = unplaced.pop()) {
      if (outlines && !outlines.isPlain(stack)) node = this.tree.descend(node, this.outside[outlines.of(stack)]);
      node = this.tree.descend(node, this.labels.ofRecorded(stacks.frame(stack)));
      placed[2 * stack] = base + 1;
      placed[2 * stack + 1] = node;
    }
    return node;
  }

  private judgedLeafOf(trace: TraceId, under: NodeId): NodeId {
    const { tree, labels } = this;
    const stack = this.analysis.judge(trace, this.settings.repair);
    const cause = this.causeOf(stack);
    let node = cause === NO_LABEL ? under : tree.child(under, cause);
    for (let at = stack.length - 1; at >= 0; at--) node = tree.descend(node, labels.ofFrame(stack, at));
    return stack.length === 0 ? tree.child(node, labels.ofText(NO_STACK_NAME)) : node;
  }

  private causeOf(stack: Judgement): Label {
    const cause = this.settings.causeRoot ? causeRootOf(stack) : undefined;
    return cause ? this.labels.ofText(cause) : NO_LABEL;
  }
}
