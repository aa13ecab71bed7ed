import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { positiveNumber } from "../tools.ts";

const NUMBERS = {
  samples: ["500000", "Samples in each frame-pointer recording"],
  megabytes: ["700", "Size of the DWARF recording"],
  processes: ["2000", "Processes in the recording of short processes"],
  copies: ["10", "How many times larger the large recordings are"],
  stored: ["10000000", "Samples in the stored profile"],
  recordings: ["200", "Recordings to make"],
  seconds: ["2", "Length of the shorter recording"],
  runs: ["3", "Runs of each command"],
};

type NumberOption = keyof typeof NUMBERS;

/** Reads the command line of a timed benchmark that takes these numbers. Exits after `--help`. */
export function readOptions<Name extends NumberOption>(
  benchmark: string,
  summary: string,
  names: Name[],
): { folder: string; prepareOnly: boolean } & Record<Name, number> {
  const usage = [
    `Usage: node bench/run.mjs ${benchmark} FOLDER [OPTIONS]`,
    `${summary} Recordings already in FOLDER are reused.`,
    ...names.map((name) => `  ${`--${name} N`.padEnd(16)}${NUMBERS[name][1]} (default ${NUMBERS[name][0]})`),
    "  --prepare       Makes the recordings, and times nothing",
  ].join("\n");
  const options: Record<string, { type: "string" | "boolean" }> = {
    prepare: { type: "boolean" },
    help: { type: "boolean" },
  };
  for (const name of names) options[name] = { type: "string" };
  const { values, positionals } = parseArgs({ allowPositionals: true, options });
  if (values.help) {
    console.log(usage);
    process.exit(0);
  }
  if (positionals.length !== 1) throw new Error(`name one folder to work in\n${usage}`);
  const numbers = names.map((name) => [name, Math.ceil(positiveNumber(name, `${values[name] ?? NUMBERS[name][0]}`))]);
  return { folder: resolve(positionals[0]), prepareOnly: Boolean(values.prepare), ...Object.fromEntries(numbers) };
}
