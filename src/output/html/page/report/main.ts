import { decodeProfile } from "../../../../profile/encoding.ts";
import { timeAxisOf } from "../../../../profile/time.ts";
import { isWait } from "../../../../query/weights.ts";
import { basename } from "../../../../util/text.ts";
import type { PageData } from "../../data.ts";
import type { Content } from "../dom.ts";
import { el } from "../dom.ts";
import { Explorer } from "../flame/explorer.ts";
import { followGraph } from "../function-rows.ts";
import { keyList, layOut, start } from "../shell.ts";
import type { Choices } from "../store.ts";
import { tabs } from "../tabs.ts";
import { Timeline } from "../timeline/timeline.ts";
import { DEPTHS_TAB } from "./depths.ts";
import { findings } from "./findings.ts";
import { functionsTab } from "./functions.ts";
import { menus } from "./menus.ts";
import { modulesTab } from "./modules.ts";
import { functionPanel } from "./relatives.ts";
import type { Selection } from "./selection.ts";
import { reportStore, viewsOf } from "./selection.ts";
import { shiftsTab } from "./shifts.ts";
import { sourceTab } from "./source.ts";
import { explainedLegend, legend } from "./tones.ts";
import { summary, VIEW_LABELS } from "./verdicts.ts";
import { waitPanel, waitsTab } from "./waits.ts";

function guide({ opensOn }: PageData): Content {
  const [heading, hint] =
    opensOn === "verdicts"
      ? ["Which frames are true", "Click one for its evidence. Double-click to zoom."]
      : [
          "Where the time went",
          "Click a function in the table for its callers, or a frame for its evidence. Double-click to zoom.",
        ];
  return [el("h3", "", heading), el("p", "muted", hint), explainedLegend(), keyList()];
}

start((data: PageData, bytes) => {
  const profile = decodeProfile(
    bytes,
    data.file,
    (plain) => plain,
    (part) => `this page is damaged, in its ${part}`,
  );
  const store = reportStore(data, profile);
  const { offers } = store.shown;
  const idlePanel = (shown: Selection & Choices): Content => {
    const { fn, scope } = shown;
    const isCode = fn !== undefined && scope.stacks.functionIdOf(fn) !== undefined;
    return waitPanel(store, shown) ?? (isCode ? functionPanel(store, shown, fn) : guide(data));
  };
  const tables = tabs(
    store,
    [
      functionsTab(store),
      ...(offers.waits.length > 0 ? [waitsTab(store)] : []),
      sourceTab(store),
      modulesTab(store),
      shiftsTab(store),
      DEPTHS_TAB,
    ],
    ({ scope }) => (isWait(scope.weight) ? "waits" : "functions"),
  );
  const [first, second] = viewsOf(data);
  const axis = timeAxisOf(profile);
  layOut(store, {
    title: data.file === "-" ? "standard input" : basename(data.file),
    facts: data.facts,
    views: { labels: [VIEW_LABELS[first], VIEW_LABELS[second]], second, isSecondFirst: first === "repaired" },
    menus: menus(store),
    side: [summary(store), findings(store)],
    isSideLong: data.opensOn === "verdicts" && data.findings.length > 0,
    timeline: axis && axis.length > 1 ? new Timeline(store, profile, axis).element : undefined,
    explorer: new Explorer<Selection>(store, {
      legend: legend(),
      idlePanel,
      idleKeys: ["fn", "inlined", "wait", "waker"],
    }),
    tables,
  });
  followGraph(store, tables);
});
