import { ROOT } from "../../judge/call-tree.ts";
import type { Results } from "../../judge/results.ts";
import { type Weight, weigher } from "../../judge/weights.ts";
import { Column } from "../../util/column.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { PageData } from "./data.ts";
import type { PackedStacks } from "./packed-stacks.ts";
import type { Threads } from "./threads.ts";

/** A row for the samples of each pair of stacks in each thread. */
export function rowsOf(
  { capture, repaired }: Results,
  stacks: PackedStacks,
  { threads, threadOfTask }: Threads,
  weights: Weight[],
): PageData["rows"] {
  const hasOneName = threads.every(({ name }) => name === threads[0].name);
  const bases = threads.map(({ name }) => (hasOneName ? ROOT : stacks.under(ROOT, name)));
  const keys = new TupleTable();
  const columns = weights.map((weight) => ({
    weight,
    measure: weigher(capture, weight),
    sums: new Column(Float64Array),
  }));
  capture.log.visit((row) => {
    const thread = threadOfTask[row.task];
    const key = keys.intern(stacks.pairOf(row.trace, repaired.traceOf(row), bases[thread]), thread, 0);
    for (const { measure, sums } of columns) sums.add(key, measure(row));
  });
  const order = Array.from({ length: keys.size }, (_, key) => key).sort(
    (a, b) => keys.first(a) - keys.first(b) || keys.second(a) - keys.second(b),
  );
  const pairs = order.map((key) => keys.first(key));
  const recorded = pairs.map((pair) => stacks.recorded[pair]);
  const sums = columns.map(({ weight, sums }) => [weight, order.map((key) => sums.get(key))]);
  return {
    recorded: recorded.map((node, row) => node - (recorded[row - 1] ?? 0)),
    repaired: pairs.map((pair) => stacks.repaired[pair] - stacks.recorded[pair]),
    threads: order.map((key) => keys.second(key)),
    outcomes: pairs.map((pair) => stacks.outcomeOfPair[pair]),
    weights: { samples: [], ...Object.fromEntries(sums) },
  };
}
