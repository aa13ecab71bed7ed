/**
 * Pages get shared, so one holds only what it shows: no command line, no tracepoint's data, and no name that filters left
 * out. Each part is named here, so that one that profiles gain later stays out until it is added.
 */

import type { Profile } from "../../profile/profile.ts";
import { NONE } from "../../profile/profile.ts";
import type { TaskTime } from "../../profile/recording-info.ts";
import { passesFilter } from "../../profile/sample-filter.ts";
import type { ColumnForm, PartName, TableName } from "../../profile/schema.ts";
import { TABLES } from "../../profile/schema.ts";
import type { Columns } from "../../profile/tables.ts";
import { emptyTable, withParts } from "../../profile/tables.ts";
import { remember } from "../../util/memo.ts";

/** Each refers only to itself and to those after it. */
const REFERRING = ["waits", "wakers", "traces", "stacks", "judgedFrames", "frames", "locations", "functions"] as const;

export function sharedPart(profile: Profile): Profile {
  const used = usedRows(profile);
  const isUsed = (part: PartName, row: number): boolean => row === 0 || used.get(part)?.[row] === 1;
  const { file, events, outcomes, causeTitles, blames, samples, frames, functions } = profile;
  const { format, arch, printed, fixed, hasSwitchRecords, cpuCount, run, coverage, threadFilters, isExcerpt } =
    profile.recording;
  const { lostSamples, skippedRecords, filteredOut } = profile.recording;
  const hasThread = (thread: number): boolean => used.get("threads")?.[thread] === 1;
  const passes = (task: TaskTime): boolean => (threadFilters ?? []).every((filter) => passesFilter(filter, "", task));
  const empty = Object.fromEntries(Object.keys(TABLES).map((name) => [name, emptyTable(name as TableName, 0)])) as Pick<
    Profile,
    TableName
  >;
  // A false frame's offset is a word of the stack.
  const onlyUsed = (offsets: Int32Array) => (): Int32Array =>
    offsets.map((half, frame) => (isUsed("frames", frame) ? half : 0));
  return {
    ...{ ...empty, file, events, outcomes, causeTitles, blames, functions, loadBiases: [{}], diagnosis: undefined },
    ...Object.fromEntries(REFERRING.map((name) => [name, profile[name]])),
    recording: {
      ...{
        format,
        arch,
        printed,
        fixed,
        hasSwitchRecords,
        cpuCount,
        run,
        threadFilters,
        isExcerpt,
        lostSamples,
        skippedRecords,
        filteredOut,
      },
      buildIds: [],
      coverage: coverage && {
        ...coverage,
        times: coverage.times.map((task) => (passes(task) ? task : { ...task, comm: "" })),
      },
    },
    threads: profile.threads.map(({ pid, tid, comm, life }, thread) => ({
      pid,
      tid,
      addressSpace: 0,
      ...(hasThread(thread) ? { comm, life } : { comm: "" }),
    })),
    modules: profile.modules.map(({ kind, path, buildId, summary }, module) =>
      isUsed("modules", module)
        ? { kind, path, buildId, summary: summary && { ...summary, searches: [] } }
        : { kind, path: "" },
    ),
    texts: profile.texts.map((text, id) => (isUsed("texts", id) ? text : "")),
    samples: withParts(samples, {
      payloadStart: () => new Uint32Array(samples.length),
      payloadSize: () => new Uint16Array(samples.length),
    }),
    frames: withParts(frames, { offsetLow: onlyUsed(frames.offsetLow), offsetHigh: onlyUsed(frames.offsetHigh) }),
  };
}

/** By part and row: 1 if a trace or a wait leads there. */
function usedRows(profile: Profile): Map<PartName, Uint8Array> {
  const used = new Map<PartName, Uint8Array>();
  const marksOf = (part: PartName): Uint8Array =>
    remember(used, part, () => new Uint8Array((profile[part] as { length: number }).length));
  for (const name of ["waits", "traces"] as const) marksOf(name).fill(1);
  for (const name of ["locations", "functions"] as const) marksOf(name)[0] = 1;
  for (const name of REFERRING) {
    const own = marksOf(name);
    const forms = Object.entries<ColumnForm>(TABLES[name]).sort(
      ([, a], [, b]) => Number(b.below === "row") - Number(a.below === "row"),
    );
    for (const [column, { below }] of forms) {
      if (typeof below !== "string") continue;
      const [ids, marks] = [(profile[name] as unknown as Columns)[column], below === "row" ? own : marksOf(below)];
      // A row's parent comes before it.
      for (let row = own.length - 1; row >= 0; row--) if (own[row] && ids[row] !== NONE) marks[ids[row]] = 1;
    }
  }
  return used;
}
