import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { readOptions } from "./timing/options.ts";
import { bareEnvironment, grouped, markdownTable, run, STACKPROOF } from "./tools.ts";
import { buildWorkload } from "./workloads.ts";

const SUMMARY = "Measures the memory, file size and CPU time of `record` on a run, and on one ten times as long.";
const HERTZ = 9371;
const HEADING = ["Recording", "Samples", "Lost", "Peak MB", "File MB", "CPU seconds of `record`"];

const { folder, seconds } = readOptions("recorder", SUMMARY, ["seconds"]);
const options = { cwd: folder, env: bareEnvironment(folder) };
const program = buildWorkload("calc-no-fp", folder);

function measure(length: number) {
  const loop = `end=$((SECONDS + ${length})); while ((SECONDS < end)); do "$0"; done >/dev/null`;
  const command = ["bash", "-c", loop, program];
  run(["time", "-f", "%M %U %S", "-o", "used", ...STACKPROOF, "record", "-F", `${HERTZ}`, "--", ...command], options);
  const [peakKib, user, system] = readFileSync(join(folder, "used"), "utf8").split(" ").map(Number);
  const { samples, lostSamples, measured } = JSON.parse(run([...STACKPROOF, "check", "--json"], options));
  const bytes = statSync(join(folder, "perf.data")).size;
  return { samples, lostSamples, peak: 1024 * peakKib, bytes, cpu: user + system - measured / 1e9 };
}

const [short, long] = [seconds, 10 * seconds].map(measure);
const rows = [short, long].map(({ samples, lostSamples, peak, bytes, cpu }, index) => [
  `${index ? 10 * seconds : seconds} s`,
  ...[samples, lostSamples, peak / 1e6].map(grouped),
  ...[bytes / 1e6, cpu].map((value) => value.toFixed(2)),
]);
const each = (key: "peak" | "bytes" | "cpu"): number => (long[key] - short[key]) / (long.samples - short.samples);
console.log(markdownTable([HEADING, ...rows]));
console.log(
  `\nEach further sample takes ${grouped(each("peak"))} bytes of memory and ${grouped(each("bytes"))} of the file.`,
);
console.log(`One core drains, unwinds, judges and writes ${grouped(1 / each("cpu"))} further samples a second.`);
