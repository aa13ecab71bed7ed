/** The flame graph with its controls, and how they answer to the pointer and the keys. */

import { percent } from "../../../../util/text.ts";
import { briefName, fitted } from "../../../export/brief-names.ts";
import { button, type Content, el, fill, refill, withAttributes } from "../dom.ts";
import { functionName, moduleTag } from "../names.ts";
import type { Choices, StoreOf } from "../store.ts";
import { NO_PLACE } from "../store.ts";
import { Flame } from "./flame.ts";
import { type Focus, type Look, zoomedBox } from "./focus.ts";
import type { Box } from "./graph.ts";
import type { Matches } from "./matches.ts";
import type { Picture } from "./painter.ts";
import { placeOf } from "./places.ts";
import { answerKey } from "./steps.ts";
import { toolbar } from "./toolbar.ts";

const TOOLTIP_OFFSET = 14;

/** What a page says of its graph. It is derived from the choices, like the graph itself. */
export interface Narrator {
  lookOf(box: Box): Look;
  /** For the tooltip and the panel. */
  figuresOf(box: Box): Content;
  /** For the panel alone. */
  detailsOf(box: Box): Content;
  fullWidthOf(box: Box): number;
  /** For the status line: what the page has lit, what it says of a search or a function, and the whole graph's amount. */
  note: string | undefined;
  remarkOn(matches: Matches, lit: readonly boolean[]): Content;
  amount: string;
  /** What shares are of. */
  whole: number;
}

export type Explored = Focus & { narrator: Narrator };

export interface ExplorerParts<Shown> {
  legend: HTMLElement;
  /** Fills the panel while no frame is chosen, from the choices that `idleKeys` names. */
  idlePanel(shown: Shown): Content;
  idleKeys?: (keyof Shown)[];
}

export class Explorer<Shown extends Explored = Explored> {
  readonly element: HTMLElement;
  readonly panel = withAttributes(el("aside", "card panel"), { "aria-live": "polite", "aria-label": "Evidence" });
  readonly flame: Flame;
  private readonly status = withAttributes(el("p", "status"), { role: "status" });
  private readonly tooltip = Object.assign(el("div", "tooltip"), { hidden: true });

  constructor(
    private readonly store: StoreOf<Shown>,
    { legend, idlePanel, idleKeys = [] }: ExplorerParts<Shown & Choices>,
  ) {
    this.flame = new Flame(pictureOf(store.shown), zoomedBox(store.shown), (rows) => {
      if (rows > 0 || store.shown.scroll) store.note({ scroll: String(rows) });
    });
    const picture = el("div", "picture", this.flame.element, this.flame.more);
    this.element = el("section", "card explorer", toolbar(store, this.status), picture, legend, this.tooltip);
    let before: Explored | undefined;
    store.watch(["graph", "narrator", "matches", "zoomed", "chosen", "scroll"], (shown) => {
      this.showGraph(shown, before);
      before = shown;
    });
    store.watch(["graph", "narrator", "found", "matches", "zoomed"], (shown) => fill(this.status, statusOf(shown)));
    store.watch(["narrator", "chosen", ...idleKeys], (shown) => {
      refill(this.panel, shown.chosen.box ? this.panelOf(shown.chosen.box) : idlePanel(shown)).scrollTop = 0;
    });
    this.listen();
  }

  private listen(): void {
    const { flame, store } = this;
    const placeAt = (event: MouseEvent): string => placeOf(flame.boxAt(event), store.shown.view);
    // Each click is a step, and a double click is one.
    flame.canvas.addEventListener("click", (event) => {
      if (event.detail < 2) store.gesture = undefined;
      store.set({ frame: placeAt(event) }, "click");
    });
    flame.canvas.addEventListener("dblclick", (event) => store.set({ zoom: placeAt(event) }, "click"));
    flame.canvas.addEventListener("mousemove", (event) => this.showTooltip(flame.boxAt(event), event));
    flame.canvas.addEventListener("mouseleave", () => this.hideTooltip());
    flame.element.addEventListener("wheel", () => this.hideTooltip(), { passive: true });
    flame.element.addEventListener("keydown", (event) => {
      if (!event.altKey && !event.metaKey && answerKey(store, event.key)) event.preventDefault();
    });
  }

  /** Brings into view whatever is new: the chosen frame, or else the widest match. */
  private showGraph(shown: Explored & Choices, before: Explored | undefined): void {
    const { chosen, matches } = shown;
    const zoomed = zoomedBox(shown);
    const newMatches =
      matches !== before?.matches || (this.store.gesture === "search" && shown.zoomed !== before?.zoomed);
    const wanted = [chosen !== before?.chosen ? chosen.box : undefined, ...(newMatches ? (matches?.boxes ?? []) : [])];
    const revealed = wanted.find((box) => box?.overlaps(zoomed));
    this.hideTooltip();
    const pinnedRows = this.store.isRestored && /^\d+$/.test(shown.scroll) ? Number(shown.scroll) : undefined;
    this.flame.show(pictureOf(shown), zoomed, revealed, pinnedRows);
    if (!before || !newMatches || !matches) return;
    this.element.scrollIntoView({ block: "nearest" });
    const isHiddenByZoom = !revealed && matches.boxes.length > 0 && this.store.gesture === "search";
    if (isHiddenByZoom) queueMicrotask(() => this.store.set({ zoom: "" }, "search"));
  }

  private panelOf(box: Box): Content {
    const { graph, narrator, view } = this.store.shown;
    const fn = graph.functionOf(box);
    const brief = briefName(fn.name);
    const zoom = button("control", () => this.store.set({ zoom: placeOf(box, view) }), "Zoom");
    const choose = (): void =>
      this.store.set({ ...NO_PLACE, search: "", wait: "", waker: "", function: String(box.fn) });
    const everywhere = withAttributes(button("control", choose, "Everywhere"), {
      title: "This function as a whole, with all its callers",
    });
    return [
      el("div", "title", el("h3", "mono", brief), moduleTag(fn)),
      el("p", "actions", zoom, fn.kind !== "heading" && everywhere),
      brief !== fn.name && el("details", "", el("summary", "", "Full name"), el("p", "mono", fn.name)),
      narrator.figuresOf(box),
      narrator.detailsOf(box),
    ];
  }

  private hideTooltip(): void {
    this.tooltip.hidden = true;
    this.flame.hover(undefined);
  }

  private showTooltip(box: Box | undefined, { clientX, clientY }: MouseEvent): void {
    const { tooltip } = this;
    const { graph, narrator } = this.store.shown;
    tooltip.hidden = !box;
    if (this.flame.hover(box) && box) {
      const fn = graph.functionOf(box);
      const name = el("h3", "mono", fitted(briefName(fn.name), 200));
      fill(tooltip, el("div", "title", name, moduleTag(fn)), narrator.figuresOf(box));
    }
    const beside = (at: number, size: number, room: number): string =>
      `${at + TOOLTIP_OFFSET + size < room ? at + TOOLTIP_OFFSET : Math.max(at - TOOLTIP_OFFSET - size, 0)}px`;
    tooltip.style.left = beside(clientX, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = beside(clientY, tooltip.offsetHeight, innerHeight);
  }
}

function pictureOf({ graph, narrator, lit, matches, chosen }: Explored): Picture {
  return {
    ...{ graph, lit, marked: graph.around ? [] : (matches?.boxes ?? []), chosen: chosen.box },
    lookOf: (box) => narrator.lookOf(box),
    fullWidthOf: (box) => narrator.fullWidthOf(box),
  };
}

function statusOf({ graph, narrator, found, fn, lit: bright, matches, zoomed }: Explored): Content {
  const lit = bright ?? graph.around;
  const share = (weight: number): string => percent(weight, narrator.whole);
  const what = fn === undefined ? "match" : `in ${functionName(graph.tree.functions[fn], 30)}`;
  const notes = [
    narrator.note,
    found?.trouble,
    lit && matches && `${share(matches.weight)} ${what}`,
    lit && matches && narrator.remarkOn(matches, lit),
    zoomed.box && `zoomed to ${share(zoomed.box.weight)}`,
    zoomed.missing && `not zoomed: ${functionName(zoomed.missing, 30)} is not there in this view`,
  ];
  return [notes.map((note) => note && el("b", "", note)), el("span", "", narrator.amount)];
}
