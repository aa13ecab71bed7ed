import { spawnSync } from "node:child_process";
import { remember } from "../../util/memo.ts";

const MOST_NAMES = 1000;
const LIMITS = { timeout: 2000, maxBuffer: 1 << 16, killSignal: "SIGKILL" } as const;
const answers = new Map<string, string | undefined>();
let hasFailed = false;

/** binutils reads more of C++17 and C++20. Each name costs a process, and one failure ends the asking. */
export function askCxxfilt(symbol: string): string | undefined {
  if (hasFailed || answers.size >= MOST_NAMES || !/^_Z[\w.$]+$/.test(symbol)) return answers.get(symbol);
  return remember(answers, symbol, () => {
    const { status, stdout } = spawnSync("c++filt", [symbol], { ...LIMITS, encoding: "utf8" });
    hasFailed = status !== 0;
    return hasFailed ? undefined : stdout.trimEnd();
  });
}
