import { NO_STACK_NAME, type Profile, VIEWS } from "../../profile/profile.ts";
import { CallTree, type NodeId, ROOT } from "../../query/call-tree.ts";
import { causeRootOf } from "../../query/shown-frames.ts";
import { StackPlacer } from "../../query/stack-placer.ts";
import { amountsOf, type Weight } from "../../query/weights.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { PageData } from "./data.ts";
import type { FrameViews } from "./frame-views.ts";
import type { Threads } from "./threads.ts";

/** A row for each trace, with both its stacks as nodes of one tree of frame views. */
export function rowsOf(
  profile: Profile,
  frameViews: FrameViews,
  { threads, threadOfTask }: Threads,
  weights: Weight[],
): Pick<PageData, "nodes" | "rows" | "outcomes"> {
  const { traces } = profile;
  const tree = new CallTree();
  const under = (parent: NodeId, heading: string | undefined): NodeId =>
    heading === undefined ? parent : tree.child(parent, frameViews.heading(heading));
  const hasOneName = threads.every(({ name }) => name === threads[0].name);
  const bases = threads.map(({ name }) => under(ROOT, hasOneName ? undefined : name));
  const causeRoots = profile.outcomes.map(causeRootOf);
  const placer = new StackPlacer(
    tree,
    profile.stacks,
    (judged) => frameViews.ofFrame(judged),
    () => frameViews.heading(NO_STACK_NAME),
  );
  const threadOf = Array.from(traces.thread, (task) => threadOfTask[task]);
  const [recorded, repaired] = VIEWS.map((view) => {
    const leaves = threadOf.map(() => ROOT);
    const baseOf = (trace: number): NodeId =>
      under(bases[threadOf[trace]], view === "repaired" ? causeRoots[traces.repairedOutcome[trace]] : undefined);
    placer.placeAll(leaves.keys(), traces[`${view}Stack`], baseOf, (trace, leaf) => {
      leaves[trace] = leaf;
    });
    return leaves;
  });
  const ids = new TupleTable();
  const outcomeOf = threadOf.map((_, trace) =>
    ids.intern(traces.event[trace], traces.recordedOutcome[trace], traces.repairedOutcome[trace]),
  );
  return {
    nodes: {
      backToParent: Array.from({ length: tree.size }, (_, node) => node - tree.parent(node)),
      frameViews: Array.from({ length: tree.size }, (_, node) => tree.label(node)),
    },
    outcomes: Array.from({ length: ids.size }, (_, id) => ({
      event: ids.first(id),
      recorded: profile.outcomes[ids.second(id)],
      repaired: profile.outcomes[ids.third(id)],
    })),
    rows: {
      recorded: recorded.map((node, row) => node - (recorded[row - 1] ?? 0)),
      repaired: repaired.map((node, row) => node - recorded[row]),
      threads: threadOf,
      outcomes: outcomeOf,
      weights: {
        samples: [],
        ...Object.fromEntries(weights.map((weight) => [weight, [...amountsOf(traces, weight)]])),
      },
    },
  };
}
