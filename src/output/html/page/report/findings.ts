/** The findings of the selected samples, with their cures. */

import type { Cause } from "../../../../profile/causes.ts";
import type { Outcome } from "../../../../profile/profile.ts";
import { sampleCountOf } from "../../../../profile/subset.ts";
import { rowsWhere } from "../../../../profile/tables.ts";
import { isTrusted } from "../../../../profile/verdicts.ts";
import { withMendedShare } from "../../../../query/check.ts";
import { counted, percent } from "../../../../util/text.ts";
import type { PageData, PageFinding } from "../../data.ts";
import { button, type Content, el, fill, scrollWithin, setPressed, withAttributes } from "../dom.ts";
import { NO_KEY } from "../flame/tree.ts";
import { functionName } from "../names.ts";
import { NO_FOCUS } from "../store.ts";
import type { Scope } from "./scope.ts";
import { having } from "./scope.ts";
import type { ReportStore } from "./selection.ts";
import { NOTABLE_SHARE } from "./verdicts.ts";

/** In a low window, a second cure would push the other findings out of view. */
const OPEN_FINDINGS = innerHeight < 850 ? 1 : 2;
/** Beside a profile, a finding that costs less shows its cure only when chosen. */
const GRAVE_SHARE = 0.1;
const CULPRITS_SHOWN = 3;
const COPIED_MS = 1500;

interface Weighed extends PageFinding {
  /** It is about the recording, and of no stack. */
  isGlobal: boolean;
  /** In the scope: the weight that has its cause, the part that still has it after repair, and the part that is then still wrong in any way. */
  weight: number;
  left: number;
  unmended: number;
}

export function findings(store: ReportStore): HTMLElement {
  const element = el("section", "card findings");
  const isCheck = store.shown.data.opensOn === "verdicts";
  let followers: (() => void)[] = [];
  store.watch(["scope"], ({ scope, data }) => {
    const { here, elsewhere } = rank(scope, data);
    // Beside a repaired profile, only what repair leaves is worth the reader's time.
    const matters = (finding: Weighed): boolean => isCheck || costOf(finding, scope) >= NOTABLE_SHARE * scope.total;
    const isOpen = (finding: Weighed, at: number): boolean =>
      isCheck ? at < OPEN_FINDINGS : at === 0 && costOf(finding, scope) >= GRAVE_SHARE * scope.total;
    const main = here.filter(matters).map((finding, at) => item(store, finding, isOpen(finding, at)));
    const minor = here.filter((finding) => !matters(finding)).map((finding) => item(store, finding, false));
    followers = [...main, ...minor].map(({ follow }) => follow);
    const isChecked =
      scope.total > 0 &&
      scope.unsampled.length + scope.subject.accounting.warnings.length === 0 &&
      scope.weightOf(({ recorded }) => recorded.verdict === "unknown") === 0;
    const listOf = (items: typeof main): Content =>
      items.length > 0 &&
      el(
        "ol",
        "",
        items.map((made) => made.element),
      );
    const label = `${counted(minor.length, main.length > 0 ? "more finding" : "finding")} that repair mends, or under 1%`;
    fill(
      element,
      listOf(main),
      minor.length > 0 &&
        Object.assign(el("details", "minor", el("summary", "", label), listOf(minor)), {
          open: store.shown.cause !== undefined,
        }),
      here.length === 0 && el("p", "empty", isChecked ? "Nothing is wrong with these stacks." : "No findings."),
      isCheck && links(store, elsewhere),
    );
  });
  store.watch(["scope", "cause"], () => {
    for (const follow of followers) follow();
  });
  return element;
}

/** A finding about the whole recording that counts no samples could concern any of them. */
function costOf({ isGlobal, samples, unmended, severity }: Weighed, { total, stacks }: Scope): number {
  if (!isGlobal) return severity === "error" ? unmended : 0;
  return samples === 0 ? total : (total * samples) / sampleCountOf(stacks.profile);
}

/** Heaviest first, but the worst errors lead. Every scope has the global ones. */
function rank(
  scope: Scope,
  { findings: ofAll, findingsByEvent, opensOn }: PageData,
): { here: Weighed[]; elsewhere: PageFinding[] } {
  const { events } = scope.subject;
  // Another event's cures would speak of other samples.
  const ofEvent = events.length === 1 ? findingsByEvent?.[events[0]] : undefined;
  const all = (ofEvent ?? ofAll).map((finding): Weighed => {
    const hasCause = having(scope.profile, finding.cause);
    const weightIf = (test: (repaired: Outcome) => boolean): number =>
      scope.weightOf((pair) => hasCause?.(pair) === true && test(pair.repaired));
    const keepsIt = ({ causes }: Outcome): boolean => causes.includes(finding.cause);
    const [weight, left] = [weightIf(() => true), weightIf(keepsIt)];
    const unmended = weightIf((repaired) => keepsIt(repaired) || !isTrusted(repaired.verdict));
    const cures = finding.cures.map((cure) => withMendedShare(cure, weight - left, weight));
    return { ...finding, cures, weight, left, unmended, isGlobal: !hasCause };
  });
  const sizeOf = (finding: Weighed): number => (opensOn === "verdicts" ? finding.weight : costOf(finding, scope));
  const here = all
    .filter(({ weight, isGlobal }) => weight > 0 || isGlobal)
    .sort((a, b) => sizeOf(b) - sizeOf(a) || b.weight - a.weight);
  const worst = here.filter(
    (finding) => finding.severity === "error" && sizeOf(finding) >= NOTABLE_SHARE * scope.total,
  );
  return {
    here: [...new Set([...worst.slice(0, OPEN_FINDINGS), ...here])],
    elsewhere: ofAll.filter(({ cause }) => !here.some((finding) => finding.cause === cause)),
  };
}

/** Cutting false frames removes their cause, and leaves the stack as short as it was. */
function afterRepair({ weight, left, unmended }: Weighed, { total }: Scope): string | false {
  if (unmended === 0) return "repair mends it";
  if (unmended < weight) return `${percent(unmended, total)} after repair`;
  return left < weight && "still broken after repair";
}

/** A finding that is not open shows its cure when chosen. */
function item(store: ReportStore, finding: Weighed, isOpen: boolean): { element: HTMLElement; follow: () => void } {
  const { cause, title, severity, suspected, weight, isGlobal, samples } = finding;
  const { scope } = store.shown;
  const head = button(
    "head lights",
    () => store.toggle("finding", cause, NO_FOCUS),
    !isGlobal && el("b", "share", percent(weight, scope.total)),
    el("code", `tag ${suspected ? "note" : severity}`, suspected ? `suspected ${cause}` : cause),
    el(
      "span",
      "left muted",
      isGlobal
        ? `${samples > 0 ? `${counted(samples, "sample")} in ` : ""}the whole recording`
        : afterRepair(finding, scope),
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
  const { size, parents, functionOf, functions } = stacks.tree;
  const self = scope.selfIn("recorded");
  const innermost = new Int32Array(size).fill(NO_KEY);
  const weights = new Float64Array(functions.length);
  for (let node = 1; node < size; node++) {
    const isBlamed = stacks.blamesAt(node).some((blame) => blame.cause === cause);
    innermost[node] = isBlamed ? functionOf[node] : innermost[parents[node]];
    if (innermost[node] !== NO_KEY) weights[innermost[node]] += self[node];
  }
  const ranked = [...weights.keys()].filter((fn) => weights[fn] > 0).sort((a, b) => weights[b] - weights[a]);
  const shown = ranked.slice(0, CULPRITS_SHOWN).map((fn) => {
    const name = withAttributes(el("code", "", functionName(functions[fn], 30)), {
      title: functions[fn].module,
    });
    return el("span", "", name, ` ${percent(weights[fn], scope.total)}`);
  });
  return shown.length > 0 && el("p", "culprits muted", "in", shown);
}

function cures({ cures }: PageFinding): Content {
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
function links(store: ReportStore, elsewhere: PageFinding[]): Content {
  const { offers, eventIndex, scope } = store.shown;
  const { traces, outcomes } = scope.stacks.profile;
  const buttons = elsewhere.flatMap(({ cause }) => {
    const hasCause = having(scope.profile, cause);
    const isAffected = (trace: number): boolean =>
      hasCause?.({
        recorded: outcomes[traces.recordedOutcome[trace]],
        repaired: outcomes[traces.repairedOutcome[trace]],
      }) ?? false;
    const affected = new Set(rowsWhere(traces.length, isAffected).map((trace) => traces.event[trace]));
    const event = [eventIndex, ...offers.events.keys()].find((at) =>
      offers.events[at]?.indexes.some((index) => affected.has(index)),
    );
    const choices = { ...NO_FOCUS, finding: cause, thread: "", time: "", weight: "", event: String(event) };
    return event === undefined ? [] : button("tag mono", () => store.set(choices), cause);
  });
  return buttons.length > 0 && el("p", "elsewhere muted", "In other threads, times or events:", buttons);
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
