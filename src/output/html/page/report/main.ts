import { type Report, STACK_KINDS } from "../../../../query/check-report.ts";
import { grouped } from "../../../../util/text.ts";
import type { PageData } from "../../data.ts";
import { el } from "../dom.ts";
import { Explorer } from "../flame/explorer.ts";
import { followGraph } from "../function-rows.ts";
import { fileName } from "../names.ts";
import { keyList, layOut, start } from "../shell.ts";
import { tabs } from "../tabs.ts";
import { DEPTHS_TAB } from "./depths.ts";
import { findings } from "./findings.ts";
import { functionsTab } from "./functions.ts";
import { menus } from "./menus.ts";
import { modulesTab } from "./modules.ts";
import { reportStore } from "./selection.ts";
import { shiftsTab } from "./shifts.ts";
import { explainedLegend, legend } from "./tones.ts";
import { verdicts } from "./verdicts.ts";

/** What holds for the whole file, whatever is selected. */
function factsOf({ events, format, arch, filteredOut }: Report): string {
  const kinds = events.filter(({ samples }) => samples > 0).map(({ stacks }) => STACK_KINDS[stacks]);
  const facts = [
    ...(format === "perf.data" ? new Set(kinds) : [`${format} text`]),
    arch,
    filteredOut > 0 && `${grouped(filteredOut)} filtered out`,
  ];
  return facts.filter(Boolean).join(" · ");
}

start((data: PageData) => {
  const store = reportStore(data);
  const guide = [
    el("h3", "", "Which frames are true"),
    el("p", "muted", "Click one for its evidence. Double-click to zoom."),
    explainedLegend(),
    keyList(),
  ];
  const tables = tabs(store, [functionsTab(store), shiftsTab(store), modulesTab(store), DEPTHS_TAB]);
  layOut(store, {
    title: data.report.file === "-" ? "standard input" : fileName(data.report.file),
    facts: factsOf(data.report),
    views: { labels: ["As recorded", "Repaired"], second: "repaired" },
    menus: menus(store),
    side: [verdicts(store), findings(store)],
    explorer: new Explorer(store, { legend: legend(), guide }),
    tables,
  });
  followGraph(store, tables);
});
