import type { Unit, Weight } from "../../../../query/weights.ts";
import { remember } from "../../../../util/memo.ts";
import { counted } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import type { PageEvent, RowKind } from "../../data.ts";
import type { LeafPairs } from "../flame/places.ts";
import { indexIn } from "../store.ts";
import type { Stacks, View } from "./stacks.ts";

export const WEIGHT_NAMES: Record<Weight, string> = {
  samples: "samples",
  period: "period",
  blocked: "time blocked",
  runnable: "time waiting for a CPU",
  wall: "wall time",
};

/** The samples of one event and some threads, under one weight. Every figure on the page is a sum over these. */
export class Scope {
  /** Undefined if there are no events. */
  readonly event: PageEvent | undefined;
  readonly rows: number[] = [];
  /** By row, whether or not it is in the scope. */
  readonly weights: number[];
  readonly unit: Unit;
  readonly warnings: string[];
  readonly total: number;
  readonly samples: number = 0;
  /** By thread. */
  readonly hasThread: boolean[];
  /** The chosen threads in words. */
  readonly threads: string;
  readonly pairs: Record<View, LeafPairs>;
  private readonly byOutcome: Float64Array;
  private readonly selves = new Map<View, Float64Array>();

  constructor(
    readonly stacks: Stacks,
    readonly eventIndex: number,
    thread: string,
    readonly weight: Weight,
  ) {
    const { rows, outcomes, events, threads } = stacks.data;
    const byName = thread.startsWith("all-");
    const chosen = threads[indexIn(threads, thread.replace(/^all-/, "")) ?? -1];
    this.hasThread = threads.map((other) => !chosen || (byName ? other.name === chosen.name : other === chosen));
    this.threads = chosen
      ? `${chosen.name}: ${byName ? "all threads" : (chosen.tid ?? "unlisted threads")}`
      : "all threads";
    this.event = events[eventIndex];
    this.weights = rows.weights[weight] ?? rows.weights.samples;
    const measure = this.event?.weights.find((offered) => offered.weight === weight);
    this.unit = measure?.unit ?? "samples";
    this.warnings = measure?.warnings ?? [];
    this.byOutcome = new Float64Array(outcomes.length);
    for (let row = 0; row < rows.outcomes.length; row++) {
      if (outcomes[rows.outcomes[row]].event !== eventIndex || !this.hasThread[rows.threads[row]]) continue;
      this.rows.push(row);
      this.byOutcome[rows.outcomes[row]] += this.weights[row];
      this.samples += rows.weights.samples[row];
    }
    this.total = this.weightOf(() => true);
    this.pairs = { recorded: this.pairsFor("repaired", "recorded"), repaired: this.pairsFor("recorded", "repaired") };
  }

  /** Waits always end in the scheduler, so only totals say anything. */
  get isWait(): boolean {
    return this.weight === "blocked" || this.weight === "runnable";
  }

  weightOf(counts: (outcome: RowKind) => boolean): number {
    return this.stacks.data.outcomes.reduce((sum, outcome, at) => sum + (counts(outcome) ? this.byOutcome[at] : 0), 0);
  }

  /** By node: the weight that ends there. */
  selfIn(view: View): Float64Array {
    return remember(this.selves, view, () => this.selfWhere(view, () => true));
  }

  /** The same for some of the samples, or for another of the rows' columns. */
  selfWhere(view: View, counts: (outcome: RowKind) => boolean, column = this.weights): Float64Array {
    const { size, leaves, data } = this.stacks;
    const [self, isCounted, leafOf] = [new Float64Array(size), data.outcomes.map(counts), leaves[view]];
    for (const row of this.rows) if (isCounted[data.rows.outcomes[row]]) self[leafOf[row]] += column[row];
    return self;
  }

  /** "2.56 s in 2,554 samples". The count says how far to trust the amount. */
  inWords(weight: number, samples: number): string {
    const count = counted(samples, "sample");
    const isCount = this.unit === "samples" || (this.unit === "events" && weight === samples);
    return isCount ? count : `${amountOf(weight, this.unit)} in ${count}`;
  }

  private pairsFor(chosen: View, shown: View): LeafPairs {
    const { leaves } = this.stacks;
    return (visit) => {
      for (const row of this.rows) visit(leaves[chosen][row], leaves[shown][row], this.weights[row]);
    };
  }
}
