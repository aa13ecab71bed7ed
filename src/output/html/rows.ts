import { ROOT } from "../../analysis/call-tree.ts";
import type { Results } from "../../analysis/results.ts";
import { Column } from "../../util/column.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { PageData } from "./data.ts";
import type { PackedStacks } from "./packed-stacks.ts";
import type { Threads } from "./threads.ts";

/** A row for the samples of each pair of stacks in each thread. `periods` has each event's one period, or NaN. */
export function rowsOf(
  { profile, repaired }: Results,
  stacks: PackedStacks,
  { threads, threadOfTask }: Threads,
): { rows: PageData["rows"]; periods: number[] } {
  const hasOneName = threads.every(({ name }) => name === threads[0].name);
  const bases = threads.map(({ name }) => (hasOneName ? ROOT : stacks.under(ROOT, name)));
  const keys = new TupleTable();
  const [samples, sums] = [new Column(Float64Array), new Column(Float64Array)];
  const periods: number[] = [];
  profile.log.visit((row) => {
    const [thread, event] = [threadOfTask[row.task], profile.traces.event(row.trace)];
    const key = keys.intern(stacks.pairOf(row.trace, repaired.traceOf(row), bases[thread]), thread, 0);
    samples.add(key, row.weight);
    sums.add(key, row.period);
    periods[event] ??= row.period / row.weight;
    if (periods[event] !== row.period / row.weight) periods[event] = Number.NaN;
  });
  const order = Array.from({ length: keys.size }, (_, key) => key).sort(
    (a, b) => keys.first(a) - keys.first(b) || keys.second(a) - keys.second(b),
  );
  const pairs = order.map((key) => keys.first(key));
  const recorded = pairs.map((pair) => stacks.recorded[pair]);
  const rows = {
    recorded: recorded.map((node, row) => node - (recorded[row - 1] ?? 0)),
    repaired: pairs.map((pair) => stacks.repaired[pair] - stacks.recorded[pair]),
    threads: order.map((key) => keys.second(key)),
    outcomes: pairs.map((pair) => stacks.outcomeOfPair[pair]),
    weights: { samples: order.map((key) => samples.get(key)), period: order.map((key) => sums.get(key)) },
  };
  return { rows, periods };
}
