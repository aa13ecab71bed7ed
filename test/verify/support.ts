/** Builds and records the core-* programs, and draws their stacks as text. */
import { basename, join } from "node:path";
import { expect } from "vitest";
import { LARGE_BUFFER, perf, program, run, stackproof } from "../support/tools.ts";

export const FP = ["-g"];
export const DWARF = ["--call-graph", "dwarf"];
export const USER_CLOCK = ["-e", "cpu-clock:u"];

/** `command` is a compiler and its flags; they come last, so they override the defaults. */
export function build(folder, name, sources, command = "gcc") {
  const [compiler, ...flags] = command.split(" ");
  const defaults = ["-O2", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-pthread", "-Wl,--build-id"];
  run(compiler, [...defaults, "-o", name, ...sources.map(program), ...flags], { cwd: folder });
  return join(folder, name);
}

export function buildWithLibrary(folder, name, source, command = "gcc") {
  if (command.includes("-static")) return build(folder, name, [source, "core-library.c"], command);
  const library = build(folder, `lib${name}.so`, ["core-library.c"], `${command} -shared -fPIC`);
  return build(folder, name, [source], `${command} ${library}`);
}

let recordings = 0;

/** Records user code with cpu-clock unless `options` name events. The vdso goes to the folder's own cache. */
export function recordQuickly(folder, options, ...command) {
  const file = join(folder, `${basename(command[0])}-${++recordings}.data`);
  const events = options.includes("-e") ? [] : USER_CLOCK;
  const rate = options.includes("-c") ? [] : ["-F", "2999"];
  const usual = ["-q", "--no-bpf-event", ...LARGE_BUFFER];
  perf(folder, ["record", ...usual, ...rate, ...events, ...options, "-o", file, "--", ...command]);
  return file;
}

function jsonLines(folder, args) {
  const { status, stdout, stderr } = stackproof(folder, args);
  expect(status, stderr).toBe(0);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export const samplesOf = (folder, file, ...flags) => jsonLines(folder, ["stacks", "--no-inline", ...flags, file]);
export const reportOf = (folder, file, ...flags) => jsonLines(folder, ["check", "--json", ...flags, file])[0];
export const findingOf = (report, cause) => report.findings.find((finding) => finding.cause === cause);
export const userFrames = (sample) => sample.frames.filter(({ space }) => space === "user");

/** Those at the busiest instruction. A stray sample in a prologue has a different stack, and rightly so. */
export function busiest(samples) {
  const byAddress = new Map();
  for (const sample of samples) {
    const { address } = userFrames(sample)[0];
    byAddress.set(address, [...(byAddress.get(address) ?? []), sample]);
  }
  return [...byAddress.values()].sort((a, b) => b.length - a.length)[0] ?? [];
}

export const samplesIn = (samples, leaf) => busiest(samples.filter((sample) => userFrames(sample)[0]?.symbol === leaf));

const ORIGIN_MARKS = { inferred: "+", joined: "&", "tail-call": "^" };
const OUTERMOST = /^(main|fiber|\w+_thread)$/;

function drawFrame({ symbol, module, origin, evidence }) {
  const isSystem = /\/lib(c|stdc\+\+)\.so|^\[vdso/.test(module);
  const name = isSystem ? "(system)" : (symbol?.replace(/\.cold$/, "") ?? "?");
  return `${evidence === "refuted" ? "!" : ""}${ORIGIN_MARKS[origin] ?? ""}${name}`;
}

/** The frames that a program answers for: the C library's start-up frames differ from one system to the next. */
export function ownFrames(sample) {
  const frames = userFrames(sample);
  const end = frames.findIndex(({ symbol }) => OUTERMOST.test(symbol));
  return end < 0 ? frames : frames.slice(0, end + 1);
}

/** `broken skipped-caller: leaf top main`. `+` is inferred, `&` joined, `^` tail-called and `!` refuted. */
export function draw(sample) {
  const isHarmless = (cause) => sample.verdict !== "broken" && /^(junk|zero)-frames$/.test(cause);
  const head = [sample.verdict, ...sample.causes.filter((cause) => !isHarmless(cause)).sort()].join(" ");
  return `${head}: ${ownFrames(sample).map(drawFrame).join(" ")}`;
}

/** Every different stack among the samples, one to a line. */
export const drawAll = (samples) => [...new Set(samples.map(draw))].sort().join("\n");
export const stackAt = (samples, leaf) => drawAll(samplesIn(samples, leaf));
export const column = (sample, field) => ownFrames(sample).map((frame) => frame[field]);
