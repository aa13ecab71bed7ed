import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseText } from "../../src/import/text/parse-text.ts";
import { ELIDED } from "../../src/import/text/printed.ts";
import { stacks } from "../../src/index.ts";
import { hexOfHalves } from "../../src/util/address.ts";

/** Parses text, handed over in chunks of the given size, and gives all that the sink was told. */
export async function parse(text, chunkSize = 1 << 16) {
  const bytes = Buffer.from(text);
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += chunkSize) yield bytes.subarray(at, at + chunkSize);
  }
  const info = { format: "", events: [], buildIds: [], lostSamples: 0, skippedRecords: new Map() };
  const [samples, mappings, tasks] = [[], [], []];
  const summary = await parseText(chunks(), info, {
    sample: (sample) => samples.push(sample),
    mapping: (mapping) => mappings.push(mapping),
    comm: (...fields) => tasks.push(["comm", ...fields]),
    fork: (...fields) => tasks.push(["fork", ...fields]),
  });
  return { info, samples, mappings, tasks, ...summary };
}

export const addressOf = (frame) => (frame.hasAddress ? hexOfHalves(frame.low, frame.high) : undefined);

export const nameOf = (frame) => (frame === ELIDED ? "..." : (frame.symbol ?? addressOf(frame)));

export const stackOf = (sample) => sample.frames.map(nameOf).join(" < ");

/** Samples by stack. */
export function tally(samples, key = stackOf) {
  const counts = {};
  for (const sample of samples) counts[key(sample)] = (counts[key(sample)] ?? 0) + sample.count;
  return counts;
}

/** Every sample of a file, judged. */
export async function samplesOf(file, repair = false) {
  const samples = [];
  for await (const sample of stacks(file, { repair })) samples.push(sample);
  return samples;
}

export const fixturePath = (name) => fileURLToPath(new URL(`../fixtures/tracers/${name}`, import.meta.url));
export const fixture = (name) => readFileSync(fixturePath(`${name}.txt`), "utf8");
