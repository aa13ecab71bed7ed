import { counted } from "../../../util/text.ts";
import { el, fill, withAttributes } from "./dom.ts";
import type { Box, Graph } from "./graph.ts";
import { LEAST_WIDTH, Painter, ROW_HEIGHT, topOf } from "./painter.ts";

const ZOOM_MS = 180;
const CALLERS_IN_VIEW = 3;
/** In pixels. A narrower tower is scrolled to, so that it does not push the root off the first screen. */
const NOTABLE_WIDTH = 140;

/** The canvas in its scrolling frame. The canvas is only as tall as the frame, however deep the stacks are. */
export class Flame {
  readonly canvas = el("canvas", "");
  private readonly content = el("div", "", this.canvas);
  readonly element = withAttributes(el("div", "flame", this.content), {
    tabindex: 0,
    role: "application",
    "aria-label": "Flame graph. Arrow keys choose a frame, and Enter zooms to it.",
  });
  readonly more = el("span", "more");
  matches: boolean[] | undefined;
  chosen: Box | undefined;
  hovered: Box | undefined;
  private readonly painter = new Painter(this.canvas);
  private zoomed: Box;
  private range = [0, 0];
  private motion: { from: number[]; since: number } | undefined;
  private isPaintDue = false;

  constructor(private graph: Graph) {
    this.zoomed = graph.root;
    // Set once, so that the page keeps still while the reader zooms.
    this.element.style.height = `${this.heightOf(graph.root, NOTABLE_WIDTH) + 3 * ROW_HEIGHT}px`;
    this.element.addEventListener("scroll", () => this.repaint());
    new ResizeObserver(() => this.show(this.graph, this.zoomed)).observe(this.element);
  }

  /** Call once the element is in the document, and again when the theme changes. */
  readTheme(): void {
    this.painter.readTheme();
    this.repaint();
  }

  show(graph: Graph, zoomed: Box): void {
    const glides = graph === this.graph && !matchMedia("(prefers-reduced-motion)").matches;
    this.motion = glides && zoomed !== this.zoomed ? { from: this.range, since: performance.now() } : undefined;
    [this.graph, this.zoomed, this.hovered] = [graph, zoomed, undefined];
    const { clientHeight } = this.element;
    this.content.style.height = `${Math.max(this.heightOf(zoomed, LEAST_WIDTH), clientHeight)}px`;
    this.canvas.style.height = `${clientHeight}px`;
    const passed = Math.max(zoomed.depth - CALLERS_IN_VIEW, 0) * ROW_HEIGHT;
    this.element.scrollTop = graph.inverted ? passed : this.content.clientHeight - clientHeight - passed;
    this.repaint();
  }

  /** The box under a pointer. */
  boxAt({ offsetX, offsetY }: MouseEvent): Box | undefined {
    const { graph, range } = this;
    const row = Math.floor((offsetY - this.rootY()) / ROW_HEIGHT);
    const depth = graph.inverted ? row : -row;
    const at = range[0] + ((range[1] - range[0]) * offsetX) / this.canvas.clientWidth;
    let box: Box | undefined = depth < 0 ? undefined : graph.root;
    while (box && box.depth < depth)
      box = graph.childrenOf(box).find(({ start, samples }) => at >= start && at < start + samples);
    return box;
  }

  scrollTo(box: Box): void {
    const y = topOf(box.depth, { graph: this.graph, rootY: this.rootY() });
    this.element.scrollTop += Math.min(y, 0) + Math.max(y + ROW_HEIGHT - this.element.clientHeight, 0);
  }

  repaint(): void {
    if (!this.isPaintDue) requestAnimationFrame(() => this.paint());
    this.isPaintDue = true;
  }

  /** How tall the graph is from the root to the last box, within `box`, that is `leastWidth` pixels wide. */
  private heightOf(box: Box, leastWidth: number): number {
    let deepest = 0;
    this.graph.walk(box, (box.samples * leastWidth) / (this.element.clientWidth || innerWidth), ({ depth }) => {
      deepest = Math.max(deepest, depth);
      return true;
    });
    return (deepest + 1) * ROW_HEIGHT;
  }

  private showRowsOutOfView(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    const { inverted } = this.graph;
    const rows = Math.round((inverted ? scrollHeight - clientHeight - scrollTop : scrollTop) / ROW_HEIGHT);
    fill(this.more, `${inverted ? "↓" : "↑"} ${counted(rows, "more row")}`).hidden = rows <= 0;
    this.more.classList.toggle("below", inverted);
  }

  private paint(): void {
    const { graph, zoomed, motion, matches } = this;
    const target = [zoomed.start, zoomed.start + zoomed.samples];
    const left = motion ? Math.max(1 - (performance.now() - motion.since) / ZOOM_MS, 0) ** 3 : 0;
    this.isPaintDue = false;
    this.range = target.map((end, index) => end + left * ((motion?.from[index] ?? end) - end));
    const [from, to] = this.range;
    this.painter.paint({ graph, from, to, rootY: this.rootY(), matches, outlined: [this.hovered, this.chosen] });
    this.showRowsOutOfView();
    if (left > 0) this.repaint();
  }

  private rootY(): number {
    return (this.graph.inverted ? 0 : this.content.clientHeight - ROW_HEIGHT) - Math.round(this.element.scrollTop);
  }
}
