import { CallTree, type NodeId, ROOT } from "../../analysis/call-tree.ts";
import type { Results } from "../../analysis/results.ts";
import { summarizeModules } from "../../diagnose/modules.ts";
import type { Report } from "../../diagnose/report.ts";
import { DEFAULT_MAX_STACK } from "../../profile/depth-limits.ts";
import type { TraceId } from "../../profile/traces.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Judgement } from "../../verify/judgement.ts";
import { causeRootOf, NO_STACK_NAME } from "../export/settings.ts";
import type { Outcome, PageData, PageEvent } from "./data.ts";
import { FrameViews } from "./frame-views.ts";
import { threadsOf } from "./threads.ts";

/** Every sample's stack in both views, with the evidence for each frame. */
export function packPage(results: Results, report: Report): PageData {
  const { threads, threadOfTask } = threadsOf(results.profile);
  const stacks = new PackedStacks(results);
  const { tree, frameViews } = stacks;
  const hasOneName = threads.every(({ name }) => name === threads[0].name);
  const bases = threads.map(({ name }) => (hasOneName ? ROOT : tree.child(ROOT, frameViews.heading(name))));
  const keys = new TupleTable();
  const samples = new Column(Float64Array);
  for (const row of results.profile.log.rows()) {
    const thread = threadOfTask[row.task];
    samples.add(
      keys.intern(stacks.pairOf(row.trace, results.repaired.traceOf(row), bases[thread]), thread, 0),
      row.weight,
    );
  }
  const rows = Array.from({ length: keys.size }, (_, row) => row).sort(
    (a, b) => keys.first(a) - keys.first(b) || keys.second(a) - keys.second(b),
  );
  const pairs = rows.map((row) => keys.first(row));
  const recorded = pairs.map((pair) => stacks.recorded[pair]);
  return {
    report,
    modules: summarizeModules(results).map(({ searches, ...summary }) => summary),
    events: report.events.map(({ samples }, event) => eventOf(results, event, samples)),
    threads,
    outcomes: stacks.outcomes,
    names: frameViews.names.list,
    texts: frameViews.texts.list,
    frameViews: frameViews.list,
    nodes: {
      backToParent: Array.from({ length: tree.size }, (_, node) => node - tree.parent(node)),
      frameViews: Array.from({ length: tree.size }, (_, node) => tree.label(node)),
    },
    rows: {
      recorded: recorded.map((node, row) => node - (recorded[row - 1] ?? 0)),
      repaired: pairs.map((pair) => stacks.repaired[pair] - stacks.recorded[pair]),
      threads: rows.map((row) => keys.second(row)),
      outcomes: pairs.map((pair) => stacks.outcomeOfPair[pair]),
      samples: rows.map((row) => samples.get(row)),
    },
  };
}

/** Pairs of a recorded stack and its repaired form, as nodes of one tree. */
class PackedStacks {
  readonly tree = new CallTree();
  readonly frameViews: FrameViews;
  readonly outcomes: Outcome[] = [];
  /** By pair. */
  readonly recorded: NodeId[] = [];
  readonly repaired: NodeId[] = [];
  readonly outcomeOfPair: number[] = [];
  private readonly pairs = new TupleTable();
  private readonly outcomeIds = new Map<string, number>();

  constructor(private readonly results: Results) {
    this.frameViews = new FrameViews(results);
  }

  pairOf(trace: TraceId, joined: TraceId, base: NodeId): number {
    const pair = this.pairs.intern(trace, joined, base);
    if (pair < this.recorded.length) return pair;
    const stack = this.results.recorded.judgementOf(trace);
    const { verdict, causes } = stack;
    const event = this.results.profile.traces.event(trace);
    const addOutcome = (): number => this.outcomes.push({ event, verdict, causes }) - 1;
    this.outcomeOfPair.push(remember(this.outcomeIds, `${event} ${verdict} ${causes}`, addOutcome));
    this.recorded.push(this.leafOf(stack, base));
    const repaired = this.results.repaired.judgementOf(joined);
    const cause = causeRootOf(repaired);
    this.repaired.push(this.leafOf(repaired, cause ? this.tree.child(base, this.frameViews.heading(cause)) : base));
    return pair;
  }

  private leafOf(stack: Judgement, base: NodeId): NodeId {
    if (stack.length === 0) return this.tree.child(base, this.frameViews.heading(NO_STACK_NAME));
    let node = base;
    for (let at = stack.length - 1; at >= 0; at--) node = this.tree.child(node, this.frameViews.idOf(stack, at));
    return node;
  }
}

function eventOf({ profile, limits }: Results, event: number, samples: number): PageEvent {
  const { name, userStacks, dumpSize } = profile.info.events[event];
  const described = { name: printable(name), samples, dumpSize };
  const seen = limits.of(event);
  if (seen?.certain || seen?.piledUp) return { ...described, limit: { depth: seen.depth, assumed: false } };
  const couldBeDefault = userStacks === "fp" && (seen?.depth ?? 0) < DEFAULT_MAX_STACK;
  return couldBeDefault ? { ...described, limit: { depth: DEFAULT_MAX_STACK, assumed: true } } : described;
}
