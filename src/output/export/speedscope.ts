import { basename } from "node:path";
import { type NodeId, ROOT } from "../../judge/call-tree.ts";
import type { Results } from "../../judge/results.ts";
import { threadName } from "../../judge/sample-groups.ts";
import { eventsFor, isWait, unitOf, weigher } from "../../judge/weights.ts";
import type { EventInfo } from "../../profile/recording-info.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { printable, printableJson } from "../../util/text.ts";
import { chunksOfText } from "./chunks.ts";
import { NameTree } from "./name-tree.ts";
import type { ExportSettings } from "./settings.ts";

/** One thread's samples of one event, in time order. Neighbours with the same stack are merged. */
interface Timeline {
  name: string;
  event: EventInfo;
  stacks: NodeId[];
  weights: number[];
  total: number;
}

export function speedscope(results: Results, settings: ExportSettings): Iterable<Uint8Array> {
  return chunksOfText(document(results, settings));
}

function* document(results: Results, settings: ExportSettings): Generator<string> {
  const names = new NameTree(results, settings);
  const timelines = timelinesOf(results, names, settings);
  const heaviest = timelines.reduce((best, { total }, index) => (total > timelines[best].total ? index : best), 0);
  yield opened({
    $schema: "https://www.speedscope.app/file-format-schema.json",
    exporter: "stackproof",
    name: basename(results.file),
    activeProfileIndex: heaviest,
  });
  yield '"shared":{"frames":[';
  for (const [index, name] of names.labels.names.entries()) yield `${index > 0 ? "," : ""}${JSON.stringify({ name })}`;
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

function timelinesOf(results: Results, names: NameTree, settings: ExportSettings): Timeline[] {
  const { log, tasks, traces, info } = results.capture;
  const timelines = new Map<number, Timeline>();
  const leaves = new Column(Int32Array);
  const weightOf = weigher(results.capture, settings.weight);
  const timed = isWait(settings.weight) ? eventsFor(results.capture, settings.weight) : undefined;
  for (const row of log.rows()) {
    if (timed && !timed.includes(traces.event(row.trace))) continue;
    const trace = results.view(settings.repair).traceOf(row);
    if (leaves.get(trace) === ROOT) leaves.set(trace, names.leafOf(trace, ROOT));
    const timeline = remember(timelines, row.task * info.events.length + traces.event(trace), () => {
      const [task, event] = [tasks[row.task], info.events[traces.event(trace)]];
      const name = printable(`${threadName(task)} (${task.tid}): ${event.name} ${settings.weight}`);
      return { name, event, stacks: [], weights: [], total: 0 };
    });
    const { stacks, weights } = timeline;
    const weight = weightOf(row);
    timeline.total += weight;
    if (stacks.at(-1) === leaves.get(trace)) weights[weights.length - 1] += weight;
    else {
      stacks.push(leaves.get(trace));
      weights.push(weight);
    }
  }
  return [...timelines.values()];
}
