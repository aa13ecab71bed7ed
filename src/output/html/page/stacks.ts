import { type Outcome, type PageData, Tone } from "../data.ts";
import type { State } from "./state.ts";

/** The packed tree, with a node of its own for each inlined function. Node 0 is the root; parents come first. */
export class Stacks {
  readonly size: number;
  readonly parents: Int32Array;
  readonly firstChildren: Int32Array;
  readonly nextSiblings: Int32Array;
  readonly names: Int32Array;
  readonly frameViews: Int32Array;
  /** Which of its frame view's functions a node is: 0 for the physical one. */
  readonly levels: Int32Array;
  /** By row: its leaf in each view, and how many physical frames were recorded. */
  readonly recorded: Int32Array;
  readonly repaired: Int32Array;
  readonly depths: Int32Array;

  constructor(readonly data: PageData) {
    const { nodes, frameViews, rows } = data;
    this.size = nodes.frameViews.reduce((size, frameView) => size + (frameViews[frameView]?.names.length ?? 1), 0);
    const column = (length: number): Int32Array => new Int32Array(length);
    [this.parents, this.firstChildren, this.nextSiblings, this.names, this.frameViews, this.levels] = Array(6)
      .fill(this.size)
      .map(column);
    [this.recorded, this.repaired, this.depths] = Array(3).fill(rows.samples.length).map(column);
    const { innermost, depths } = this.expand();
    for (let row = 0, packed = 0; row < rows.samples.length; row++) {
      packed += rows.recorded[row];
      this.recorded[row] = innermost[packed];
      this.repaired[row] = innermost[packed + rows.repaired[row]];
      this.depths[row] = depths[packed];
    }
  }

  /** The event on show. Events are never added together. */
  eventOf({ event }: State): number {
    const { events } = this.data;
    if (/^\d+$/.test(event) && events[Number(event)]) return Number(event);
    return events.reduce((most, { samples }, index) => (samples > events[most].samples ? index : most), 0);
  }

  /** Visits the rows of the chosen event and threads. */
  forEachRow(state: State, visit: (row: number, samples: number, outcome: Outcome) => void): void {
    const { rows, outcomes, threads } = this.data;
    const event = this.eventOf(state);
    const [, byName, index] = /^(all-)?(\d+)$/.exec(state.thread) ?? [];
    const chosen = threads[Number(index)];
    const kept = threads.map((thread) => !chosen || (byName ? thread.name === chosen.name : thread === chosen));
    for (let row = 0; row < rows.samples.length; row++) {
      const outcome = outcomes[rows.outcomes[row]];
      if (outcome.event === event && kept[rows.threads[row]]) visit(row, rows.samples[row], outcome);
    }
  }

  /** Turns the samples that end at each node into those that pass through it. */
  totalsOf(self: Float64Array): Float64Array {
    const totals = self.slice();
    for (let node = this.size - 1; node > 0; node--) totals[this.parents[node]] += totals[node];
    return totals;
  }

  /** The samples with at least one of the names on their stack. */
  samplesWith(names: boolean[], self: Float64Array): number {
    const has = new Uint8Array(this.size);
    let samples = 0;
    for (let node = 1; node < this.size; node++) {
      if (!has[this.parents[node]] && !names[this.names[node]]) continue;
      has[node] = 1;
      samples += self[node];
    }
    return samples;
  }

  /** Gives each packed node's innermost node, and its depth in physical frames. */
  private expand(): { innermost: Int32Array; depths: Int32Array } {
    const { nodes, frameViews } = this.data;
    const innermost = new Int32Array(nodes.frameViews.length);
    const depths = new Int32Array(nodes.frameViews.length);
    for (let packed = 1, node = 1; packed < innermost.length; packed++) {
      const { names, tone } = frameViews[nodes.frameViews[packed]];
      const above = packed - nodes.backToParent[packed];
      for (let level = 0; level < names.length; level++, node++) {
        const parent = level === 0 ? innermost[above] : node - 1;
        this.parents[node] = parent;
        this.nextSiblings[node] = this.firstChildren[parent];
        this.firstChildren[parent] = node;
        this.names[node] = names[level];
        this.frameViews[node] = nodes.frameViews[packed];
        this.levels[node] = level;
      }
      innermost[packed] = node - 1;
      depths[packed] = depths[above] + (tone === Tone.Heading ? 0 : 1);
    }
    return { innermost, depths };
  }
}
