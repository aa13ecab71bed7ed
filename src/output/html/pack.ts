import type { Profile } from "../../profile/profile.ts";
import { modulesOf } from "../../query/check.ts";
import type { Report } from "../../query/check-report.ts";
import { eventsFor, type Weight } from "../../query/weights.ts";
import type { PageData } from "./data.ts";
import { eventsOf } from "./events.ts";
import { FrameViews } from "./frame-views.ts";
import { rowsOf } from "./rows.ts";
import { threadsOf } from "./threads.ts";

export interface PageOptions {
  weight?: Weight;
  hideRuntime?: boolean;
}

/** Every sample's stack in both views, with the evidence for each frame. */
export function packPage(
  profile: Profile,
  report: Report,
  { weight: firstWeight, hideRuntime }: PageOptions,
): PageData {
  const [firstEvent = 0] = eventsFor(profile, firstWeight ?? "period").sort(
    (a, b) => report.events[b].samples - report.events[a].samples,
  );
  const events = eventsOf(profile);
  const weights = new Set(events.flatMap((event) => event.weights.map(({ weight }) => weight)));
  const modules = modulesOf(profile).map(({ searches, samples, broken, ...summary }) => summary);
  const frameViews = new FrameViews(profile, new Map(modules.map(({ path }, index) => [path, index])), hideRuntime);
  const threads = threadsOf(profile);
  const rows = rowsOf(profile, frameViews, threads, [...weights]);
  return {
    report,
    modules,
    events,
    firstEvent,
    firstWeight,
    threads: threads.threads,
    functions: frameViews.functions.list,
    texts: frameViews.texts.list,
    frameViews: frameViews.list,
    ...rows,
  };
}
