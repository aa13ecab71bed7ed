import { basename } from "node:path";
import type { Profile, ProfileEvent } from "../../profile/profile.ts";
import { timeAxisOf } from "../../profile/time.ts";
import { unsampledTotal } from "../../query/accounting.ts";
import { type NodeId, ROOT } from "../../query/call-tree.ts";
import { threadName } from "../../query/shown-frames.ts";
import { byMeasurement, eventsFor, needsWaits, unitOf } from "../../query/weights.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { printable, printableJson } from "../../util/text.ts";
import { chunksOfText } from "./chunks.ts";
import { NameTree } from "./name-tree.ts";
import type { ExportSettings } from "./settings.ts";
import { visitInTimeOrder } from "./time-order.ts";
import { unsampledStacks } from "./unsampled.ts";

/** One thread's samples of one event, in time order. Neighbours with the same stack are merged. */
interface Timeline {
  name: string;
  event: ProfileEvent;
  stacks: NodeId[];
  weights: number[];
  total: number;
  /** The time between samples, which has empty stacks. speedscope draws it as a gap, and leaves it out of shares. */
  gaps: number;
}

const LEAST_GAP_NS = 1e6;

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
  for (const [index, { name, event, stacks, weights, total, gaps }] of timelines.entries()) {
    const unit = unitOf(event, settings.weight) === "nanoseconds" ? "nanoseconds" : "none";
    if (index > 0) yield ",";
    yield `${opened({ type: "sampled", name, unit, startValue: 0, endValue: total + gaps, weights })}"samples":[`;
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
  const start = timeAxisOf(profile)?.from ?? 0;
  const leaves = new Column(Int32Array);
  const timed = needsWaits(weight) ? eventsFor(profile, weight) : undefined;
  visitInTimeOrder(profile, weight, (trace, amount, time, isWait) => {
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
        gaps: 0,
      };
    });
    const { stacks, weights } = timeline;
    const gap = Math.round(time - (isWait ? 0 : amount) - start - timeline.total - timeline.gaps);
    // Samples come a little early or late, and so does the running time between waits.
    if (unitOf(timeline.event, weight) === "nanoseconds" && amount > 1 && gap > Math.min(amount, LEAST_GAP_NS)) {
      stacks.push(ROOT);
      weights.push(gap);
      timeline.gaps += gap;
    }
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
      gaps: 0,
    };
  });
}
