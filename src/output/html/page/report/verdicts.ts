import { VERDICTS, type Verdict } from "../../../../profile/verdicts.ts";
import { counted, percent } from "../../../../util/text.ts";
import { bar, type Content, el, fill, swatch } from "../dom.ts";
import { type Scope, WEIGHT_NAMES } from "./scope.ts";
import type { ReportStore } from "./selection.ts";
import type { View } from "./stacks.ts";

/** A smaller share of bad stacks is not the headline. */
export const NOTABLE_SHARE = 0.01;

const VIEW_LABELS = { recorded: "As recorded", repaired: "Repaired" };

export function verdicts(store: ReportStore): HTMLElement {
  const element = el("section", "card verdicts");
  store.watch(["scope", "stacksView"], ({ scope, stacksView }) => {
    const what = [scope.event?.name, scope.threads, counted(scope.samples, "sample")];
    const views = (["recorded", "repaired"] as const).map((view) => row(scope, view, view === stacksView));
    fill(
      element,
      headline(scope, stacksView),
      el("p", "scope muted", what.filter(Boolean).join(" · ")),
      scope.warnings.map((warning) => el("p", "warning", warning)),
      scope.total > 0 && views,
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
  const basis = scope.event?.isUneven && scope.weight !== "samples" ? `, by ${WEIGHT_NAMES[scope.weight]}` : "";
  const words = `of ${view === "repaired" ? "repaired " : ""}stacks ${claim}${basis}`;
  return el("h2", "headline", el("strong", `is-${kind}`, percent(weight, scope.total)), " ", el("span", "", words));
}

function row(scope: Scope, view: View, isShown: boolean): Content {
  const weights = weightsOf(scope, view);
  const parts = VERDICTS.map((verdict): [Verdict, number] => [verdict, weights[verdict]]).filter(
    ([, weight]) => weight > 0,
  );
  const shares = parts.map(([verdict, weight]) =>
    el("li", "", swatch(verdict), el("b", "", percent(weight, scope.total)), ` ${verdict}`),
  );
  return el(
    "div",
    isShown ? "view shown" : "view",
    el("h3", "", VIEW_LABELS[view]),
    bar(parts, scope.total),
    el("ul", "legend", shares),
  );
}
