import { counted } from "../../../../util/text.ts";
import { el, fill, withAttributes } from "../dom.ts";
import type { Box } from "./graph.ts";
import { LEAST_WIDTH, Painter, type Picture, ROW_HEIGHT, topOf } from "./painter.ts";

const ZOOM_MS = 180;
const CALLERS_IN_VIEW = 3;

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
  private readonly painter = new Painter(this.canvas);
  private hovered: Box | undefined;
  /** The box that was last brought into view, which stays there when the frame changes size. */
  private revealed: Box | undefined;
  /** The scrolling that a link asked for, until the reader takes over. */
  private pinnedRows: number | undefined;
  private range = [0, 0];
  private motion: { from: number[]; since: number } | undefined;
  private isPaintDue = false;

  constructor(
    private picture: Picture,
    private zoomed: Box,
    onScroll: (rows: number) => void,
  ) {
    this.element.addEventListener("scroll", () => {
      onScroll(this.hiddenRows());
      this.repaint();
    });
    for (const input of ["wheel", "pointerdown", "keydown"])
      this.element.addEventListener(input, () => this.unpin(), { passive: true });
    new ResizeObserver(() => this.layOut()).observe(this.element);
  }

  forgetTheme(): void {
    this.painter.forgetTheme();
    this.repaint();
  }

  /** Scrolls past `pinnedRows` or to `revealed`, if one is given. */
  show(picture: Picture, zoomed: Box, revealed: Box | undefined, pinnedRows?: number): void {
    const hasMoved = zoomed !== this.zoomed;
    const glides = picture.graph === this.picture.graph && !matchMedia("(prefers-reduced-motion)").matches;
    if (hasMoved) this.motion = glides ? { from: this.range, since: performance.now() } : undefined;
    [this.picture, this.zoomed, this.revealed, this.pinnedRows] = [picture, zoomed, revealed, pinnedRows];
    if (hasMoved || pinnedRows !== undefined) this.layOut();
    else if (revealed) this.reveal(revealed);
    this.repaint();
  }

  /** Outlines a box, and says whether that is news. */
  hover(box: Box | undefined): boolean {
    if (box === this.hovered) return false;
    this.hovered = box;
    this.repaint();
    return true;
  }

  /** The box under a pointer. */
  boxAt({ offsetX, offsetY }: MouseEvent): Box | undefined {
    const { graph } = this.picture;
    const [from, to] = this.range;
    const row = Math.floor((offsetY - this.rootY()) / ROW_HEIGHT);
    const depth = graph.inverted ? row : -row;
    const at = from + ((to - from) * offsetX) / this.canvas.clientWidth;
    let box: Box | undefined = depth < 0 || at >= this.zoomed.start + this.zoomed.weight ? undefined : graph.root;
    while (box && box.depth < depth)
      box = graph.childrenOf(box).find(({ start, weight }) => at >= start && at < start + weight);
    return box;
  }

  private layOut(): void {
    const { zoomed, element } = this;
    const { graph } = this.picture;
    let deepest = 0;
    graph.walk(zoomed, (zoomed.weight * LEAST_WIDTH) / (element.clientWidth || innerWidth), ({ depth }) => {
      deepest = Math.max(deepest, depth);
      return true;
    });
    this.content.style.height = `${Math.max((deepest + 1) * ROW_HEIGHT, element.clientHeight)}px`;
    this.canvas.style.height = `${element.clientHeight}px`;
    this.scrollPast(Math.max(zoomed.depth - CALLERS_IN_VIEW, 0) * ROW_HEIGHT);
    if (this.revealed) this.reveal(this.revealed);
    if (this.pinnedRows !== undefined) this.scrollPast(this.pinnedRows * ROW_HEIGHT);
    this.repaint();
  }

  /** A box just out of view is nudged in, and a far one goes to the middle. */
  private reveal({ depth }: Box): void {
    const { clientHeight } = this.element;
    // A box too narrow to be drawn in full may lie beyond the last row.
    this.content.style.height = `${Math.max((depth + 1) * ROW_HEIGHT, this.content.clientHeight)}px`;
    const y = topOf(depth, { graph: this.picture.graph, rootY: this.rootY() });
    const overshoot = Math.min(y, 0) + Math.max(y + ROW_HEIGHT - clientHeight, 0);
    if (Math.abs(overshoot) > ROW_HEIGHT)
      this.scrollPast((depth - Math.floor(clientHeight / ROW_HEIGHT / 2)) * ROW_HEIGHT);
    else this.element.scrollTop += overshoot;
  }

  /** Hides that many pixels at the root's end. */
  private scrollPast(pixels: number): void {
    const hidden = this.content.clientHeight - this.element.clientHeight;
    this.element.scrollTop = this.picture.graph.inverted ? pixels : hidden - pixels;
  }

  private unpin(): void {
    this.pinnedRows = undefined;
  }

  private hiddenRows(): number {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    return Math.round((this.picture.graph.inverted ? scrollTop : scrollHeight - clientHeight - scrollTop) / ROW_HEIGHT);
  }

  private repaint(): void {
    if (!this.isPaintDue) requestAnimationFrame(() => this.paint());
    this.isPaintDue = true;
  }

  private showRowsOutOfView(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    const { inverted } = this.picture.graph;
    const rows = Math.round((inverted ? scrollHeight - clientHeight - scrollTop : scrollTop) / ROW_HEIGHT);
    fill(this.more, `${inverted ? "↓" : "↑"} ${counted(rows, "more row")}`).hidden = rows <= 0;
    this.more.classList.toggle("below", inverted);
  }

  private paint(): void {
    const { zoomed, motion, hovered } = this;
    const target = [zoomed.start, zoomed.start + this.picture.fullWidthOf(zoomed)];
    const left = motion ? Math.max(1 - (performance.now() - motion.since) / ZOOM_MS, 0) ** 3 : 0;
    this.isPaintDue = false;
    this.range = target.map((end, index) => end + left * ((motion?.from[index] ?? end) - end));
    const [from, to] = this.range;
    this.painter.paint({
      ...this.picture,
      from,
      to,
      until: left > 0 ? to : zoomed.start + zoomed.weight,
      rootY: this.rootY(),
      hovered,
    });
    this.showRowsOutOfView();
    if (left > 0) this.repaint();
  }

  private rootY(): number {
    const top = this.picture.graph.inverted ? 0 : this.content.clientHeight - ROW_HEIGHT;
    return top - Math.round(this.element.scrollTop);
  }
}
