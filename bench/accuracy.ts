import { rmSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { grouped, markdownTable, positiveNumber } from "./tools.ts";
import { describeMisses } from "./twin/misses.ts";
import { FIGURES, type Figure, outcomesOf, percentage } from "./twin/score.ts";
import { recordTwins } from "./twin/twins.ts";
import { buildWorkload, PROGRAMS, type Workload } from "./workloads.ts";

const USAGE = `Usage: node bench/run.mjs accuracy FOLDER [OPTIONS] [-- COMMAND...]
Scores stackproof against libdw on each workload and trap, or on COMMAND, and prints a Markdown table.
  --only PATTERN   Only the workloads whose names match
  --frequency HZ   Samples a second (default 1999)
  --misses         Shows some of the stacks that count against each figure
  --keep           Leaves the recordings in FOLDER: about 75 KB a sample`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", default: "" },
    frequency: { type: "string", default: "1999" },
    misses: { type: "boolean" },
    keep: { type: "boolean" },
    help: { type: "boolean" },
  },
});
const figures = Object.keys(FIGURES) as Figure[];

async function scoreRow(name: string, command: string[], folder: string): Promise<string[]> {
  console.error(`Recording and scoring ${name}`);
  const twins = recordTwins(command, join(folder, "twins", name), positiveNumber("frequency", values.frequency));
  const outcomes = await outcomesOf(twins);
  if (values.misses) process.stderr.write(figures.map((figure) => describeMisses(outcomes, figure)).join(""));
  if (!values.keep) for (const path of [twins.framePointers, twins.fullCopy, twins.shortCopy]) rmSync(path);
  const cells = figures.map((figure) => percentage(outcomes, figure)?.toFixed(2) ?? "-");
  return [name, `${grouped(outcomes.length)} of ${grouped(twins.samples)}`, ...cells];
}

async function scoreAll(folder: string, command: string[]): Promise<string[][]> {
  if (command.length > 0) return [await scoreRow(basename(command[0]), command, folder)];
  const names = (Object.keys(PROGRAMS) as Workload[]).filter((name) => name.match(values.only));
  if (names.length === 0) throw new Error(`--only matches none of ${Object.keys(PROGRAMS).join(", ")}`);
  const rows = [];
  for (const name of names) rows.push(await scoreRow(name, [buildWorkload(name, folder)], folder));
  return rows;
}

const [folder, ...command] = positionals;
if (values.help) console.log(USAGE);
else if (!folder) throw new Error(`name a folder to work in\n${USAGE}`);
else console.log(markdownTable([["Workload", "Scored", ...figures], ...(await scoreAll(resolve(folder), command))]));
