import { basename } from "node:path";
import type { Profile, ProfileEvent } from "../../profile/profile.ts";
import { unsampledTotal } from "../../query/accounting.ts";
import { type NodeId, ROOT } from "../../query/call-tree.ts";
import { threadName } from "../../query/shown-frames.ts";
import { amountsOf, byMeasurement, eventsFor, isWait, unitOf } from "../../query/weights.ts";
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

function timelinesOf(profile: Profile, names: NameTree, settings: ExportSettings): Timeline[] {
  const { samples, traces, threads, events } = profile;
  const timelines = new Map<number, Timeline>();
  const leaves = new Column(Int32Array);
  const weightOf = amountsOf(samples, settings.weight);
  const timed = isWait(settings.weight) ? eventsFor(profile, settings.weight) : undefined;
  for (let sample = 0; sample < samples.length; sample++) {
    const trace = samples.trace[sample];
    if (timed && !timed.includes(traces.event[trace])) continue;
    if (leaves.get(trace) === ROOT) leaves.set(trace, names.leafOf(trace));
    const timeline = remember(timelines, traces.thread[trace] * events.length + traces.event[trace], () => {
      const [thread, event] = [threads[traces.thread[trace]], events[traces.event[trace]]];
      const name = printable(`${threadName(thread)} (${thread.tid}): ${event.name} ${settings.weight}`);
      return { name, event, stacks: [], weights: [], total: 0 };
    });
    const { stacks, weights } = timeline;
    const weight = weightOf[sample];
    timeline.total += weight;
    if (stacks.at(-1) === leaves.get(trace)) weights[weights.length - 1] += weight;
    else {
      stacks.push(leaves.get(trace));
      weights.push(weight);
    }
  }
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
