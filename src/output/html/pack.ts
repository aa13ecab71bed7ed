import type { Results } from "../../analysis/results.ts";
import { summarizeModules } from "../../diagnose/modules.ts";
import type { Report } from "../../diagnose/report.ts";
import { DEFAULT_MAX_STACK } from "../../profile/depth-limits.ts";
import { printable } from "../../util/text.ts";
import type { PageData, PageEvent } from "./data.ts";
import { FrameViews } from "./frame-views.ts";
import { PackedStacks } from "./packed-stacks.ts";
import { rowsOf } from "./rows.ts";
import { threadsOf } from "./threads.ts";

/** Every sample's stack in both views, with the evidence for each frame. */
export function packPage(results: Results, report: Report): PageData {
  const modules = summarizeModules(results).map(({ searches, samples, broken, ...summary }) => summary);
  const frameViews = new FrameViews(results, new Map(modules.map(({ path }, index) => [path, index])));
  const stacks = new PackedStacks(results, frameViews);
  const threads = threadsOf(results.profile);
  const { rows, periods } = rowsOf(results, stacks, threads);
  const { tree } = stacks;
  return {
    report,
    modules,
    events: report.events.map((_, event) => eventOf(results, event, periods[event])),
    firstEvent: report.events.reduce((most, { samples }, at, all) => (samples > all[most].samples ? at : most), 0),
    firstWeight: "period",
    threads: threads.threads,
    outcomes: stacks.outcomes,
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

function eventOf({ profile, limits }: Results, event: number, period: number | undefined): PageEvent {
  const { name, userStacks, dumpSize, periodUnit } = profile.info.events[event];
  // Text that leaves periods out gives each sample one.
  const units = { period: period === 1 ? "samples" : periodUnit, samples: "samples" } as const;
  const described = { name: printable(name), units, isUneven: Number.isNaN(period), dumpSize };
  const seen = limits.of(event);
  if (seen?.certain || seen?.piledUp) return { ...described, limit: { depth: seen.depth, assumed: false } };
  const couldBeDefault = userStacks === "fp" && (seen?.depth ?? 0) < DEFAULT_MAX_STACK;
  return couldBeDefault ? { ...described, limit: { depth: DEFAULT_MAX_STACK, assumed: true } } : described;
}
