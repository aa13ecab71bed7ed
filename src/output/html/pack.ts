import type { Results } from "../../judge/results.ts";
import { eventsFor, type Weight } from "../../judge/weights.ts";
import { summarizeModules } from "../../query/check/modules.ts";
import type { Report } from "../../query/check/report.ts";
import type { PageData } from "./data.ts";
import { eventsOf } from "./events.ts";
import { FrameViews } from "./frame-views.ts";
import { PackedStacks } from "./packed-stacks.ts";
import { rowsOf } from "./rows.ts";
import { threadsOf } from "./threads.ts";

/** Every sample's stack in both views, with the evidence for each frame. */
export function packPage(results: Results, report: Report, firstWeight?: Weight): PageData {
  const [firstEvent = 0] = eventsFor(results.capture, firstWeight ?? "period").sort(
    (a, b) => report.events[b].samples - report.events[a].samples,
  );
  const events = eventsOf(results);
  const weights = new Set(events.flatMap((event) => event.weights.map(({ weight }) => weight)));
  const modules = summarizeModules(results).map(({ searches, samples, broken, ...summary }) => summary);
  const frameViews = new FrameViews(results, new Map(modules.map(({ path }, index) => [path, index])));
  const stacks = new PackedStacks(results, frameViews);
  const threads = threadsOf(results.capture);
  const rows = rowsOf(results, stacks, threads, [...weights]);
  const { tree, outcomes } = stacks;
  frameViews.noteHiding(outcomes.some(({ repaired }) => repaired.causes.includes("signal-gap")));
  return {
    report,
    modules,
    events,
    firstEvent,
    firstWeight,
    threads: threads.threads,
    outcomes,
    functions: frameViews.functions.list,
    texts: frameViews.texts.list,
    frameViews: frameViews.list,
    nodes: {
      backToParent: Array.from({ length: tree.size }, (_, node) => node - tree.parent(node)),
      frameViews: Array.from({ length: tree.size }, (_, node) => tree.label(node)),
    },
    rows,
  };
}
