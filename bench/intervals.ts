import { mkdirSync } from "node:fs";
import { readOptions } from "./timing/options.ts";
import { bareEnvironment, benchFile, markdownTable, run, STACKPROOF } from "./tools.ts";

const SUMMARY = "Counts how often the intervals of `top` hold the time that a program measured of itself.";
/** The arguments of `shares`. */
const PROGRAMS = {
  "115 ms, in pieces of about 0.1 ms": "115 100 1",
  "115 ms, in pieces of about 0.4 ms": "115 400 1",
  "300 ms on three threads": "300 100 3",
  "100 ms on 50 threads, one after another": "100 100 1 50",
};

const { folder, recordings } = readOptions("intervals", SUMMARY, ["recordings"]);
const options = { cwd: folder, env: bareEnvironment(folder) };
mkdirSync(folder, { recursive: true });
run(["gcc", "-O2", "-g", "-pthread", benchFile("workloads/shares.c"), "-o", "shares"], options);

/** For each function, whether its interval held. One that had no sample has none, which is a miss. */
function trial(words: string): boolean[] {
  const printed = run([...STACKPROOF, "record", "--stderr", "--", "./shares", ...words.split(" ")], options);
  const rows: { function: string; totalInterval: number[] }[] = JSON.parse(
    run([...STACKPROOF, "top", "--json"], options),
  ).functions;
  return [...printed.matchAll(/^(\w+)=(\d+)$/gm)].map(([, name, truth]) => {
    const [low, high] = rows.find((row) => row.function === name)?.totalInterval ?? [0, 0];
    return low <= Number(truth) && Number(truth) <= high;
  });
}

function rowOf(title: string, trials: boolean[][]): string[] {
  const held = trials.flat();
  return [
    title,
    `${trials.length}`,
    `${held.length}`,
    `${((100 * held.filter(Boolean).length) / held.length).toFixed(1)}%`,
  ];
}

const length = Math.ceil(recordings / Object.keys(PROGRAMS).length);
const results = Object.entries(PROGRAMS).map(([title, words]) => ({
  title,
  trials: Array.from({ length }, () => trial(words)),
}));
const all = rowOf(
  "All",
  results.flatMap(({ trials }) => trials),
);
console.log(
  markdownTable([
    ["Program", "Runs", "Intervals", "Hold the truth"],
    ...results.map(({ title, trials }) => rowOf(title, trials)),
    all,
  ]),
);
