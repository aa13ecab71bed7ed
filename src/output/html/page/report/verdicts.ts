import type { View } from "../../../../profile/profile.ts";
import { VIEWS } from "../../../../profile/profile.ts";
import { timeRangeText } from "../../../../profile/time.ts";
import { VERDICTS, type Verdict } from "../../../../profile/verdicts.ts";
import { counted, percent } from "../../../../util/text.ts";
import { type Content, el, fill } from "../dom.ts";
import { WEIGHT_NAMES } from "./offers.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore } from "./selection.ts";
import type {} from "./stacks.ts";
import { splitRow, timeHeadline, timeSplit, unsampledNotes } from "./time-split.ts";

/** A smaller share of bad stacks is not the headline. */
export const NOTABLE_SHARE = 0.01;

export const VIEW_LABELS = { recorded: "As recorded", repaired: "Repaired" };

/** The page of a check leads with the verdicts, and that of a profile with the time. */
export function summary(store: ReportStore): HTMLElement {
  const element = el("section", "card verdicts");
  store.watch(["scope", "stacksView"], ({ scope, stacksView, data, range }) => {
    const { subject, choices, samples } = scope;
    const time = range && `${timeRangeText({ from: range.from + data.timeShift, to: range.to + data.timeShift })} s`;
    const what = [subject.event?.name, choices.threads?.words ?? "all threads", time, counted(samples, "sample")];
    const isCheck = data.opensOn === "verdicts";
    fill(
      element,
      isCheck || scope.total === 0 ? headline(scope, stacksView) : timeHeadline(scope),
      el("p", "scope muted", what.filter(Boolean).join(" · ")),
      subject.warnings.map((warning) => el("p", "warning", warning)),
      scope.total > 0 && [
        !isCheck && timeSplit(scope),
        (isCheck ? VIEWS : [stacksView]).map((view) => row(scope, view, view === stacksView)),
      ],
      unsampledNotes(scope),
    );
  });
  return element;
}

function weightsOf(scope: Scope, view: View): Record<Verdict, number> {
  const weights = VERDICTS.map((verdict) => [verdict, scope.weightOf((outcome) => outcome[view].verdict === verdict)]);
  return Object.fromEntries(weights);
}

function headline(scope: Scope, view: View): HTMLElement {
  if (scope.total === 0) return el("h2", "headline", scope.samples > 0 ? "These samples weigh nothing" : "No samples");
  const weights = weightsOf(scope, view);
  const worst = weights.broken >= weights.unknown ? "broken" : "unknown";
  const [weight, kind, claim] =
    weights[worst] >= NOTABLE_SHARE * scope.total
      ? [weights[worst], worst, worst === "broken" ? "are broken" : "cannot be checked"]
      : [weights.whole + weights.plausible, "whole", weights.plausible > 0 ? "are whole or plausible" : "are whole"];
  const isUneven =
    scope.subject.isOffCpu || (scope.weight === "period" && scope.subject.event?.commonPeriod === undefined);
  const basis = isUneven ? `, by ${WEIGHT_NAMES[scope.weight]}` : "";
  const words = `of ${view === "repaired" ? "repaired " : ""}stacks ${claim}${basis}`;
  return el("h2", "headline", el("strong", `is-${kind}`, percent(weight, scope.total)), " ", el("span", "", words));
}

function row(scope: Scope, view: View, isShown: boolean): Content {
  const weights = weightsOf(scope, view);
  return splitRow(
    VIEW_LABELS[view],
    VERDICTS.map((verdict) => [verdict, verdict, weights[verdict]]),
    scope.total,
    isShown,
  );
}
