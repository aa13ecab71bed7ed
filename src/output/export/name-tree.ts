import { NO_STACK_NAME, type Profile } from "../../profile/profile.ts";
import { rowsWhere } from "../../profile/tables.ts";
import { ORIGINS, Origin } from "../../profile/verdicts.ts";
import { CallTree, type NodeId, ROOT } from "../../query/call-tree.ts";
import { fullName, namesakeMarks } from "../../query/function-names.ts";
import { causeRootOf, functionsAt, threadName } from "../../query/shown-frames.ts";
import { StackPlacer } from "../../query/stack-placer.ts";
import { type Unsampled, unsampledName } from "../../query/unsampled.ts";
import { amountsOf } from "../../query/weights.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type ExportSettings, marked } from "./settings.ts";
import { notableUnsampled, unsampledStacks } from "./unsampled.ts";

/** Stacks merged by the names that a flame graph shows. */
export class NameTree {
  readonly tree = new CallTree();
  /** With `settings.checksWeight`: like `tree.self`, but by period. */
  readonly periods = new Column(Float64Array);
  /** By label: the printable name with its mark, the same without, and the origin that the mark states. */
  readonly names: string[] = [];
  readonly plainNames: string[] = [];
  readonly origins: number[] = [];
  private readonly labels = ORIGINS.map(() => new Map<string, number>());
  private readonly placer: StackPlacer;
  private readonly stackOf: Int32Array;
  private readonly outcomeOf: Int32Array;
  /** By outcome. */
  private readonly causeRoots: (string | undefined)[];

  /** `shown` changes a function's name for display. */
  constructor(
    private readonly profile: Profile,
    private readonly settings: ExportSettings,
    shown: (name: string) => string = String,
  ) {
    const shownNames = new Map<number, string>();
    const marks = namesakeMarks(profile, profile.functions.name.keys());
    const nameOf = (id: number, name: string): string => fullName({ function: shown(name), definedIn: marks.get(id) });
    const labelsOf = (judged: number): number[] => {
      const origin = settings.marks ? profile.judgedFrames.origin[judged] : Origin.Recorded;
      return functionsAt(profile, judged, settings)
        .map(({ id, name }) =>
          this.labelOf(
            remember(shownNames, id, () => nameOf(id, name)),
            origin,
          ),
        )
        .reverse();
    };
    this.placer = new StackPlacer(this.tree, profile.stacks, labelsOf, () => this.labelOf(NO_STACK_NAME));
    this.stackOf = profile.traces[`${settings.view}Stack`];
    this.outcomeOf = profile.traces[`${settings.view}Outcome`];
    this.causeRoots = settings.causeRoot ? profile.outcomes.map(causeRootOf) : [];
  }

  /** Adds every sample of some events, under its thread's name. */
  addSamples(events: readonly number[]): this {
    const { tree, periods } = this;
    const { traces, threads } = this.profile;
    const { event, thread, period } = traces;
    const weightOf = amountsOf(traces, this.settings.weight);
    const threadNodes: NodeId[] = new Array(threads.length).fill(ROOT);
    const baseOf = (trace: number): NodeId => {
      threadNodes[thread[trace]] ||= tree.child(ROOT, this.labelOf(threadName(threads[thread[trace]])));
      return this.baseOf(trace, threadNodes[thread[trace]]);
    };
    const wanted = rowsWhere(traces.length, (trace) => events.includes(event[trace]));
    this.placer.placeAll(wanted, this.stackOf, baseOf, (trace, leaf) => {
      tree.self.add(leaf, weightOf[trace]);
      if (this.settings.checksWeight) periods.add(leaf, period[trace]);
    });
    const unsampled = unsampledStacks(this.profile, events, this.settings);
    for (const part of unsampled) tree.self.add(this.leafOfUnsampled(part), part.total);
    if (this.settings.checksWeight && unsampled.length > 0)
      for (const part of notableUnsampled(this.profile, events, "period"))
        periods.add(this.leafOfUnsampled(part), part.total);
    return this;
  }

  leafOfUnsampled(part: Unsampled): NodeId {
    return this.tree.child(ROOT, this.labelOf(unsampledName(part)));
  }

  leafOf(trace: number): NodeId {
    return this.placer.place(this.stackOf[trace], this.baseOf(trace, ROOT));
  }

  /** The node that a trace's frames start from. */
  private baseOf(trace: number, under: NodeId): NodeId {
    const cause = this.causeRoots[this.outcomeOf[trace]];
    return cause === undefined ? under : this.tree.child(under, this.labelOf(cause));
  }

  private labelOf(text: string, origin: number = Origin.Recorded): number {
    // Frames that were unwound carry no mark, and so are one with those that were recorded.
    const labels = this.labels[origin === Origin.Unwound ? Origin.Recorded : origin];
    return (
      labels.get(text) ??
      remember(labels, text, () => {
        const plain = printable(text);
        this.plainNames.push(plain);
        this.origins.push(origin);
        return this.names.push(marked(plain, origin)) - 1;
      })
    );
  }
}
