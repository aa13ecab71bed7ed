import { type ExecFileSyncOptions, execFileSync } from "node:child_process";
import { mkdirSync, renameSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const benchFile = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export const STACKPROOF = [process.execPath, benchFile("../dist/cli.cjs")];

/** Stack copies hold the environment, and a cache under HOME would change results, so little of it is passed on. */
export const bareEnvironment = (home: string): NodeJS.ProcessEnv => ({ PATH: process.env.PATH, HOME: home });

/** Runs a tool that must succeed, and gives its output. */
export function run([tool, ...args]: string[], options: ExecFileSyncOptions = {}): string {
  return execFileSync(tool, args, { stdio: "pipe", maxBuffer: 1 << 29, ...options, encoding: "utf8" });
}

/** Records a command with cpu-clock. The file appears only when complete, since later runs reuse it. */
export function record(path: string, options: string[], command: string[], env: NodeJS.ProcessEnv): void {
  const partial = `${path}.partial`;
  // Stack copies overrun perf's default buffer, but only root may lock a larger one.
  const buffer = process.getuid?.() === 0 ? ["-m", "64M"] : [];
  const perf = ["perf", "record", "-N", "-e", "cpu-clock", ...buffer, ...options, "-o", partial];
  run([...perf, "--", ...command], { env, stdio: ["ignore", "ignore", "pipe"] });
  renameSync(partial, path);
}

interface WorkFolder {
  folder: string;
  /** The arguments after it. */
  chosen: string[];
  inFolder(command: string[]): string;
}

/** Makes the folder that the first argument names. Without one, it prints `usage` and exits. */
export function folderFromArguments(usage: string): WorkFolder {
  const [given, ...chosen] = process.argv.slice(2);
  if (!given || given.startsWith("-")) {
    console.log(usage);
    process.exit(given === "--help" ? 0 : 2);
  }
  const folder = resolve(given);
  mkdirSync(folder, { recursive: true });
  return { folder, chosen, inFolder: (command) => run(command, { cwd: folder, env: bareEnvironment(folder) }) };
}

/** The first row is the heading. Columns after the first `textColumns` hold numbers. */
export function markdownTable([heading, ...rows]: string[][], textColumns = 1): string {
  const rule = heading.map((_, column) => (column < textColumns ? "---" : "---:"));
  return [heading, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export const grouped = (count: number): string => Math.round(count).toLocaleString("en-US");

export function positiveNumber(option: string, text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`--${option} needs a positive number, not "${text}"`);
  return value;
}
