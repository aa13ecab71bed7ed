import type { SampleRow } from "../import/capture/sample-log.ts";
import type { TraceId } from "../import/capture/traces.ts";
import { InputError } from "../util/errors.ts";
import { counted } from "../util/text.ts";
import type { Cause } from "./causes/index.ts";
import type { Results } from "./results.ts";

export interface PickedSample {
  /** From 1, in time order: its line in `stacks --format jsonl`. */
  number: number;
  row: SampleRow;
}

export function sampleNumbered(results: Results, wanted: number): PickedSample {
  return firstSample(results, ({ number }) => number === wanted, `there is no sample ${wanted}`);
}

/** A sample of the commonest stack with a cause. With none given: the commonest broken stack, or else any. */
export function typicalSample(results: Results, cause: Cause | undefined): PickedSample {
  const { samples } = results.capture.traces;
  const { repaired } = results;
  // Only repair gives a stack this cause, and the same trace may be joined in one place and not in another.
  if (cause === "joined") {
    const isJoined = ({ row }: PickedSample): boolean =>
      repaired.outcomeOf(repaired.traceOf(row)).causes.includes(cause);
    return firstSample(results, isJoined, "no sample is joined");
  }
  const present = new Set<Cause>();
  let best: { trace: TraceId; score: number } | undefined;
  for (let trace = 0; trace < results.recordedTraces; trace++) {
    const { causes, verdict } = results.recorded.outcomeOf(trace);
    for (const found of causes) present.add(found);
    if (cause && !causes.includes(cause)) continue;
    const score = samples[trace] + (!cause && verdict === "broken" ? results.capture.samples : 0);
    if (!best || score > best.score) best = { trace, score };
  }
  if (cause && !best) {
    throw new InputError(
      `no sample has the cause ${cause}${present.size ? `; those present are ${[...present].join(", ")}` : ""}`,
    );
  }
  return firstSample(results, ({ row }) => row.trace === best?.trace, "there is nothing to explain");
}

function firstSample({ capture }: Results, matches: (sample: PickedSample) => boolean, problem: string): PickedSample {
  let number = 0;
  for (const row of capture.log.rows()) {
    const sample = { number: ++number, row };
    if (matches(sample)) return sample;
  }
  throw new InputError(`${problem}: the input has ${counted(number, "sample")}, numbered from 1`);
}
