import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bareEnvironment, run } from "../tools.ts";

export interface Cost {
  seconds: number;
  peakMegabytes: number;
}

/** Runs the commands in turn, so that a slow spell falls on all alike. Gives each one's median time and highest peak. */
export function measure(commands: string[][], runs: number): Cost[] {
  const rounds = Array.from({ length: runs }, () => commands.map(measureOnce));
  return commands.map((_, i) => ({
    seconds: median(rounds.map((round) => round[i].seconds)),
    peakMegabytes: Math.max(...rounds.map((round) => round[i].peakMegabytes)),
  }));
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Each run has a new home, which is also its working folder, so it finds no cache of an earlier one. */
function measureOnce(command: string[]): Cost {
  const home = mkdtempSync(join(tmpdir(), "stackproof-bench-"));
  const peakFile = join(home, "peak-kib");
  try {
    const start = performance.now();
    const options = { cwd: home, env: bareEnvironment(home) };
    run(["time", "-f", "%M", "-o", peakFile, ...command], { ...options, stdio: ["ignore", "ignore", "pipe"] });
    const seconds = (performance.now() - start) / 1000;
    return { seconds, peakMegabytes: (Number(readFileSync(peakFile, "utf8")) * 1024) / 1e6 };
  } finally {
    rmSync(home, { recursive: true });
  }
}
