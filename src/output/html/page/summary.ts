/** The top of the page: the verdicts, and the findings with their cures. */
import type { Finding, Report } from "../../../diagnose/report-types.ts";
import { counted, grouped, percent } from "../../../util/text.ts";
import { VERDICTS } from "../../../verify/judgement.ts";
import { briefName, fitted } from "../../export/brief-names.ts";
import { bar, button, type Content, el, fill, setPressed } from "./dom.ts";
import type { Store } from "./state.ts";
import { swatch } from "./tones.ts";

const OPEN_FINDINGS = 2;
const SHARE_WORTH_OPENING = 0.01;
const CULPRITS_SHOWN = 3;
const COPIED_MS = 1500;

export function verdicts({ samples, verdicts, repair }: Report): HTMLElement {
  if (samples === 0) return el("section", "card verdicts", el("h2", "headline", "No samples"));
  const worst = verdicts.broken >= verdicts.unknown ? "broken" : "unknown";
  const best = verdicts.plausible > 0 ? "are whole or plausible" : "are whole";
  const [count, kind, claim] =
    verdicts[worst] >= SHARE_WORTH_OPENING * samples
      ? [verdicts[worst], worst, worst === "broken" ? "are broken" : "cannot be checked"]
      : [verdicts.whole + verdicts.plausible, "whole", best];
  const view = (label: string, counts: Report["verdicts"]): HTMLElement =>
    el(
      "div",
      "view",
      el("h3", "", label),
      bar(
        VERDICTS.map((verdict) => [verdict, counts[verdict]]),
        samples,
      ),
      el(
        "ul",
        "legend",
        VERDICTS.filter((verdict) => counts[verdict] > 0).map((verdict) =>
          Object.assign(el("li", "", swatch(verdict), el("b", "", percent(counts[verdict], samples)), ` ${verdict}`), {
            title: counted(counts[verdict], "sample"),
          }),
        ),
      ),
    );
  return el(
    "section",
    "card verdicts",
    el("h2", "headline", el("strong", `is-${kind}`, percent(count, samples)), ` of stacks ${claim}`),
    view("As recorded", verdicts),
    view("Repaired", repair.verdicts),
  );
}

export function findings(report: Report, store: Store): HTMLElement {
  const common = report.findings.filter(
    ({ severity, samples }) => severity === "error" && samples >= SHARE_WORTH_OPENING * report.samples,
  );
  const ranked = [...new Set([...common.slice(0, OPEN_FINDINGS), ...report.findings])];
  const items = ranked.map((finding, rank) => item(finding, report.samples, rank < OPEN_FINDINGS, store));
  const nothing =
    report.samples > 0 && report.verdicts.unknown === 0 ? "Nothing is wrong with these stacks." : "No findings.";
  return el("section", "card findings", items.length > 0 ? el("ol", "", items) : el("p", "empty", nothing));
}

/** A finding that is not open is a chip, and shows its cure when chosen. */
function item(finding: Finding, total: number, isOpen: boolean, store: Store): HTMLElement {
  const { cause, samples, title, severity, suspected } = finding;
  const what = el("span", "what", title);
  const head = button(
    "head",
    () => store.toggle("finding", cause),
    el("b", "share", cause === "lost-samples" ? grouped(samples) : percent(samples, total)),
    el("code", `tag ${suspected ? "note" : severity}`, suspected ? `suspected ${cause}` : cause),
    isOpen && what,
  );
  head.title = `${counted(samples, "sample")}: ${title}. Click to highlight them.`;
  const body = el("div", "body", !isOpen && what, culprits(finding, total), cures(finding));
  store.watch(["finding"], (state) => {
    setPressed(head, state.finding === cause);
    body.hidden = !isOpen && state.finding !== cause;
  });
  return el("li", isOpen ? "finding" : "finding minor", head, body);
}

function culprits({ culprits }: Finding, total: number): Content {
  const shown = culprits.slice(0, CULPRITS_SHOWN).map(({ function: name, module, samples }) =>
    Object.assign(el("span", "", el("code", "", fitted(briefName(name), 36)), ` ${percent(samples, total)}`), {
      title: module,
    }),
  );
  return shown.length > 0 && el("p", "culprits muted", "in", shown);
}

function cures({ cures, advice }: Finding): Content {
  const lines = cures.map(({ text, command }) => [
    el("p", "cure", text),
    command && el("div", "command", el("code", "", command), copyButton(command)),
  ]);
  return [lines, !cures.some(({ command }) => command) && copyButton(advice)];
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
