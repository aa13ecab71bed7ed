/** From the reader's choices to all that the report shows. */

import type { Cause } from "../../../../profile/causes.ts";
import type { Weight } from "../../../../query/weights.ts";
import { type PageData, Tone } from "../../data.ts";
import type { Explored } from "../flame/explorer.ts";
import { focuser } from "../flame/focus.ts";
import { Graph } from "../flame/graph.ts";
import { Matches } from "../flame/matches.ts";
import { type Choices, indexIn, latest, Store, type StoreOf } from "../store.ts";
import { Evidence } from "./evidence.ts";
import { Scope } from "./scope.ts";
import { Stacks, type View } from "./stacks.ts";

export interface Selection extends Explored {
  scope: Scope;
  stacksView: View;
  cause: Cause | undefined;
}

export type ReportStore = StoreOf<Selection>;

export function reportStore(data: PageData): ReportStore {
  const stacks = new Stacks(data);
  const focusOf = focuser(stacks);
  const scopeOf = latest((event: number, thread: string, weight: Weight) => new Scope(stacks, event, thread, weight));
  const graphOf = latest(
    (scope: Scope, view: View, inverted: boolean) => new Graph(stacks, scope.selfIn(view), inverted),
  );
  const evidenceOf = latest((...inputs: ConstructorParameters<typeof Evidence>) => new Evidence(...inputs));
  const framesOf = latest(framesOfCause);
  return new Store((given, refresh) => {
    const stacksView = given.view === "repaired" ? "repaired" : "recorded";
    const choices = { ...given, view: stacksView === "repaired" ? stacksView : "" };
    const event = eventOf(data, choices);
    const scope = scopeOf(event, choices.thread, weightOf(data, event, choices));
    const graph = graphOf(scope, stacksView, choices.inverted !== "");
    const cause = data.report.findings.find((finding) => finding.cause === choices.finding)?.cause;
    const focus = focusOf(graph, choices, refresh, scope.pairs[stacksView]);
    const matches = focus.matches ?? (cause && framesOf(scope, stacksView, graph, cause));
    return {
      ...choices,
      ...focus,
      matches,
      scope,
      stacksView,
      cause,
      narrator: evidenceOf(scope, stacksView, graph, cause),
    };
  });
}

/** The frames that a cause blames, and those that repair added to the stacks that had it. */
function framesOfCause(scope: Scope, view: View, graph: Graph, cause: Cause): Matches | undefined {
  const { stacks } = scope;
  const hasCause = stacks.having(cause);
  if (!hasCause) return undefined;
  const affected = stacks.totalsOf(scope.selfWhere(view, hasCause));
  const isOfNote = stacks.byFrameView(
    ({ blames, tone }) => +(tone === Tone.Added || !!blames?.some((blame) => blame.cause === cause)),
  );
  return new Matches(graph, (node) => affected[node] > 0 && stacks.levels[node] === 0 && isOfNote(node) === 1);
}

/** Events are never added together. With none chosen, a weight that only one event has leads to that one. */
function eventOf({ events, firstEvent }: PageData, { event, weight }: Choices): number {
  const having = [firstEvent, ...events.keys()].find((at) =>
    events[at]?.weights.some((offered) => offered.weight === weight),
  );
  return indexIn(events, event) ?? having ?? firstEvent;
}

/** The chosen weight, or else the one that the report was written with, as far as the event has them. */
function weightOf({ events, firstWeight }: PageData, event: number, choices: Choices): Weight {
  const offered = events[event]?.weights.map(({ weight }) => weight) ?? [];
  return (
    offered.find((weight) => weight === choices.weight) ??
    offered.find((weight) => weight === firstWeight) ??
    offered[0] ??
    "samples"
  );
}
