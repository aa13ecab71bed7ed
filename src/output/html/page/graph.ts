import { Tone } from "../data.ts";
import type { Stacks } from "./stacks.ts";
import type { State } from "./state.ts";

/** One function at one place in the flame graph. Positions and widths are in samples. */
export class Box {
  readonly depth: number;
  start = 0;
  samples = 0;
  /** Samples by `Tone`: all of them, and those that the chosen finding affects. */
  readonly tones = [0, 0, 0, 0, 0];
  readonly affected = [0, 0, 0, 0, 0];
  /** Samples in which its caller is missing. */
  gaps = 0;
  /** The nodes that it merges, and for each the node whose weight it brings: itself, or when inverted its leaf. */
  readonly nodes: number[] = [];
  readonly sources: number[] = [];
  children: Box[] | undefined;

  constructor(
    readonly name: number,
    readonly parent: Box | undefined,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get path(): string {
    const names: number[] = [];
    for (let box: Box = this; box.parent; box = box.parent) names.push(box.name);
    return names.reverse().join(".");
  }
}

/** The flame graph of one view. A box's children are worked out when they are first needed. */
export class Graph {
  readonly root = new Box(0, undefined);
  readonly inverted: boolean;
  readonly hasFinding: boolean;
  /** By node: the samples that end there, and those that it brings to a box. */
  readonly self: Float64Array;
  readonly weights: Float64Array;
  private readonly affected: Float64Array;
  private readonly boxOfName: (Box | undefined)[];

  constructor(
    readonly stacks: Stacks,
    state: State,
  ) {
    const { outcomes, names } = stacks.data;
    const cause = outcomes.flatMap(({ causes }) => causes).find((cause) => cause === state.finding);
    const leaves = state.view === "repaired" ? stacks.repaired : stacks.recorded;
    const affected = new Float64Array(stacks.size);
    this.inverted = state.inverted !== "";
    this.hasFinding = cause !== undefined;
    this.boxOfName = names.map(() => undefined);
    this.self = new Float64Array(stacks.size);
    stacks.forEachRow(state, (row, samples, { causes }) => {
      this.self[leaves[row]] += samples;
      this.root.samples += samples;
      if (!cause || !causes.includes(cause)) return;
      affected[leaves[row]] += samples;
      this.root.affected[Tone.Heading] += samples;
    });
    this.root.tones[Tone.Heading] = this.root.samples;
    this.root.nodes.push(0);
    this.weights = this.inverted ? this.self : stacks.totalsOf(this.self);
    this.affected = this.inverted || !cause ? affected : stacks.totalsOf(affected);
  }

  nameOf(box: Box): string {
    return box.parent ? this.stacks.data.names[box.name] : "all";
  }

  /** In the order of their names, so that a function stays in place from one view to the next. */
  childrenOf(box: Box): Box[] {
    if (box.children) return box.children;
    const { names } = this.stacks.data;
    const children: Box[] = [];
    box.children = children;
    this.gather(box, children);
    let start = box.start;
    for (const child of children.sort((a, b) => (names[a.name] < names[b.name] ? -1 : 1))) {
      this.boxOfName[child.name] = undefined;
      child.start = start;
      start += child.samples;
    }
    return children;
  }

  /** The box that a path leads to. A name that this view lacks is skipped, and one that only it has is passed through. */
  follow(path: string): Box {
    let box = this.root;
    for (const name of path ? path.split(".").map(Number) : []) {
      const children = this.childrenOf(box);
      const added = children.filter(({ tones }) => tones[Tone.Added] + tones[Tone.Heading] > 0);
      const named = (child: Box): boolean => child.name === name;
      box = children.find(named) ?? added.flatMap((child) => this.childrenOf(child)).find(named) ?? box;
    }
    return box;
  }

  /** Visits, callers first, the boxes of at least `least` samples. `visit` says whether to go on to a box's children. */
  walk(from: Box, least: number, visit: (box: Box) => boolean): void {
    const waiting = [from];
    for (let box = waiting.pop(); box; box = waiting.pop()) {
      if (!visit(box)) continue;
      for (const child of this.childrenOf(box)) if (child.samples >= least) waiting.push(child);
    }
  }

  private gather(box: Box, children: Box[]): void {
    const { size, parents, firstChildren, nextSiblings } = this.stacks;
    if (!this.inverted) {
      for (const node of box.nodes) {
        for (let child = firstChildren[node]; child; child = nextSiblings[child]) this.add(box, children, child, child);
      }
    } else if (box.parent) {
      for (let at = 0; at < box.nodes.length; at++) this.add(box, children, parents[box.nodes[at]], box.sources[at]);
    } else {
      for (let leaf = 1; leaf < size; leaf++) this.add(box, children, leaf, leaf);
    }
  }

  private add(parent: Box, children: Box[], node: number, source: number): void {
    const samples = this.weights[source];
    if (samples === 0 || node === 0) return;
    const { names, frameViews, levels, data } = this.stacks;
    let box = this.boxOfName[names[node]];
    if (!box) {
      box = new Box(names[node], parent);
      this.boxOfName[box.name] = box;
      children.push(box);
    }
    const { tone, gap } = data.frameViews[frameViews[node]];
    box.samples += samples;
    box.tones[tone] += samples;
    box.affected[tone] += this.affected[source];
    if (gap && levels[node] === 0) box.gaps += samples;
    box.nodes.push(node);
    box.sources.push(source);
  }
}
