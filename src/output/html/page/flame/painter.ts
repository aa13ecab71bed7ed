import { remember } from "../../../../util/memo.ts";
import { briefName, fitted } from "../../../export/brief-names.ts";
import type { Look } from "./focus.ts";
import type { Box, Graph } from "./graph.ts";

export const ROW_HEIGHT = 17;
/** Narrower boxes appear on zooming in. */
export const LEAST_WIDTH = 0.5;
const DIMMED = 0.2;
const GAP_HEIGHT = 3;
const TEXT_INSET = 4;
const MARKER_WIDTH = 3;

export interface Picture {
  graph: Graph;
  lookOf: (box: Box) => Look;
  /** The weight that fills the width when zoomed to a box. Two graphs that share one are at one scale. */
  fullWidthOf: (box: Box) => number;
  /** By function, while only some are bright. */
  lit: boolean[] | undefined;
  /** Boxes that must be seen however narrow they are. */
  marked: Box[];
  chosen: Box | undefined;
}

/** What to draw: the weights from `from` to `to`, with the root's row starting `rootY` pixels down. */
export interface Scene extends Picture {
  from: number;
  to: number;
  /** Nothing is drawn beyond this weight. */
  until: number;
  rootY: number;
  hovered: Box | undefined;
}

export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly briefNames: string[] = [];
  private readonly fills = new Map<string, string | CanvasPattern>();
  private characterWidth = 1;

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
  }

  forgetTheme(): void {
    this.fills.clear();
  }

  paint(scene: Scene): void {
    const { canvas, context } = this;
    const { graph, from, to, until } = scene;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    if (to <= from) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${this.styleValue("mono")}`;
    this.characterWidth = context.measureText("m").width;
    const scale = width / (to - from);
    const isAcross = (box: Box): boolean => box.start < until && box.start + box.weight > from;
    const rectOf = (box: Box): Rect => {
      const x = Math.max(box.start - from, 0) * scale;
      const full = (Math.min(box.start + box.weight, until) - from) * scale - x;
      return { x, y: topOf(box.depth, scene), width: full > 3 ? full - 1 : full };
    };
    graph.walk(graph.root, LEAST_WIDTH / scale, (box) => {
      if (!isAcross(box)) return false;
      const rect = rectOf(box);
      const [isAbove, isBelow] = [rect.y < -ROW_HEIGHT, rect.y > height];
      if (!isAbove && !isBelow) this.paintBox(box, rect, scene);
      return graph.inverted ? !isBelow : !isAbove;
    });
    for (const { x, y, width: narrow } of scene.marked.filter(isAcross).map(rectOf)) {
      if (narrow < MARKER_WIDTH) this.fill("accent", 1, Math.min(x, width - MARKER_WIDTH), y, MARKER_WIDTH);
    }
    for (const box of [scene.hovered, scene.chosen]) if (box && isAcross(box)) this.outline(rectOf(box));
  }

  private paintBox(box: Box, rect: Rect, { graph, lookOf, lit }: Scene): void {
    const { parts, gaps } = lookOf(box);
    const isLit = !lit || lit[box.fn];
    const perWeight = rect.width / box.weight;
    let x = rect.x;
    const stretch = (colour: string, weight: number, alpha: number): void => {
      if (weight > 0) this.fill(colour, alpha, x, rect.y, weight * perWeight);
      x += weight * perWeight;
    };
    if (isLit)
      for (const part of parts) stretch(part.colour, part.lit, part.colour === "confirmed" ? shadeOf(box.fn) : 1);
    const isBright = x - rect.x >= rect.width / 2;
    for (const part of parts) stretch(part.colour, part.weight - (isLit ? part.lit : 0), DIMMED);
    if (gaps > 0) {
      const y = rect.y + (graph.inverted ? 0 : ROW_HEIGHT - GAP_HEIGHT);
      this.fill("gap", isBright ? 1 : DIMMED, rect.x, y, gaps * perWeight, GAP_HEIGHT);
    }
    this.label(box, rect, graph, isBright, isBright && parts[0]?.colour !== "heading" ? "ink" : "text");
  }

  private label(box: Box, { x, y, width }: Rect, graph: Graph, isBright: boolean, colour: string): void {
    const { context } = this;
    const room = Math.floor((width - 1.5 * TEXT_INSET) / this.characterWidth);
    if (room < 3) return;
    this.briefNames[box.fn] ??= briefName(graph.functionOf(box).name);
    context.globalAlpha = isBright ? 1 : 0.6;
    context.fillStyle = this.fillOf(colour);
    context.fillText(fitted(this.briefNames[box.fn], room), x + TEXT_INSET, y + (graph.inverted ? 12 : 11));
  }

  private fill(colour: string, alpha: number, x: number, y: number, width: number, height = ROW_HEIGHT - 1): void {
    this.context.globalAlpha = alpha;
    this.context.fillStyle = this.fillOf(colour);
    this.context.fillRect(x, y, width, height);
  }

  private outline({ x, y, width }: Rect): void {
    const { context } = this;
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.strokeStyle = this.fillOf("text");
    context.strokeRect(x + 0.5, y, Math.max(width - 1, 1), ROW_HEIGHT - 1);
  }

  /** A colour that has a stripe in the style sheet differs in texture as well. */
  private fillOf(colour: string): string | CanvasPattern {
    return remember(this.fills, colour, () => {
      const [background, stripe] = [this.styleValue(colour), this.styleValue(`${colour}-stripe`)];
      return stripe ? this.stripes(background, stripe) : background;
    });
  }

  private styleValue(name: string): string {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  private stripes(background: string, stripe: string): CanvasPattern {
    const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
    const context = tile.getContext("2d") as CanvasRenderingContext2D;
    context.fillStyle = background;
    context.fillRect(0, 0, 6, 6);
    context.strokeStyle = stripe;
    context.lineWidth = 1.6;
    context.stroke(new Path2D("M-3 3L3-3M0 6L6 0M3 9L9 3"));
    return this.context.createPattern(tile, "repeat") as CanvasPattern;
  }
}

interface Rect {
  x: number;
  y: number;
  width: number;
}

/** A flame grows upwards, and an inverted one hangs down. */
export function topOf(depth: number, { graph, rootY }: Pick<Scene, "graph" | "rootY">): number {
  return rootY + (graph.inverted ? depth : -depth) * ROW_HEIGHT;
}

/** Slight differences tell neighbours apart. */
function shadeOf(fn: number): number {
  return 0.82 + (0.18 * (Math.imul(fn, 0x9e3779b1) >>> 24)) / 255;
}
