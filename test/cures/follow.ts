/** Does what a cure says, as its user would, and gives the report that they would see next. */
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parsePerfArguments } from "../../src/judge/plan/arguments.ts";
import { shellCommand } from "../../src/util/text.ts";
import { USERS } from "./shell.ts";

export function kindOf({ text, command }) {
  if (!command) return "words";
  if (/sudo (sysctl|apt-get|dnf) |^DEBUGINFOD_URLS=/.test(command)) return "system";
  if (command.startsWith("export ")) return "flags";
  if (/^(sudo )?(perf|stackproof) record /.test(command)) return /Rebuild |build it /.test(text) ? "rebuild" : "record";
  if (/^(sudo )?perf script /.test(command)) return "print";
  if (command.includes("--repair")) return "repair";
  return /stackproof (check|explain)\b/.exec(command)?.[1] ?? "unknown";
}

export const fileOf = ({ print }) => (print ? "perf.txt" : "perf.data");

/** The kinds that leave another program behind, and so are followed last. */
export const REBUILDS = ["flags", "rebuild"];

/** Why this run cannot follow the cure, if it cannot. */
export function obstacleTo(cure) {
  if (kindOf(cure) === "system") return "it would change this machine";
  return cure.command?.includes("sudo ") && !USERS.includes("root") ? "it needs root" : undefined;
}

/** Undefined for a cure that gives no new report. */
export function follow(shell, fault, cure) {
  const { build, record, replace = {} } = fault;
  const file = fileOf(fault);
  const filled = (word) => (word === "YOUR_COMMAND" ? recordedCommand(shell) : (replace[word] ?? word));
  const command = cure.command?.replace(/\b[A-Z_]+\b/g, filled);
  const who = command?.includes("sudo ") ? "root" : undefined;
  switch (kindOf(cure)) {
    case "words":
      return undefined;
    case "explain":
      expect(shell.run(command)).toContain(fault.cause);
      return undefined;
    case "flags":
      shell.run(`${command}\n${build}\n${record}`);
      return shell.check(file);
    case "rebuild":
      shell.run(`CFLAGS='${/ with (-.*?),/.exec(cure.text)?.[1] ?? ""}'\n${build}`);
      return recordAgain(shell, command, who, file);
    case "record":
      return recordAgain(shell, command, who, file);
    case "repair":
      shell.run(command);
      return repaired(shell, file);
    case "print": {
      const [printing, text = "again.txt"] = command.split(" > ");
      shell.run(`${printing} > ${text}`, who);
      return shell.check(text);
    }
    case "check": {
      const steps = command.split(" && ");
      for (const step of steps.slice(0, -1)) shell.run(step, who);
      return JSON.parse(shell.run(`${steps.at(-1)} --json`));
    }
    default:
      throw new Error(`follow.ts cannot follow this cure: ${command}`);
  }
}

/** Some versions of perf do not store it. */
function recordedCommand({ folder }) {
  const words = readFileSync(join(folder, ".arguments"), "utf8").split("\0").slice(0, -1);
  return shellCommand(parsePerfArguments(words).workload);
}

function recordAgain(shell, command, who, file) {
  const identity = () => {
    const { ino, mtimeMs } = statSync(join(shell.folder, file));
    return [ino, mtimeMs];
  };
  const before = identity();
  shell.run(command, who);
  expect(identity(), "the recording that was checked").toEqual(before);
  return JSON.parse(shell.run(`stackproof check --json ${/ -o (\S+)/.exec(command)[1]}`, who));
}

/** The causes of the repaired stacks, in the shape of a report. */
function repaired(shell, file) {
  const lines = shell.run(`stackproof stacks --repair --format jsonl ${file}`).trim().split("\n");
  const causes = lines.flatMap((line) => JSON.parse(line).causes);
  const findings = [...new Set(causes)].map((cause) => ({
    cause,
    samples: causes.filter((other) => other === cause).length,
    cures: [],
  }));
  return { samples: lines.length, lostSamples: 0, findings };
}
