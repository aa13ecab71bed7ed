import { DEFAULT_MAX_STACK } from "../../import/capture/depth-limits.ts";
import { StackTable } from "../../import/capture/stacks.ts";
import type { Profile, ProfileEvent, RecordingFacts, View } from "../../profile/profile.ts";
import { NONE, type Thread } from "../../profile/profile.ts";
import { measurementOf } from "../../profile/recording-info.ts";
import { threadFiltersOf } from "../../profile/sample-filter.ts";
import { emptyTable, tableOfRows } from "../../profile/tables.ts";
import { remember } from "../../util/memo.ts";
import { CAUSES } from "../causes/index.ts";
import { diagnose } from "../diagnose/diagnose.ts";
import type { TraceGroup } from "../groups.ts";
import { isUserOnly, parseEvents } from "../plan/events.ts";
import type { Results } from "../results.ts";
import type { Detail } from "./detail.ts";
import { writeFrames } from "./frames.ts";
import { JudgedFrames } from "./judged-frames.ts";
import { ProfileNames } from "./names.ts";
import { OutcomeWriter } from "./outcomes.ts";
import { SampleWriter } from "./samples.ts";
import { sourceChecksumsOf } from "./source-checksums.ts";
import { StackWriter } from "./stacks.ts";
import { findTailCalls } from "./tail-calls.ts";

/** Unless no samples are asked for, the capture must have kept them. The result needs no open file. */
export function writeProfile(results: Results, detail: Detail): Profile {
  const diagnosis = detail.diagnosis ? diagnose(results, detail.evidence ?? false) : undefined;
  const names = new ProfileNames();
  const judged = new JudgedFrames(results, names, detail);
  const trie = new StackTable();
  const outcomes = new OutcomeWriter(results);
  const samples = new SampleWriter(results, detail);
  const { traces } = samples;
  /** Repair left one of their traces as it was, and so it leaves all. */
  const unrepaired = new Set<TraceGroup>();
  const writeView = (view: View, shown: View): void => {
    const stacks = new StackWriter(results, shown, trie, judged);
    const [stackOf, outcomeOf] = [traces[`${view}Stack`], traces[`${view}Outcome`]];
    for (let row = 0; row < samples.sampledTraces; row++) {
      const trace = samples.capturedTrace(row, shown);
      const group = results.groups().of(trace);
      const isFaultless =
        view === "recorded" && trace === samples.capturedTrace(row, "repaired") && group.recorded.faults.length === 0;
      stackOf[row] = isFaultless && unrepaired.has(group) ? traces.repairedStack[row] : stacks.stackOf(trace);
      if (isFaultless && stackOf[row] === traces.repairedStack[row]) unrepaired.add(group);
      outcomeOf[row] = outcomes.idOf(trace, shown);
    }
    if (samples.sampledTraces === traces.length) return;
    stackOf.fill(NONE, samples.sampledTraces);
    outcomeOf.fill(outcomes.ofNoStack(), samples.sampledTraces);
  };
  writeView("repaired", detail.onlyView ?? "repaired");
  if (detail.onlyView) {
    traces.recordedStack.set(traces.repairedStack);
    traces.recordedOutcome.set(traces.repairedOutcome);
  } else writeView("recorded", "recorded");

  const stacks = emptyTable("stacks", trie.size);
  const { parent, judgedFrame } = stacks;
  for (let stack = 0; stack < trie.size; stack++) {
    parent[stack] = trie.parent(stack);
    judgedFrame[stack] = trie.frame(stack);
  }
  const tailCalls = detail.tailCalls ? findTailCalls(results, stacks, judged) : [];
  const mayLackCallers = outcomes.list.some(({ mayLack }) => mayLack.user || mayLack.kernel);
  const { frames, modules } = writeFrames(results, judged.capturedFrames, names, detail, mayLackCallers);
  return {
    file: results.file,
    recording: recordingFactsOf(results),
    events: eventsOf(results, samples),
    ...threadsOf(results, samples.waits.hasWaits),
    processes: results.capture.info.processes,
    modules,
    outcomes: outcomes.list,
    ...samples.sampleTables(),
    ...samples.waits.tables(
      traces,
      () => outcomes.ofNoStack(),
      (text) => names.textId(text),
    ),
    traces,
    stacks,
    judgedFrames: tableOfRows("judgedFrames", judged.rows),
    frames,
    ...names.tables(),
    tailCalls: tableOfRows("tailCalls", tailCalls),
    causeTitles: Object.fromEntries(outcomes.list.flatMap(({ causes }) => causes.map((id) => [id, CAUSES[id].title]))),
    blames: judged.blames,
    diagnosis,
    sourceChecksums: detail.sourceChecksums ? sourceChecksumsOf(results, judged.capturedFrames) : undefined,
  };
}

function recordingFactsOf({ capture: { info, filteredOut, filter } }: Results): RecordingFacts {
  const { events, skippedRecords, processes, ...facts } = info;
  const skipped = [...skippedRecords.values()].reduce((sum, count) => sum + count, 0);
  return { ...facts, skippedRecords: skipped, filteredOut, threadFilters: threadFiltersOf(filter) };
}

function eventsOf(results: Results, { commonPeriods, periods, waits }: SampleWriter): ProfileEvent[] {
  const { info } = results.capture;
  return info.events.map((event, index) => {
    const parsed = parseEvents(measurementOf(event.name));
    return {
      ...event,
      quantity: [parsed[0]?.name, ...(parsed[0]?.terms ?? []).filter((term) => !term.includes("="))].join(),
      omitsKernel: parsed.some(isUserOnly),
      commonPeriod: Number.isNaN(commonPeriods[index]) ? undefined : commonPeriods[index],
      impossiblePeriods: periods.impossible[index],
      depthLimit: depthLimitOf(results, index),
      switches: waits.countsOf(index),
    };
  });
}

function depthLimitOf({ capture, judge }: Results, event: number): ProfileEvent["depthLimit"] {
  const seen = judge.verifier.limits.of(event);
  if (seen?.certain || seen?.piledUp) return { depth: seen.depth, assumed: false };
  const couldBeDefault = capture.info.events[event].userStacks === "fp" && (seen?.depth ?? 0) < DEFAULT_MAX_STACK;
  return couldBeDefault ? { depth: DEFAULT_MAX_STACK, assumed: true } : undefined;
}

function threadsOf({ capture: { tasks, waits } }: Results, hasWaits: boolean): Pick<Profile, "threads" | "loadBiases"> {
  const spaces = new Map<(typeof tasks)[number]["biases"], number>();
  const lifeOf = (task: number): Pick<Thread, "life"> | undefined => {
    const life = waits.lives.get(task);
    return life && { life: { start: waits.origin + life.start, end: waits.origin + life.end } };
  };
  const threads = tasks.map(({ id, pid, tid, comm, biases }) => ({
    pid,
    tid,
    comm,
    addressSpace: remember(spaces, biases, () => spaces.size),
    ...(hasWaits && lifeOf(id)),
  }));
  const loadBiases = [...spaces.keys()].map((biases) =>
    Object.fromEntries([...biases].map(([{ id }, bias]) => [id, bias])),
  );
  return { threads, loadBiases };
}
