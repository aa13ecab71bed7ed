/** From the reader's choices to all that the page shows. */

import type { Cause } from "../../../../profile/causes.ts";
import { CAUSE_IDS } from "../../../../profile/causes.ts";
import type { Profile, TimeRange, View } from "../../../../profile/profile.ts";
import { parseTimeRange, selectTime, timeAxisOf } from "../../../../profile/time.ts";
import type { Weight } from "../../../../query/weights.ts";
import { needsWaits } from "../../../../query/weights.ts";
import { InputError } from "../../../../util/errors.ts";
import type { PageData } from "../../data.ts";
import type { Explored } from "../flame/explorer.ts";
import { focuser } from "../flame/focus.ts";
import type { Graph } from "../flame/graph.ts";
import { Matches } from "../flame/matches.ts";
import type { StoreOf } from "../store.ts";
import { indexIn, latest, Store } from "../store.ts";
import { Evidence } from "./evidence.ts";
import { Offers } from "./offers.ts";
import { having, Scope } from "./scope.ts";
import { Stacks, Tone } from "./stacks.ts";
import { chosenThreads } from "./threads.ts";

export interface Selection extends Explored {
  data: PageData;
  offers: Offers;
  /** An index into the events that are offered. */
  eventIndex: number;
  /** In the page's own profile. Undefined for all of it. */
  range: TimeRange | undefined;
  scope: Scope;
  stacksView: View;
  cause: Cause | undefined;
}

export type ReportStore = StoreOf<Selection>;

/** The one that the page opens on comes first. */
export function viewsOf({ opensOn }: PageData): [View, View] {
  return opensOn === "profile" ? ["repaired", "recorded"] : ["recorded", "repaired"];
}

export function reportStore(data: PageData, profile: Profile): ReportStore {
  const [stacks, offers] = [new Stacks(profile, data.hideRuntime), new Offers(profile)];
  const [first, second] = viewsOf(data);
  const focusOf = focuser(stacks.tree);
  const rangeOf = latest((text: string) => rangeIn(data, profile, text));
  const inTimeOf = latest((range: TimeRange | undefined) => (range ? selectTime(profile, range) : profile));
  const scopeOf = latest((inTime: Profile, event: number, thread: string, weight: Weight) => {
    // Without the filter, a selection that lacks the event would fall back on another.
    const name = profile.events.length > 1 && !needsWaits(weight) ? offers.events[event]?.name : undefined;
    return new Scope(stacks, inTime, { event: name, threads: chosenThreads(profile, thread), weight });
  });
  const evidenceOf = latest((...inputs: ConstructorParameters<typeof Evidence>) => new Evidence(...inputs));
  const framesOf = latest(framesOfCause);
  const flip = (): void => store.toggle("view", second);
  const store: ReportStore = new Store((given, refresh) => {
    const stacksView = given.view === second ? second : first;
    const choices = { ...given, view: stacksView === second ? second : "" };
    const eventIndex = indexIn(offers.events, choices.event) ?? 0;
    const offered = offers.weightsOf(eventIndex);
    const weight =
      [choices.weight, data.weight]
        .map((name) => [...offered, "samples" as const].find((each) => each === name))
        .find(Boolean) ?? offered[0];
    const range = rangeOf(choices.time);
    const scope = scopeOf(inTimeOf(range), eventIndex, choices.thread, weight);
    const cause = CAUSE_IDS.find((id) => id === choices.finding);
    const focus = focusOf(scope.selfIn(stacksView), choices, refresh, scope.pairs[stacksView]);
    const matches = focus.matches ?? (cause && framesOf(scope, stacksView, focus.graph, cause));
    const narrator = evidenceOf(scope, stacksView, focus.graph, cause, flip);
    return { ...choices, ...focus, data, offers, eventIndex, range, matches, scope, stacksView, cause, narrator };
  });
  return store;
}

/** Undefined for no range, and for nonsense. */
export function rangeIn({ timeShift }: PageData, profile: Profile, text: string): TimeRange | undefined {
  const axis = text === "" ? undefined : timeAxisOf(profile);
  if (!axis) return undefined;
  try {
    const { from, to } = parseTimeRange(text)(timeShift + axis.length);
    return to > timeShift
      ? { from: Math.max(from - timeShift, 0), to: Math.min(to - timeShift, axis.length) }
      : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The frames that a cause blames, and those that repair added to the stacks that had it. Those with most of its samples come first. */
function framesOfCause(scope: Scope, view: View, graph: Graph, cause: Cause): Matches | undefined {
  const { stacks } = scope;
  const hasCause = having(stacks.profile, cause);
  if (!hasCause) return undefined;
  const isOfNote = (node: number): boolean =>
    (stacks.toneAt(node) === Tone.Added && stacks.levels[node] === 0) ||
    stacks.blamesAt(node).some((blame) => blame.cause === cause);
  return new Matches(graph, isOfNote, scope.selfWhere(view, hasCause));
}
