import { basename } from "node:path";
import type { Profile, ProfileEvent } from "../../profile/profile.ts";
import { unsampledTotal } from "../../query/accounting.ts";
import { type NodeId, ROOT } from "../../query/call-tree.ts";
import { threadName } from "../../query/shown-frames.ts";
import { amountsOf, byMeasurement, eventsFor, needsWaits, unitOf, type Weight } from "../../query/weights.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { printable, printableJson } from "../../util/text.ts";
import { chunksOfText } from "./chunks.ts";
import { NameTree } from "./name-tree.ts";
import type { ExportSettings } from "./settings.ts";
import { unsampledStacks } from "./unsampled.ts";

/** One thread's samples of one event, in time order. Neighbours with the same stack are merged. */
interface Timeline {
  name: string;
  event: ProfileEvent;
  stacks: NodeId[];
  weights: number[];
  total: number;
}

export function speedscope(profile: Profile, settings: ExportSettings): Iterable<Uint8Array> {
  return chunksOfText(document(profile, settings));
}

function* document(profile: Profile, settings: ExportSettings): Generator<string> {
  const names = new NameTree(profile, settings);
  const timelines = timelinesOf(profile, names, settings);
  const heaviest = timelines.reduce((best, { total }, index) => (total > timelines[best].total ? index : best), 0);
  timelines.push(...unsampledTimelines(profile, names, settings));
  yield opened({
    $schema: "https://www.speedscope.app/file-format-schema.json",
    exporter: "stackproof",
    name: basename(profile.file),
    activeProfileIndex: heaviest,
  });
  yield '"shared":{"frames":[';
  for (const [index, name] of names.names.entries()) yield `${index > 0 ? "," : ""}${JSON.stringify({ name })}`;
  yield ']},"profiles":[';
  for (const [index, { name, event, stacks, weights, total }] of timelines.entries()) {
    const unit = unitOf(event, settings.weight) === "nanoseconds" ? "nanoseconds" : "none";
    if (index > 0) yield ",";
    yield `${opened({ type: "sampled", name, unit, startValue: 0, endValue: total, weights })}"samples":[`;
    for (const [at, node] of stacks.entries()) yield `${at > 0 ? "," : ""}[${names.tree.path(node)}]`;
    yield "]}";
  }
  yield "]}\n";
}

/** A JSON object that more fields can follow. */
function opened(fields: object): string {
  return `${printableJson(fields).slice(0, -1)},`;
}

function timelinesOf(profile: Profile, names: NameTree, { weight }: ExportSettings): Timeline[] {
  const { traces, threads, events } = profile;
  const timelines = new Map<number, Timeline>();
  const leaves = new Column(Int32Array);
  const timed = needsWaits(weight) ? eventsFor(profile, weight) : undefined;
  visitInTimeOrder(profile, weight, (trace, amount) => {
    if (timed && !timed.includes(traces.event[trace])) return;
    if (leaves.get(trace) === ROOT) leaves.set(trace, names.leafOf(trace));
    const eventId = timed?.[0] ?? traces.event[trace];
    const timeline = remember(timelines, traces.thread[trace] * events.length + eventId, () => {
      const [thread, event] = [threads[traces.thread[trace]], events[eventId]];
      const what = weight === "wall" ? "wall time" : `${event.name} ${weight}`;
      return {
        name: printable(`${threadName(thread)} (${thread.tid}): ${what}`),
        event,
        stacks: [],
        weights: [],
        total: 0,
      };
    });
    const { stacks, weights } = timeline;
    timeline.total += amount;
    if (stacks.at(-1) === leaves.get(trace)) weights[weights.length - 1] += amount;
    else {
      stacks.push(leaves.get(trace));
      weights.push(amount);
    }
  });
  return [...timelines.values()];
}

/** It belongs to no thread, so it is a profile of its own. */
function unsampledTimelines(profile: Profile, names: NameTree, settings: ExportSettings): Timeline[] {
  return [...byMeasurement(profile, eventsFor(profile, settings.weight))].flatMap(([name, events]) => {
    const parts = unsampledStacks(profile, events, settings);
    if (parts.length === 0) return [];
    return {
      name: printable(`unsampled: ${name} ${settings.weight}`),
      event: profile.events[events[0]],
      stacks: parts.map((part) => names.leafOfUnsampled(part)),
      weights: parts.map(({ total }) => total),
      total: unsampledTotal(parts),
    };
  });
}

/** Samples, and among them the waits if the weight counts those. */
function visitInTimeOrder(profile: Profile, weight: Weight, take: (trace: number, amount: number) => void): void {
  const { samples, waits } = profile;
  const { trace, timeLow, timeHigh } = samples;
  if (!needsWaits(weight) || waits.length === 0) {
    for (const [sample, amount] of amountsOf(samples, weight).entries()) take(trace[sample], amount);
    return;
  }
  const { start, blocked, runnable } = waits;
  let wait = 0;
  const takeWaitsBefore = (time: number): void => {
    for (; wait < start.length && start[wait] < time; wait++)
      take(
        waits.trace[wait],
        (weight === "runnable" ? 0 : blocked[wait]) + (weight === "blocked" ? 0 : runnable[wait]),
      );
  };
  for (const [sample, ns] of weight === "wall" ? samples.running.entries() : []) {
    takeWaitsBefore(timeHigh[sample] * 2 ** 32 + timeLow[sample]);
    if (ns > 0) take(trace[sample], ns);
  }
  takeWaitsBefore(Number.POSITIVE_INFINITY);
}
