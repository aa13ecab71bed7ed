import { hasChanged } from "../../../../query/diff/report.ts";
import { counted, percent } from "../../../../util/text.ts";
import { amountOf, relative } from "../../../export/amounts.ts";
import { SHADES, SHADES_IN_WORDS, STRIPES, titleOf } from "../../../export/changes.ts";
import type { Headline } from "../../../export/verdict-words.ts";
import {
  conclusionOf,
  functionsInWords,
  headlinesOf,
  intervalInWords,
  methodInWords,
  unseenChanges,
} from "../../../export/verdict-words.ts";
import type { DiffPageData } from "../../diff-data.ts";
import type { Content } from "../dom.ts";
import { el, swatch } from "../dom.ts";
import { Explorer } from "../flame/explorer.ts";
import { followGraph } from "../function-rows.ts";
import { keyList, layOut, start } from "../shell.ts";
import { tabs } from "../tabs.ts";
import { SIDE_LABELS } from "./changes.ts";
import { diffStore } from "./selection.ts";
import { changeTabs, intervalPlot, verdictTag } from "./tables.ts";

function summary({ report }: DiffPageData): HTMLElement {
  const { verdict, warnings, sameWithin } = report;
  const headlines = headlinesOf(report);
  const [main] = headlines;
  const size =
    hasChanged(verdict) && main.before * main.after > 0 ? `${relative(main.before, main.after).slice(1)} ` : "";
  const title = size ? size + verdict : verdict[0].toUpperCase() + verdict.slice(1);
  const sure = hasChanged(verdict)
    ? `95% sure that the change in ${main.label} is ${intervalInWords(main.change, main.unit)}.`
    : conclusionOf(report).replace(/^.*?: (.)/, (_, first) => first.toUpperCase());
  const reach = Math.max(
    ...headlines.map(({ change }) => Math.max(-(change.low ?? 0), change.high ?? 0)),
    sameWithin.whole,
  );
  const figure = ({ label, unit, before, after, change, verdict }: Headline): HTMLElement =>
    el(
      "div",
      "overall",
      el("h3", "", label),
      el("span", "", `${amountOf(before, unit)} → ${amountOf(after, unit)}`),
      verdictTag(verdict),
      intervalPlot(change, verdict, (1.1 * reach * before) / 100),
      el("span", "muted", intervalInWords(change, unit)),
    );
  const side = (name: "before" | "after"): Content => {
    const { command, file, runs, samples, trusted, total } = report[name];
    const facts = `${counted(runs, "run")} of ${counted(samples, "sample")}, ${percent(trusted, total)} whole or plausible`;
    return el(
      "div",
      "view",
      el("h3", "", SIDE_LABELS[name]),
      el("code", "side-name", command ?? file),
      el("p", "legend", facts),
    );
  };
  return el(
    "section",
    "card verdicts",
    el("h2", "headline", el("strong", `is-${verdict}`, title)),
    el("p", "sure", sure),
    warnings.map((warning) => el("p", "warning", warning)),
    headlines.map(figure),
    el("p", "scope", [...unseenChanges(report), functionsInWords(report)].join(" ")),
    side("before"),
    side("after"),
  );
}

/** The shades are those of the SVG, in either theme. */
function adoptShades(): void {
  const sheet = new CSSStyleSheet();
  for (const [shade, colour] of Object.entries(SHADES)) {
    sheet.insertRule(`:root { --${shade}: ${colour} }`);
    sheet.insertRule(`.${shade} { background: var(--${shade}) }`);
  }
  for (const [shade, colour] of Object.entries(STRIPES)) {
    sheet.insertRule(`:root { --${shade}: ${SHADES.same}; --${shade}-stripe: ${colour} }`);
    sheet.insertRule(
      `.${shade} { background: repeating-linear-gradient(135deg, ${SHADES.same} 0 2px, ${colour} 2px 4px) }`,
    );
  }
  document.adoptedStyleSheets = [sheet];
}

start((data: DiffPageData) => {
  adoptShades();
  const { event, weight } = data.report;
  const store = diffStore(data);
  const scale = el("li", "scale", "Faster ", Object.keys(SHADES).map(swatch), " Slower");
  const guide = [
    el("h3", "", "What changed"),
    el("p", "meaning", `${SHADES_IN_WORDS} Both sides are drawn at one scale.`),
    el("p", "meaning", methodInWords(data.report)),
    keyList(),
  ];
  const tables = tabs(store, changeTabs(store, data));
  layOut(store, {
    title: titleOf(data.report),
    facts: weight === "period" ? event : `${event} · ${weight}`,
    views: { labels: ["After", "Before"], second: "before", isSecondFirst: true },
    menus: [],
    side: summary(data),
    explorer: new Explorer(store, {
      legend: el(
        "ul",
        "legend",
        scale,
        el("li", "", swatch("same"), "Not shown to have changed"),
        el("li", "", Object.keys(STRIPES).map(swatch), "Incomplete stacks could explain it"),
      ),
      idlePanel: () => guide,
    }),
    tables,
  });
  followGraph(store, tables);
});
