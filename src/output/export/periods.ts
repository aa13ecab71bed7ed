/** Under `perf record -F`, the kernel keeps changing the period, so a count of samples can be far from the truth. */
import { percent } from "../../util/text.ts";
import { briefName, fitted } from "./brief-names.ts";
import type { NameTree } from "./name-tree.ts";

/** Of the whole profile. A smaller difference changes no picture. */
const NOTABLE_DIFFERENCE = 0.01;

/** Names the box, or the sampled function, whose share differs most between samples and periods. */
export function disagreement({ tree, periods, names }: NameTree): string | undefined {
  const [bySamples, byPeriod] = [tree.totals(), tree.totals(periods)];
  const own = names.map(() => [0, 0]);
  let worst = { label: 0, samples: 0, period: 0, difference: 0 };
  const consider = (label: number, samples: number, period: number): void => {
    const difference = samples / bySamples[0] - period / byPeriod[0];
    if (difference > worst.difference) worst = { label, samples, period, difference };
  };
  for (let node = 1; node < tree.size; node++) {
    consider(tree.label(node), bySamples[node], byPeriod[node]);
    own[tree.label(node)][0] += tree.self.get(node);
    own[tree.label(node)][1] += periods.get(node);
  }
  for (const [label, [samples, period]] of own.entries()) consider(label, samples, period);
  if (worst.difference < NOTABLE_DIFFERENCE) return undefined;
  const name = fitted(briefName(names[worst.label]), 60);
  return (
    `these counts are samples, whose periods differ: ${name} has ${percent(worst.samples, bySamples[0])} of the samples ` +
    `but ${percent(worst.period, byPeriod[0])} of the events. For true widths, add --weight period`
  );
}
