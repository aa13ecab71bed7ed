import { join } from "node:path";
import { expect, test } from "vitest";
import { openPerfFile } from "../../bench/perf-data/file.ts";
import { writeRepeated } from "../../bench/perf-data/repeat.ts";
import { buildWorkload } from "../../bench/workloads.ts";
import { perf, perfRefused, record, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();

const verdictCounts = (path): number[] =>
  Object.values(JSON.parse(stackproof(folder, ["check", "--json", path]).stdout).verdicts);
const pidCount = (path) => new Set(perf(folder, ["script", "-i", path, "-F", "pid"]).match(/\d+/g)).size;

test.skipIf(perfRefused)("a recording repeated three times has three times the processes and verdicts", () => {
  const command = ["sh", "-c", '"$0" 40 & "$0" 40; wait', buildWorkload("calc-gcc", folder)];
  const once = record(folder, "once.data", ["-g"], command);
  const thrice = join(folder, "thrice.data");
  writeRepeated(openPerfFile(once), 3, thrice);

  expect(pidCount(once)).toBeGreaterThanOrEqual(2);
  expect(pidCount(thrice)).toBe(3 * pidCount(once));
  expect(verdictCounts(thrice)).toEqual(verdictCounts(once).map((count) => 3 * count));
});
