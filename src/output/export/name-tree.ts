import type { Analysis } from "../../analysis/analysis.ts";
import type { TraceId } from "../../profile/traces.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type Judgement, Origin } from "../../verify/judgement.ts";
import { CallTree, type NodeId, ROOT } from "./call-tree.ts";
import { appearanceOf, FrameCache } from "./frame-cache.ts";
import { sampleGroups, threadName } from "./groups.ts";
import { causeRootOf, type ExportSettings, isAdded, marked, NO_STACK_NAME, namedFramesAt } from "./settings.ts";

/** Stacks merged by the names that a flame graph shows. */
export class NameTree {
  readonly tree = new CallTree();
  /** By label: the printable name with its mark, the same without, and the origin that the mark states. */
  readonly names: string[] = [];
  readonly plainNames: string[] = [];
  readonly origins: Origin[] = [];
  private readonly labels = new Map<Origin, Map<string, number>>();
  private readonly frameLabels: FrameCache<number[]>;
  /** The last stack's frames from the outermost, and the node before each. Most of a stack repeats the last one. */
  private readonly lastFrames: number[] = [];
  private readonly lastAppearances: number[] = [];
  private readonly lastNodes: NodeId[] = [];

  constructor(
    private readonly analysis: Analysis,
    private readonly settings: ExportSettings,
    shown: (name: string) => string = String,
  ) {
    const shownNames = new Map<string, string>();
    this.frameLabels = new FrameCache((stack, at) =>
      namedFramesAt(analysis, stack, at, settings.inline)
        .map(({ name }) =>
          this.labelOf(
            remember(shownNames, name, shown),
            isAdded(stack.origins[at]) ? stack.origins[at] : Origin.Recorded,
          ),
        )
        .reverse(),
    );
  }

  /** Every sample, under its thread's name. */
  static ofSamples(analysis: Analysis, settings: ExportSettings, shown?: (name: string) => string): NameTree {
    const names = new NameTree(analysis, settings, shown);
    const threads: NodeId[] = [];
    for (const group of sampleGroups(analysis, settings.repair, threadName)) {
      threads[group.task.id] ??= names.tree.child(ROOT, names.labelOf(threadName(group.task)));
      names.tree.self.add(names.leafOf(group.trace, threads[group.task.id]), group[settings.weight]);
    }
    return names;
  }

  leafOf(trace: TraceId, under: NodeId): NodeId {
    const stack = this.settings.repair ? this.analysis.judge(trace, true) : this.analysis.recordedFrames(trace);
    const cause = this.settings.causeRoot ? causeRootOf(stack) : undefined;
    const base = cause ? this.tree.child(under, this.labelOf(cause)) : under;
    return stack.length === 0 ? this.tree.child(base, this.labelOf(NO_STACK_NAME)) : this.descend(stack, base);
  }

  private descend(stack: Judgement, base: NodeId): NodeId {
    const { lastFrames, lastAppearances, lastNodes, frameLabels, tree } = this;
    let repeats = lastNodes[0] === base;
    lastNodes[0] = base;
    for (let depth = 0; depth < stack.length; depth++) {
      const at = stack.length - 1 - depth;
      repeats &&= lastFrames[depth] === stack.frames[at] && lastAppearances[depth] === appearanceOf(stack, at);
      if (repeats) continue;
      let node = lastNodes[depth];
      for (const label of frameLabels.get(stack, at)) node = tree.child(node, label);
      lastFrames[depth] = stack.frames[at];
      lastAppearances[depth] = appearanceOf(stack, at);
      lastNodes[depth + 1] = node;
    }
    lastFrames[stack.length] = -1;
    return lastNodes[stack.length];
  }

  private labelOf(name: string, origin: Origin = Origin.Recorded): number {
    const ofOrigin = remember(this.labels, origin, () => new Map<string, number>());
    return remember(ofOrigin, name, () => {
      const plain = printable(name);
      this.plainNames.push(plain);
      this.origins.push(origin);
      return this.names.push(marked(plain, origin)) - 1;
    });
  }
}
