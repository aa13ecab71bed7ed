/** The flame graph with its controls, and how they answer to the pointer and the keys. */
import { counted, percent } from "../../../util/text.ts";
import { briefName, fitted } from "../../export/brief-names.ts";
import { Tone } from "../data.ts";
import { el, fill, withAttributes } from "./dom.ts";
import { evidenceOf, guide } from "./evidence.ts";
import { Flame } from "./flame.ts";
import { type Box, Graph } from "./graph.ts";
import { matcherOf } from "./names.ts";
import type { Stacks } from "./stacks.ts";
import type { State, Store } from "./state.ts";
import { breakdown, legend } from "./tones.ts";
import { toolbar } from "./toolbar.ts";

const GRAPH_KEYS: (keyof State)[] = ["view", "inverted", "event", "thread", "finding"];
const TOOLTIP_OFFSET = 14;

export class Explorer {
  readonly element: HTMLElement;
  readonly flame: Flame;
  private readonly panel = withAttributes(el("aside", "panel"), { "aria-live": "polite", "aria-label": "Evidence" });
  private readonly status = withAttributes(el("p", "status"), { role: "status" });
  private readonly tooltip = Object.assign(el("div", "tooltip"), { hidden: true });
  private graph!: Graph;
  private searchResult = "";

  constructor(
    stacks: Stacks,
    private readonly store: Store,
  ) {
    store.watch(GRAPH_KEYS, (state) => {
      this.graph = new Graph(stacks, state);
    });
    this.flame = new Flame(this.graph);
    const picture = el("div", "picture", this.flame.element, this.flame.more, el("footer", "", legend(), this.status));
    this.element = el("section", "card explorer", toolbar(stacks, store), picture, this.panel, this.tooltip);
    store.watch([...GRAPH_KEYS, "zoom"], ({ zoom }) => this.flame.show(this.graph, this.graph.follow(zoom)));
    store.watch([...GRAPH_KEYS, "search"], ({ search }) => this.search(search));
    store.watch([...GRAPH_KEYS, "frame"], ({ frame }) => this.showEvidence(this.graph.follow(frame)));
    store.watch([...GRAPH_KEYS, "zoom", "search"], (state) => this.showStatus(state));
    this.listen();
  }

  private listen(): void {
    const { flame, store } = this;
    flame.canvas.addEventListener("click", (event) => store.set({ frame: flame.boxAt(event)?.path ?? "" }));
    flame.canvas.addEventListener("dblclick", (event) => store.set({ zoom: flame.boxAt(event)?.path ?? "" }));
    flame.canvas.addEventListener("mousemove", (event) => this.hover(flame.boxAt(event), event));
    flame.canvas.addEventListener("mouseleave", (event) => this.hover(undefined, event));
    flame.element.addEventListener("keydown", (event) => {
      if (!event.altKey && !event.metaKey && this.answerKey(event.key)) event.preventDefault();
    });
  }

  private answerKey(key: string): boolean {
    const { graph, store } = this;
    const zoomed = graph.follow(store.state.zoom);
    const from = this.flame.chosen ?? zoomed;
    if (key === "Enter") store.set({ zoom: from.path });
    else if (key === "Backspace") store.set({ zoom: zoomed.parent?.path ?? "" });
    else if (key.startsWith("Arrow")) {
      const to = this.neighbour(from, key) ?? from;
      const isInView = to.start < zoomed.start + zoomed.samples && to.start + to.samples > zoomed.start;
      store.set({ frame: to.path, ...(!isInView && { zoom: to.parent?.path }) });
      this.flame.scrollTo(to);
    } else return false;
    return true;
  }

  private neighbour(box: Box, key: string): Box | undefined {
    const { graph } = this;
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const siblings = box.parent ? graph.childrenOf(box.parent) : [];
      return siblings[siblings.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if ((key === "ArrowUp") === graph.inverted) return box.parent;
    return graph.childrenOf(box).toSorted((a, b) => b.samples - a.samples)[0];
  }

  private hover(box: Box | undefined, { clientX, clientY }: MouseEvent): void {
    const { flame, tooltip, graph } = this;
    tooltip.hidden = !box;
    if (box !== flame.hovered) {
      flame.hovered = box;
      flame.repaint();
      if (box)
        fill(tooltip, el("h3", "mono", fitted(briefName(graph.nameOf(box)), 200)), breakdown(box, graph.root.samples));
    }
    const beside = (at: number, size: number, room: number): string =>
      `${at + TOOLTIP_OFFSET + size < room ? at + TOOLTIP_OFFSET : Math.max(at - TOOLTIP_OFFSET - size, 0)}px`;
    tooltip.style.left = beside(clientX, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = beside(clientY, tooltip.offsetHeight, innerHeight);
  }

  private search(text: string): void {
    const { stacks, self, root } = this.graph;
    this.flame.matches = undefined;
    this.searchResult = "";
    this.flame.repaint();
    if (text === "") return;
    try {
      this.flame.matches = stacks.data.names.map(matcherOf(text));
      this.searchResult = `${percent(stacks.samplesWith(this.flame.matches, self), root.samples)} match`;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.searchResult = "not a valid regular expression";
    }
  }

  private showEvidence(box: Box): void {
    const chosen = box.parent && box;
    this.flame.chosen = chosen;
    this.flame.repaint();
    fill(this.panel, chosen ? evidenceOf(this.graph, chosen, () => this.store.set({ zoom: chosen.path })) : guide());
    this.panel.scrollTop = 0;
  }

  private showStatus({ zoom, finding }: State): void {
    const { root, hasFinding } = this.graph;
    const zoomed = this.graph.follow(zoom);
    const notes = [
      hasFinding && `${percent(root.affected[Tone.Heading], root.samples)} had ${finding}`,
      this.searchResult,
      zoomed.parent && `zoomed to ${percent(zoomed.samples, root.samples)}`,
    ];
    fill(
      this.status,
      notes.map((note) => note && el("b", "", note)),
      el("span", "", counted(root.samples, "sample")),
    );
  }
}
