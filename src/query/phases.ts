/**
 * Cuts a run where what it does changes. Each sample is put in a class by its stack. Time is cut into thin slices, and
 * the two neighbours that are most alike are joined, again and again, until all neighbours clearly differ.
 */
import type { TimeRange } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { Activity } from "./activity.ts";
import { CallTree, type NodeId, ROOT } from "./call-tree.ts";

const [SLICES, MOST_PHASES, MOST_CLASSES] = [400, 12, 200];
/** A call path is a class if it has this share of the time. */
const LEAST_CLASS_SHARE = 0.01;
/** Neighbours differ if this share of the busier one's time goes elsewhere in the other, and chance cannot explain it. */
const LEAST_CHANGE = 0.33;
/** A slice that holds an edge is like neither side, and is no phase for that. */
const LEAST_SLICES = 3;
const isBeyondChance = (statistic: number, classes: number): boolean => statistic > 25 + 2 * classes;

interface Stretch extends TimeRange {
  /** By class: its time, in samples of the average length. */
  counts: Float64Array;
  slices: number;
}

interface Contrast {
  statistic: number;
  isClear: boolean;
}

/** In order, and without gaps. */
export function findPhases(activity: Activity, { from, to }: TimeRange): TimeRange[] {
  const { times, ns, total } = activity;
  const { classOf, classes } = classify(activity);
  const edgeAt = (slice: number): number => from + ((to - from) * slice) / SLICES;
  const stretches: Stretch[] = Array.from({ length: SLICES }, (_, slice) => ({
    from: edgeAt(slice),
    to: edgeAt(slice + 1),
    counts: new Float64Array(classes),
    slices: 1,
  }));
  const perNs = times.length / total;
  for (let at = 0; at < times.length; at++) {
    const slice = Math.min(Math.max(Math.floor((SLICES * (times[at] - from)) / (to - from)), 0), SLICES - 1);
    stretches[slice].counts[classOf[at]] += ns[at] * perNs;
  }
  const contrasts = stretches.slice(1).map((stretch, at) => contrast(stretches[at], stretch));
  while (contrasts.length > 0) {
    const isWeaker = (a: Contrast, b: Contrast): boolean =>
      a.isClear === b.isClear ? a.statistic < b.statistic : b.isClear;
    const at = contrasts.reduce((weakest, each, index) => (isWeaker(each, contrasts[weakest]) ? index : weakest), 0);
    if (contrasts[at].isClear && stretches.length <= MOST_PHASES) break;
    const [first, second] = stretches.slice(at, at + 2);
    stretches.splice(at, 2, {
      from: first.from,
      to: second.to,
      slices: first.slices + second.slices,
      counts: first.counts.map((count, id) => count + second.counts[id]),
    });
    contrasts.splice(at, 1);
    for (const near of [at - 1, at])
      if (contrasts[near]) contrasts[near] = contrast(stretches[near], stretches[near + 1]);
  }
  const edges = [from];
  for (let at = 1; at < stretches.length; at++)
    edges.push(bestEdge(activity, classOf, stretches[at - 1], stretches[at], 2 * (edgeAt(1) - from)));
  return edges.map((edge, at) => ({ from: edge, to: edges[at + 1] ?? to }));
}

/** By index. A sample's class is its thread's name and as much of its path as is common. */
function classify({ profile, threads, pathIds, paths, ns, total }: Activity): { classOf: Int32Array; classes: number } {
  const tree = new CallTree();
  const names = new Map<string, number>();
  // The threads of a pool differ only by their numbers.
  const nameOf = profile.threads.map(({ comm }) => remember(names, comm.replace(/\d+$/, ""), () => names.size));
  const [pairs, nodes] = [new TupleTable(), [] as NodeId[]];
  const nodeOf = new Int32Array(ns.length);
  for (let at = 0; at < ns.length; at++) {
    const pair = pairs.intern(nameOf[threads[at]], pathIds[at], 0);
    nodes[pair] ??= paths[pathIds[at]].reduce(
      (node, place) => tree.child(node, place),
      tree.child(ROOT, nameOf[threads[at]]),
    );
    nodeOf[at] = nodes[pair];
    tree.self.add(nodes[pair], ns[at]);
  }
  const totals = tree.totals();
  const common = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++)
    common[node] = totals[node] >= LEAST_CLASS_SHARE * total ? node : common[tree.parent(node)];
  const sizes = new Map<number, number>();
  for (let node = 1; node < tree.size; node++)
    sizes.set(common[node], (sizes.get(common[node]) ?? 0) + tree.self.get(node));
  const largest = [...sizes]
    .filter(([, size]) => size > 0)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_CLASSES);
  const ids = new Map(largest.map(([node], id) => [node, id + 1]));
  const classOfNode = common.map((node) => ids.get(node) ?? 0);
  for (let at = 0; at < nodeOf.length; at++) nodeOf[at] = classOfNode[nodeOf[at]];
  return { classOf: nodeOf, classes: ids.size + 1 };
}

/** The G-test of whether each class comes at one rate in both. */
function contrast(a: Stretch, b: Stretch): Contrast {
  const [lengthA, lengthB] = [a.to - a.from, b.to - b.from];
  const term = (count: number, length: number): number => (count > 0 ? count * Math.log(count / length) : 0);
  let [statistic, classes, change, rateA, rateB] = [0, 0, 0, 0, 0];
  for (let id = 0; id < a.counts.length; id++) {
    const [inA, inB] = [a.counts[id], b.counts[id]];
    if (inA + inB === 0) continue;
    statistic += 2 * (term(inA, lengthA) + term(inB, lengthB) - term(inA + inB, lengthA + lengthB));
    classes++;
    change += Math.abs(inA / lengthA - inB / lengthB) / 2;
    rateA += inA / lengthA;
    rateB += inB / lengthB;
  }
  const areLong = Math.min(a.slices, b.slices) >= LEAST_SLICES;
  return {
    statistic,
    isClear: areLong && isBeyondChance(statistic, classes) && change >= LEAST_CHANGE * Math.max(rateA, rateB),
  };
}

/** The likeliest time near their common edge at which one's rates gave way to the other's. */
function bestEdge(activity: Activity, classOf: Int32Array, a: Stretch, b: Stretch, reach: number): number {
  const { times, ns, total } = activity;
  const near = { from: Math.max(a.to - reach, (a.from + a.to) / 2), to: Math.min(a.to + reach, (b.from + b.to) / 2) };
  // A class that was not seen is still possible, and as unlikely on either side.
  const floor = 0.5 / (b.to - a.from);
  const [ratesA, ratesB] = [a, b].map(({ counts, from, to }) => counts.map((count) => count / (to - from) + floor));
  const drift = ratesA.reduce((sum, rate, id) => sum + ratesB[id] - rate, 0);
  let [edge, best, gained] = [near.from, 0, 0];
  const consider = (time: number): void => {
    const score = gained + drift * (time - near.from);
    if (score > best) [edge, best] = [time, score];
  };
  for (const at of activity.within(near)) {
    const id = classOf[at];
    consider(times[at]);
    gained += ((ns[at] * times.length) / total) * Math.log(ratesA[id] / ratesB[id]);
    consider(times[at] + 1);
  }
  consider(near.to);
  return edge;
}
