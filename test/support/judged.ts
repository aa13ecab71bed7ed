import { expect } from "vitest";
import { analyze } from "../../src/judge/analyze.ts";
import { conclusionAt } from "../../src/judge/diagnose/evidence.ts";
import { writeProfile } from "../../src/judge/write/profile.ts";
import { judgedFramesOf } from "../../src/profile/frames.ts";
import { Position, VIEWS } from "../../src/profile/profile.ts";

/** Holds every sample of a recording's profile, in both views, to the judgement of its whole trace. */
export async function expectStacksAsJudged(file, options = {}) {
  const analysis = await analyze(file, { ...options, keepSamples: true });
  const { capture, judge } = analysis;
  const profile = writeProfile(analysis, { names: "functions", samples: "each", evidence: true });
  const { samples, traces, judgedFrames, frames, outcomes, blames, texts } = profile;
  const written = (judged) =>
    [
      frames.offsetLow[judgedFrames.frame[judged]],
      ...["origin", "evidence", "link"].map((column) => judgedFrames[column][judged]),
      !(judgedFrames.position[judged] & Position.Disbelieved),
      blames[judgedFrames.blames[judged]].map(({ cause }) => cause),
      judgedFrames.position[judged] & Position.Kernel ? "" : texts[judgedFrames.conclusion[judged]],
    ].join(" ");
  const judged = (stack, at) =>
    [
      capture.frames.halves(stack.frames[at], 0)[0],
      ...["origins", "evidence", "links"].map((column) => stack[column][at]),
      at < stack.soundLength,
      stack.problems.filter((problem) => problem.at === at).map(({ cause }) => cause),
      at < stack.firstUser ? "" : conclusionAt(analysis, stack, at),
    ].join(" ");
  const seen = new Set();
  let sample = 0;
  for (const row of capture.log.rows()) {
    const trace = samples.trace[sample++];
    if (seen.has(trace)) continue;
    seen.add(trace);
    for (const view of VIEWS) {
      const stack = judge[view](view === "repaired" ? judge.joiner().traceOf(row) : row.trace);
      const { verdict, causes } = outcomes[traces[`${view}Outcome`][trace]];
      expect([verdict, causes, ...judgedFramesOf(profile, traces[`${view}Stack`][trace]).map(written)].join("\n")).toBe(
        [stack.verdict, stack.causes, ...Array.from({ length: stack.length }, (_, at) => judged(stack, at))].join("\n"),
      );
    }
  }
  expect(sample).toBe(samples.length);
  analysis.close();
}
