/** The findings of the selected samples, with their cures. */

import type { Cause } from "../../../../profile/causes.ts";
import type { Finding } from "../../../../query/check-report.ts";
import { counted, percent } from "../../../../util/text.ts";
import { button, type Content, el, fill, scrollWithin, setPressed, withAttributes } from "../dom.ts";
import { NO_KEY } from "../flame/tree.ts";
import { functionName } from "../names.ts";
import { type Choices, NO_FOCUS } from "../store.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore } from "./selection.ts";
import { NOTABLE_SHARE } from "./verdicts.ts";

/** In a low window, a second cure would push the other findings out of view. */
const OPEN_FINDINGS = innerHeight < 850 ? 1 : 2;
const CULPRITS_SHOWN = 3;
const COPIED_MS = 1500;

/** With the weight in the scope that has its cause, as recorded and after repair. A global one is of no stack. */
type Weighed = Finding & { weight: number; left: number; isGlobal: boolean };

export function findings(store: ReportStore): HTMLElement {
  const element = el("section", "card findings");
  let followers: (() => void)[] = [];
  store.watch(["scope"], ({ scope }) => {
    const { here, elsewhere } = rank(scope);
    const items = here.map((finding, at) => item(store, finding, at < OPEN_FINDINGS));
    followers = items.map(({ follow }) => follow);
    const isChecked = scope.total > 0 && scope.weightOf(({ recorded }) => recorded.verdict === "unknown") === 0;
    const nothing = el("p", "empty", isChecked ? "Nothing is wrong with these stacks." : "No findings.");
    const list = el(
      "ol",
      "",
      items.map((made) => made.element),
    );
    fill(element, items.length > 0 ? list : nothing, links(store, elsewhere));
  });
  store.watch(["scope", "cause"], () => {
    for (const follow of followers) follow();
  });
  return element;
}

/** Heaviest first, but the worst errors lead. Every scope has the global ones. */
function rank(scope: Scope): { here: Weighed[]; elsewhere: Finding[] } {
  const all = scope.stacks.data.report.findings.map((finding) => {
    const hasCause = scope.stacks.having(finding.cause);
    const weight = hasCause ? scope.weightOf(hasCause) : 0;
    const left = scope.weightOf(
      (outcome) => hasCause?.(outcome) === true && outcome.repaired.causes.includes(finding.cause),
    );
    return { ...finding, weight, left, isGlobal: !hasCause };
  });
  const here = all.filter(({ weight, isGlobal }) => weight > 0 || isGlobal).sort((a, b) => b.weight - a.weight);
  const worst = here.filter(({ severity, weight }) => severity === "error" && weight >= NOTABLE_SHARE * scope.total);
  return {
    here: [...new Set([...worst.slice(0, OPEN_FINDINGS), ...here])],
    elsewhere: all.filter((finding) => !here.includes(finding)),
  };
}

/** A finding that is not open shows its cure when chosen. */
function item(store: ReportStore, finding: Weighed, isOpen: boolean): { element: HTMLElement; follow: () => void } {
  const { cause, title, severity, suspected, weight, left, isGlobal, samples } = finding;
  const { scope } = store.shown;
  const afterRepair = left === 0 ? "repair mends it" : left < weight && `${percent(left, scope.total)} after repair`;
  const head = button(
    "head lights",
    () => store.toggle("finding", cause, NO_FOCUS),
    !isGlobal && el("b", "share", percent(weight, scope.total)),
    el("code", `tag ${suspected ? "note" : severity}`, suspected ? `suspected ${cause}` : cause),
    el(
      "span",
      "left muted",
      isGlobal ? `${samples > 0 ? `${counted(samples, "sample")} in ` : ""}the whole recording` : afterRepair,
    ),
    el("span", "what", title),
  );
  if (!isGlobal) head.title = "Click to light these samples. Enter steps through the frames to blame.";
  const body = el("div", "body");
  const element = el("li", "finding", head, body);
  const follow = (): void => {
    const isChosen = store.shown.cause === cause;
    setPressed(head, isChosen);
    body.hidden = !isOpen && !isChosen;
    if (!body.hidden && !body.hasChildNodes()) fill(body, culprits(store, cause), cures(finding));
    if (isChosen) requestAnimationFrame(() => scrollWithin(element, ".findings"));
  };
  return { element, follow };
}

/** The functions that a cause blames most. Only a stack's innermost blame counts, so that the shares add up. */
function culprits(store: ReportStore, cause: Cause): Content {
  const { scope } = store.shown;
  const { stacks } = scope;
  const self = scope.selfIn("recorded");
  const blamedAt = stacks.byFrameView(({ blames, functions }) =>
    blames?.some((blame) => blame.cause === cause) ? functions[0] : NO_KEY,
  );
  const innermost = new Int32Array(stacks.size).fill(NO_KEY);
  const weights = new Float64Array(stacks.functions.length);
  for (let node = 1; node < stacks.size; node++) {
    innermost[node] = blamedAt(node) === NO_KEY ? innermost[stacks.parents[node]] : blamedAt(node);
    if (innermost[node] !== NO_KEY) weights[innermost[node]] += self[node];
  }
  const ranked = [...weights.keys()].filter((fn) => weights[fn] > 0).sort((a, b) => weights[b] - weights[a]);
  const shown = ranked.slice(0, CULPRITS_SHOWN).map((fn) => {
    const name = withAttributes(el("code", "", functionName(stacks.functions[fn], 30)), {
      title: stacks.functions[fn].module,
    });
    return el("span", "", name, ` ${percent(weights[fn], scope.total)}`);
  });
  return shown.length > 0 && el("p", "culprits muted", "in", shown);
}

function cures({ cures }: Finding): Content {
  return cures.map(({ text, command }) => [
    el("p", "cure", text),
    command && el("div", "command", el("code", "", unbrokenWords(command)), copyButton(command)),
  ]);
}

/** A line would otherwise break after the first hyphen of an option. */
function unbrokenWords(command: string): Content {
  return command.split(/( )/).map((part) => (part === " " ? part : el("span", "", part)));
}

/** Findings that these samples lack. Each leads to samples that have it. */
function links(store: ReportStore, elsewhere: Finding[]): Content {
  const { scope } = store.shown;
  const buttons = elsewhere.map(({ cause }) =>
    button("tag mono", () => store.set({ ...NO_FOCUS, ...scopeWith(scope, cause) }), cause),
  );
  return buttons.length > 0 && el("p", "elsewhere muted", "In other threads or events:", buttons);
}

function scopeWith({ stacks, eventIndex: preferred }: Scope, cause: Cause): Partial<Choices> {
  const hasCause = stacks.having(cause);
  const events = stacks.data.outcomes.filter((outcome) => hasCause?.(outcome)).map(({ event }) => event);
  return { finding: cause, thread: "", event: String(events.includes(preferred) ? preferred : events[0]) };
}

function copyButton(text: string): HTMLElement {
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      fill(element, "Copied");
    } catch {
      fill(element, "Not allowed");
    }
    setTimeout(() => fill(element, "Copy"), COPIED_MS);
  };
  const element = button("copy", copy, "Copy");
  return element;
}
