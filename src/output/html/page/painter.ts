import { briefName, fitted } from "../../export/brief-names.ts";
import { Tone } from "../data.ts";
import type { Box, Graph } from "./graph.ts";
import { TONE_CLASSES } from "./tones.ts";

export const ROW_HEIGHT = 17;
/** Narrower boxes appear on zooming in. */
export const LEAST_WIDTH = 0.5;
const DIMMED = 0.2;
const GAP_HEIGHT = 3;
const TEXT_INSET = 4;

/** What to draw: the samples from `from` to `to`, with the root's row starting `rootY` pixels down. */
export interface Scene {
  graph: Graph;
  from: number;
  to: number;
  rootY: number;
  /** By name, while there is a search. */
  matches: boolean[] | undefined;
  outlined: (Box | undefined)[];
}

export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly briefNames: string[] = [];
  private fills: (string | CanvasPattern)[] = [];
  private colours = { ink: "", text: "", gap: "" };
  private font = "";
  private characterWidth = 1;

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
  }

  readTheme(): void {
    const style = getComputedStyle(this.canvas);
    const value = (name: string): string => style.getPropertyValue(`--${name}`);
    this.fills = TONE_CLASSES.map(value);
    this.fills[Tone.Refuted] = this.stripes(value("refuted"), value("refuted-stripe"));
    this.colours = { ink: value("ink"), text: value("text"), gap: value("gap") };
    this.font = `11px ${value("mono")}`;
  }

  paint(scene: Scene): void {
    const { canvas, context } = this;
    const { graph, from, to } = scene;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    if (to <= from) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = this.font;
    this.characterWidth = context.measureText("m").width;
    const scale = width / (to - from);
    const rectOf = (box: Box): Rect => {
      const x = Math.max(box.start - from, 0) * scale;
      const full = (Math.min(box.start + box.samples, to) - from) * scale - x;
      return { x, y: topOf(box.depth, scene), width: full > 3 ? full - 1 : full };
    };
    graph.walk(graph.root, LEAST_WIDTH / scale, (box) => {
      if (box.start >= to || box.start + box.samples <= from) return false;
      const rect = rectOf(box);
      const [isAbove, isBelow] = [rect.y < -ROW_HEIGHT, rect.y > height];
      if (!isAbove && !isBelow) this.paintBox(box, rect, scene);
      return graph.inverted ? !isBelow : !isAbove;
    });
    for (const box of scene.outlined) if (box) this.outline(rectOf(box));
  }

  private paintBox(box: Box, rect: Rect, { graph, matches }: Scene): void {
    const { context } = this;
    const bright = matches && !matches[box.name] ? [] : graph.hasFinding ? box.affected : box.tones;
    const perSample = rect.width / box.samples;
    const shade = box.tones[Tone.Heading] > 0 ? 1 : shadeOf(box.name);
    let x = rect.x;
    const segment = (tone: number, samples: number, alpha: number): void => {
      if (samples <= 0) return;
      context.globalAlpha = alpha;
      context.fillStyle = this.fills[tone];
      context.fillRect(x, rect.y, samples * perSample, ROW_HEIGHT - 1);
      x += samples * perSample;
    };
    for (let tone = 0; tone < bright.length; tone++) segment(tone, bright[tone], tone === Tone.Confirmed ? shade : 1);
    const isBright = x - rect.x >= rect.width / 2;
    for (let tone = 0; tone < box.tones.length; tone++) segment(tone, box.tones[tone] - (bright[tone] ?? 0), DIMMED);
    if (box.gaps > 0) {
      context.globalAlpha = isBright ? 1 : DIMMED;
      context.fillStyle = this.colours.gap;
      context.fillRect(
        rect.x,
        rect.y + (graph.inverted ? 0 : ROW_HEIGHT - GAP_HEIGHT),
        box.gaps * perSample,
        GAP_HEIGHT,
      );
    }
    this.label(box, rect, graph, isBright);
  }

  private label(box: Box, { x, y, width }: Rect, graph: Graph, isBright: boolean): void {
    const { context, colours } = this;
    const room = Math.floor((width - 1.5 * TEXT_INSET) / this.characterWidth);
    if (room < 3) return;
    const name = graph.nameOf(box);
    this.briefNames[box.name] ??= briefName(name);
    context.globalAlpha = isBright ? 1 : 0.6;
    context.fillStyle = isBright && box.tones[Tone.Heading] === 0 ? colours.ink : colours.text;
    context.fillText(fitted(this.briefNames[box.name], room), x + TEXT_INSET, y + (graph.inverted ? 12 : 11));
  }

  private outline({ x, y, width }: Rect): void {
    const { context } = this;
    if (width <= 0) return;
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.strokeStyle = this.colours.text;
    context.strokeRect(x + 0.5, y, Math.max(width - 1, 1), ROW_HEIGHT - 1);
  }

  /** Refuted frames differ in texture as well as in colour. */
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
function shadeOf(name: number): number {
  return 0.82 + (0.18 * (Math.imul(name, 0x9e3779b1) >>> 24)) / 255;
}
