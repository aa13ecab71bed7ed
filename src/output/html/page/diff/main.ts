import type { DiffSide } from "../../../../query/diff/report.ts";
import { counted, percent } from "../../../../util/text.ts";
import { amountOf, relative } from "../../../export/amounts.ts";
import { SHADES, SHADES_IN_WORDS, STRIPES, titleOf } from "../../../export/changes.ts";
import { methodInWords } from "../../../export/verdict-words.ts";
import type { DiffPageData } from "../../diff-data.ts";
import { bar, el, swatch } from "../dom.ts";
import { Explorer } from "../flame/explorer.ts";
import { followGraph } from "../function-rows.ts";
import { keyList, layOut, start } from "../shell.ts";
import { tabs } from "../tabs.ts";
import { diffStore } from "./selection.ts";
import { changeTabs } from "./tables.ts";

function summary({ report, unit }: DiffPageData): HTMLElement {
  const { before, after, significant, warnings, functions } = report;
  const longest = Math.max(before.total, after.total);
  const side = (label: string, { total, trusted, samples }: DiffSide): HTMLElement => {
    const facts = `in ${counted(samples, "sample")}, ${percent(trusted, total)} whole or plausible`;
    const size = el("ul", "legend", el("li", "", el("b", "", amountOf(total, unit)), ` ${facts}`));
    return el(
      "div",
      "view",
      el("h3", "", label),
      bar(
        [
          ["whole", trusted],
          ["unknown", total - trusted],
        ],
        longest,
      ),
      size,
    );
  };
  const tone = !significant ? "muted" : after.total > before.total ? "is-broken" : "is-whole";
  const claim = significant ? "in all" : "in all, within noise";
  const changed = functions.filter((row) => row.significant).length;
  return el(
    "section",
    "card verdicts",
    el("h2", "headline", el("strong", tone, relative(before.total, after.total)), " ", el("span", "", claim)),
    el("p", "scope muted", `${changed > 0 ? counted(changed, "function") : "No function"} changed by more than noise`),
    side("Before", before),
    side("After", after),
    warnings.map((warning) => el("p", "warning", warning)),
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
  const scale = el("li", "scale", "Less ", Object.keys(SHADES).map(swatch), " More");
  const guide = [
    el("h3", "", "What changed"),
    el("p", "meaning", `${SHADES_IN_WORDS} Code that is gone appears only under Before.`),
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
        el("li", "", swatch("same"), "Within noise"),
        el("li", "", Object.keys(STRIPES).map(swatch), "Incomplete stacks could explain it"),
      ),
      guide,
    }),
    tables,
  });
  followGraph(store, tables);
});
