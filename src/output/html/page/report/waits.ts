/** What `top --by wait` prints, for the selected threads and time. */

import type { View } from "../../../../profile/profile.ts";
import { filterProfile } from "../../../../profile/subset.ts";
import type { WaitSite, WaitStack, Waker } from "../../../../query/wait-sites.ts";
import { waitSites, wakerWarnings } from "../../../../query/wait-sites.ts";
import { needsWaits } from "../../../../query/weights.ts";
import { basename, counted, grouped, percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import { briefName, fitted } from "../../../export/brief-names.ts";
import { ENDINGS } from "../../../export/wait-words.ts";
import type { Content } from "../dom.ts";
import { button, el, keyed, setPressed, swatch, withAttributes } from "../dom.ts";
import { shrinkingName } from "../names.ts";
import type { Choices } from "../store.ts";
import { latest, NO_FOCUS } from "../store.ts";
import type { Column } from "../table.ts";
import { table } from "../table.ts";
import type { Tab } from "../tabs.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";

const [WAKERS_IN_ROW, STACKS_SHOWN] = [2, 3];

const siteKey = ({ function: name, syscall, idle }: WaitSite): string =>
  `${name.slice(0, 200)} ${syscall ?? ""}${idle ? " idle" : ""}`;
const wakerKey = ({ function: name, comm }: Waker): string => `${name.slice(0, 200)} ${comm ?? ""}`;

const sitesIn = latest(({ inTime, choices, weight, stacks }: Scope, view: View): WaitSite[] =>
  waitSites(choices.threads ? filterProfile(inTime, choices.threads.filter) : inTime, {
    weight: needsWaits(weight) ? weight : "blocked",
    repair: view === "repaired",
    hideRuntime: stacks.hideRuntime,
  }),
);

export function waitsTab(store: ReportStore): Tab<Selection> {
  return {
    id: "waits",
    label: "Waits",
    keys: ["scope", "stacksView", "sort", "wait", "waker"],
    content: ({ scope, stacksView }) => {
      const sites = sitesIn(scope, stacksView);
      if (sites.length === 0) return el("p", "empty", "These threads did not wait in this time.");
      return table(store, sites, columns(store, sites), { sortedBy: "Total" });
    },
  };
}

/** The function lights up in the graph too, if it has a box there. */
function choose(store: ReportStore, site: WaitSite, waker?: Waker): void {
  const frames = waker ? (waker.stacks[0]?.frames ?? []) : [site];
  const { module } = frames.find((frame) => frame.function === (waker ?? site).function) ?? {};
  const fn = store.shown.graph.tree.functions.findIndex(
    (each) => each.name === (waker ?? site).function && each.module === module,
  );
  store.set({
    ...NO_FOCUS,
    wait: siteKey(site),
    waker: waker ? wakerKey(waker) : "",
    function: fn < 0 ? "" : String(fn),
  });
}

function wakerLink(store: ReportStore, site: WaitSite, waker: Waker): Content {
  const { kind, function: name, comm, total } = waker;
  const share = total < 0.995 * site.total && el("span", "muted", `${percent(total, site.total)} `);
  if (kind !== "thread")
    return el("span", "waker muted", share, withAttributes(el("span", "", kind), { title: ENDINGS[kind] }));
  const link = button("pointer mono", () => choose(store, site, waker), fitted(briefName(name), 32));
  setPressed(link, store.shown.wait === siteKey(site) && store.shown.waker === wakerKey(waker));
  return el(
    "span",
    "waker",
    share,
    keyed(`${siteKey(site)} ${wakerKey(waker)}`, withAttributes(link, { title: `In ${comm}. Click for its stack` })),
  );
}

function columns(store: ReportStore, sites: WaitSite[]): Column<WaitSite>[] {
  const time = (ns: number | null): Content => ns !== null && amountOf(ns, "nanoseconds");
  const all = sites.reduce((sum, { total }) => sum + total, 0);
  const name = (site: WaitSite): Content => {
    const link = keyed(
      siteKey(site),
      button("link mono", () => choose(store, site), shrinkingName({ name: site.function })),
    );
    setPressed(link, store.shown.wait === siteKey(site));
    const idle = withAttributes(el("span", "tag", "idle"), { title: "It waits for work, or for others to end" });
    return el("div", "named", link, el("span", "module muted", site.syscall ?? ""), site.idle && idle);
  };
  return [
    { heading: "Waits in", className: "name", cell: name, order: (site) => site.function },
    {
      heading: "Total",
      className: "number",
      cell: ({ total }) => time(total),
      order: ({ total, idle }) => total + (idle ? 0 : all),
      hint: "Waits that hold work up come first",
    },
    { heading: "Count", className: "number", cell: ({ count }) => grouped(count), order: ({ count }) => count },
    {
      heading: "Longest",
      className: "number",
      cell: ({ longest }) => time(longest),
      order: ({ longest }) => longest ?? 0,
    },
    {
      heading: "Ended by",
      className: "",
      cell: (site) => site.wakers.slice(0, WAKERS_IN_ROW).map((waker) => wakerLink(store, site, waker)),
    },
  ];
}

/** The stacks of the chosen wait, or of its chosen waker. Undefined if the selection has no such wait. */
export function waitPanel(
  store: ReportStore,
  { scope, stacksView, wait, waker: wanted }: Selection & Choices,
): Content {
  const site =
    wait === "" || store.shown.offers.waits.length === 0
      ? undefined
      : sitesIn(scope, stacksView).find((each) => siteKey(each) === wait);
  if (!site) return undefined;
  const waker = site.wakers.find((each) => wakerKey(each) === wanted);
  const { function: name, total, stacks } = waker ?? site;
  const back = button("pointer mono", () => choose(store, site), briefName(site.function));
  const what = waker
    ? [`of the waits in `, back, ` were ended here, by ${waker.comm}`]
    : `in ${counted(site.count, "wait")}${site.syscall ? `, in ${site.syscall}` : ""}`;
  return [
    el("div", "title", el("h3", "mono", briefName(name))),
    el("p", "size", el("b", "", amountOf(total, "nanoseconds")), what),
    !waker &&
      site.wakers.length > 0 &&
      el(
        "p",
        "wakers",
        "Ended by ",
        site.wakers.slice(0, 10).map((each) => wakerLink(store, site, each)),
      ),
    !waker && wakerWarnings(scope.profile).map((warning) => el("p", "warning", warning)),
    stacks.slice(0, STACKS_SHOWN).map((stack) => stackList(stack, name, total)),
  ];
}

function stackList({ frames, verdict, total }: WaitStack, own: string, whole: number): HTMLElement {
  const lines = frames.map(({ function: name, module }) =>
    el(
      "li",
      "named",
      el("code", name === own ? "link here" : "link", shrinkingName({ name })),
      el("span", "module muted", basename(module)),
    ),
  );
  return el(
    "article",
    "spot",
    el("header", "", swatch(verdict), el("b", "", `${verdict} stack`), el("span", "muted", percent(total, whole))),
    el("ol", "stack", lines),
  );
}
