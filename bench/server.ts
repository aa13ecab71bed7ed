import { existsSync, statSync } from "node:fs";
import { stackproofCommand } from "./timing/jobs.ts";
import { measure } from "./timing/measure.ts";
import { readOptions } from "./timing/options.ts";
import { framePointerRecording, repeatedRecording } from "./timing/recordings.ts";
import { bareEnvironment, grouped, markdownTable, run, STACKPROOF } from "./tools.ts";

const SUMMARY = "Times questions on a stored profile of a busy server's size, which is one recording many times over.";
const JOBS = ["top", "top --time 40%-50%", "top --time 1%-99%", "annotate main", "timeline"];

const { folder, samples, stored, runs, prepareOnly } = readOptions("server", SUMMARY, ["samples", "stored", "runs"]);
const original = framePointerRecording(folder, samples);
const recording = repeatedRecording(original, Math.ceil(stored / original.samples));
const path = `${recording.path}.fixed`;
if (!existsSync(path) || statSync(path).mtimeMs < statSync(recording.path).mtimeMs) {
  console.error(`Writing ${path}`);
  run([...STACKPROOF, "fix", recording.path, "-o", path], { env: bareEnvironment(folder) });
}
if (!prepareOnly) {
  const commands = JOBS.map((job) => stackproofCommand(job, { ...recording, path }));
  const rows = measure(commands, runs).map(({ seconds, peakMegabytes }, at) => [
    `\`${JOBS[at]}\``,
    seconds.toFixed(2),
    grouped(peakMegabytes),
  ]);
  console.log(`${grouped(recording.samples)} samples of ${grouped(recording.processes)} processes\n`);
  console.log(markdownTable([["Command", "Seconds", "Peak MB"], ...rows]));
}
