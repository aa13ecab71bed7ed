/** Made-up runs as `perf script` text, sampled each millisecond. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadProfile } from "../../src/judge/load.ts";
import { scratchFolder } from "../support/scratch.ts";

export const MS = 1e6;

/** `ms` is since the start. A frame is `name` or `name@module`, and frames come leaf first. */
export function sampleText({ ms, stack, tid = 7, pid = 7, comm = "app" }) {
  const frames = (Array.isArray(stack) ? stack : stack.split(" ")).map((frame) => {
    const [name, module = "app"] = frame.split("@");
    return `\t1000 ${name} (/nowhere/${module})\n`;
  });
  return `${comm} ${pid}/${tid} ${(100 + ms / 1000).toFixed(6)}: ${MS} cpu-clock:\n${frames.join("")}\n`;
}

/** Call it at the top level. */
export function scripts() {
  const folder = scratchFolder();
  let files = 0;
  const save = (samples) => {
    const path = join(folder, `run-${++files}.txt`);
    const inOrder = samples.toSorted((a, b) => a.ms - b.ms);
    writeFileSync(path, inOrder.map(sampleText).join(""));
    return path;
  };
  const load = (samples, options = {}) =>
    loadProfile(save(samples), options, { names: "lines", samples: "each", timeAxis: true });
  return { folder, save, load };
}

/** A sample for each millisecond, from the first up to the last. `stackAt` may give nothing. */
export function during(first, last, stackAt, thread = {}) {
  return Array.from({ length: last - first }, (_, at) => ({
    ms: first + at,
    stack: typeof stackAt === "function" ? stackAt(first + at) : stackAt,
    ...thread,
  })).filter(({ stack }) => stack);
}

export function seeded(seed) {
  let state = seed * 2654435761;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}
