import type { Measured } from "../../../../query/diff/margins.ts";
import { remember } from "../../../../util/memo.ts";
import { percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import { type BoxChange, boxChange } from "../../../export/changes.ts";
import type { DiffPageData } from "../../diff-data.ts";
import { button, type Content, el, swatch } from "../dom.ts";
import type { Narrator } from "../flame/explorer.ts";
import type { Look } from "../flame/focus.ts";
import type { Box, Graph } from "../flame/graph.ts";
import type { Matches } from "../flame/matches.ts";
import { functionName } from "../names.ts";

const NEIGHBOURS_SHOWN = 6;
export const SIDE_LABELS = { before: "Before", after: "After" };

/** How each box of one recording's graph changed. `union` has the stacks of both, which a box's figures need. */
export class Changes implements Narrator {
  readonly note = undefined;
  readonly amount: string;
  readonly whole: number;
  private readonly spreads: Float64Array[];
  private readonly twins = new Map<Box, Box>();
  private readonly changes = new Map<Box, BoxChange>();

  constructor(
    private readonly data: DiffPageData,
    private readonly graph: Graph,
    private readonly union: Graph,
    private readonly own: Record<keyof Measured, Float64Array>,
    private readonly side: "before" | "after",
    private readonly flip: () => void,
  ) {
    const { total } = data.report[side];
    this.whole = total;
    this.amount = `Drawn: ${SIDE_LABELS[side]}, ${amountOf(total, data.unit)}`;
    this.spreads = [own.before, own.after, own.variance].map((self) => union.spread(self));
    this.twins.set(graph.root, union.root);
  }

  /** The longer side fills the width, so that a flip keeps the scale. */
  fullWidthOf(box: Box): number {
    return Math.max(...this.spreads.slice(0, 2).map((spread) => this.twinOf(box).sumOf(spread)));
  }

  remarkOn({ weight }: Matches, lit: readonly boolean[]): Content {
    const other = this.side === "before" ? "after" : "before";
    const there = weight === 0 && this.graph.tree.weightWith(this.own[other], lit);
    return !!there && button("pointer", this.flip, `only in ${SIDE_LABELS[other]}: ${amountOf(there, this.data.unit)}`);
  }

  lookOf(box: Box): Look {
    return { parts: [{ colour: this.changeAt(this.twinOf(box)).shade, weight: box.weight, lit: box.weight }], gaps: 0 };
  }

  figuresOf(box: Box): Content {
    const { shade, words } = this.changeAt(this.twinOf(box));
    return [
      el("p", "change", swatch(shade), words),
      el("p", "muted", `${percent(box.weight, this.whole)} of ${SIDE_LABELS[this.side]}`),
    ];
  }

  /** Where the change comes from, with the functions that only the other recording has. */
  detailsOf(box: Box): Content {
    const sizeOf = (twin: Box): number => Math.abs(twin.sumOf(this.spreads[1]) - twin.sumOf(this.spreads[0]));
    const next = this.union.childrenOf(this.twinOf(box)).toSorted((a, b) => sizeOf(b) - sizeOf(a));
    const lines = next.slice(0, NEIGHBOURS_SHOWN).map((twin) => {
      const { shade, words } = this.changeAt(twin);
      return el(
        "p",
        "",
        swatch(shade),
        el("code", "", functionName(this.union.functionOf(twin), 40)),
        " ",
        el("span", "muted", words),
      );
    });
    return (
      lines.length > 0 && el("article", "spot", el("b", "", this.graph.inverted ? "Its callers" : "Its callees"), lines)
    );
  }

  private twinOf(box: Box): Box {
    const unknown: Box[] = [];
    for (let at = box; !this.twins.has(at); at = at.parent as Box) unknown.push(at);
    for (const { parent } of unknown.reverse()) {
      const twins = new Map(this.union.childrenOf(this.twins.get(parent as Box) as Box).map((twin) => [twin.fn, twin]));
      for (const sibling of this.graph.childrenOf(parent as Box)) this.twins.set(sibling, twins.get(sibling.fn) as Box);
    }
    return this.twins.get(box) as Box;
  }

  private changeAt(twin: Box): BoxChange {
    return remember(this.changes, twin, () => {
      const { report, margins } = this.data;
      const [before, after, variance] = this.spreads.map((spread) => twin.sumOf(spread));
      return boxChange({ before, after, variance }, report.functions[twin.fn - 1], report, margins);
    });
  }
}
