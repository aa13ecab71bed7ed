import { benchFile, folderFromArguments, markdownTable, STACKPROOF } from "./tools.ts";

const USAGE = `Usage: npm run bench:runtime-cost -- FOLDER [Python] [Java] [Node]

Holds the shares that record gives, and what it costs, to a program's own CPU clock without a profiler.
Needs Python as $PYTHON or on the PATH, and a JDK.`;
const RUNS = 5;

const { chosen, inFolder } = folderFromArguments(USAGE);
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

const COMMANDS = {
  Python: [process.env.PYTHON ?? "python3", benchFile("workloads/phases.py")],
  Java: ["java", "Phases"],
  Node: [process.execPath, "phases.js"],
};

function clockOf(command: string[]): { seconds: number; share: number } {
  const [calls, loops] = inFolder(command).split(" ").map(Number);
  return { seconds: calls + loops, share: (100 * calls) / (calls + loops) };
}

function recordedShare(): number {
  const { functions }: { functions: { function: string; total: number }[] } = JSON.parse(
    inFolder([...STACKPROOF, "top", "--json"]),
  );
  const [calls, loops] = [/^(Phases\.)?calls\b/, /^(Phases\.)?loops\b/].map(
    (name) => functions.find((row) => name.test(row.function))?.total ?? 0,
  );
  return (100 * calls) / (calls + loops);
}

inFolder(["javac", "-d", ".", benchFile("workloads/Phases.java")]);
inFolder(["cp", benchFile("workloads/phases.js"), "."]);
const rows = Object.entries(COMMANDS)
  .filter(([name]) => chosen.length === 0 || chosen.includes(name))
  .map(([name, command]) => {
    const runs = Array.from({ length: RUNS }, () => {
      const [alone, recorded] = [clockOf(command), clockOf([...STACKPROOF, "record", "--stderr", "--", ...command])];
      return [alone.share, recordedShare(), 100 * (recorded.seconds / alone.seconds - 1)];
    });
    return [name, ...runs[0].map((_, column) => `${median(runs.map((figures) => figures[column])).toFixed(1)}%`)];
  });
console.log(markdownTable([["Runtime", "Share of calls, by its own clock", "By stackproof", "Slower by"], ...rows]));
