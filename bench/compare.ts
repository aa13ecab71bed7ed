/** How often `compare` raises a false alarm, and how often it finds 5% more work, on sqlite3. */

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { DiffReport } from "../src/query/diff/report.ts";
import { bareEnvironment, positiveNumber, run, STACKPROOF } from "./tools.ts";

const { values } = parseArgs({
  options: {
    same: { type: "string", default: "40" },
    slower: { type: "string", default: "10" },
    rows: { type: "string", default: "1200000" },
    help: { type: "boolean" },
  },
});
/** Of the comparisons of a script with itself. */
const BESIDE_NEIGHBOUR = 1 / 4;
const ROUNDS = 20;

/** Fills, indexes and joins a table in each round, so one more round is 5% more work. */
function scriptOf(rounds: number): string {
  const rows = Math.round(positiveNumber("rows", values.rows) / ROUNDS);
  return `
    CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ${rows})
      SELECT i, printf('%08x', i * 2654435761 % 4294967296) AS name FROM n;
    CREATE INDEX by_name ON t(name);
    SELECT count(*) FROM t AS a JOIN t AS b USING (name);
    DROP TABLE t;`.repeat(rounds);
}

function main(): void {
  const folder = mkdtempSync(join(tmpdir(), "stackproof-bench-"));
  const compare = (after: string): DiffReport => {
    const commands = ["a.sql", after].map((script) => `sqlite3 -init ${script} :memory: .exit`);
    const report: DiffReport = JSON.parse(
      run([...STACKPROOF, "compare", "--json", ...commands], { cwd: folder, env: bareEnvironment(folder) }),
    );
    const { verdict, change, cpu, wall, functions } = report;
    const figures = [change.percent, change.low, change.high].map((percent) => percent?.toFixed(1));
    const marked = functions.filter((row) => row.significant || row.totalSignificant).length;
    console.log(
      `${after}: ${((cpu?.before ?? 0) / 1e9).toFixed(2)} s, ${verdict} ${figures.join(" ")}, wall ${wall?.verdict}, ${marked} functions`,
    );
    return report;
  };
  try {
    for (const [name, rounds] of Object.entries({ a: ROUNDS, b: ROUNDS, c: ROUNDS + 1 }))
      writeFileSync(join(folder, `${name}.sql`), scriptOf(rounds));
    const slower = Array.from({ length: Number(values.slower) }, () => compare("c.sql"));
    const same = Array.from({ length: Number(values.same) }, (_, index) => {
      const neighbour = (index * BESIDE_NEIGHBOUR) % 1 === 0 ? spawn("sh", ["-c", "while :; do :; done"]) : undefined;
      try {
        return compare("b.sql");
      } finally {
        neighbour?.kill();
      }
    });
    const alarms = same.filter(
      ({ significant, functions }) => significant || functions.some((row) => row.significant || row.totalSignificant),
    );
    console.log(`False alarms, in the total or any function: ${alarms.length} of ${same.length}`);
    console.log(
      `5% more work found: ${slower.filter(({ verdict }) => verdict === "slower").length} of ${slower.length}`,
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

if (values.help) console.log("Usage: npm run bench:compare -- [--same 40] [--slower 10] [--rows 1200000]");
else main();
