/** How often `compare` raises a false alarm, and how often it finds 5% more work, on sqlite3. */

import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import type { DiffReport } from "../src/query/diff/report.ts";
import { bareEnvironment, positiveNumber, STACKPROOF } from "./tools.ts";

const { values } = parseArgs({
  options: {
    same: { type: "string", default: "40" },
    slower: { type: "string", default: "10" },
    rows: { type: "string", default: "1000000" },
    help: { type: "boolean" },
  },
});
/** Of the comparisons of a script with itself. The rest run two at a time, each the other's busy neighbour. */
const ALONE = 1 / 10;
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

async function main(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "stackproof-bench-"));
  const compare = async (after: string): Promise<DiffReport> => {
    const commands = ["a.sql", after].map((script) => `sqlite3 -init ${script} :memory: .exit`);
    const [program, ...words] = [...STACKPROOF, "compare", "--json", "--warmup", "0", ...commands];
    const options = { cwd: folder, env: bareEnvironment(folder), maxBuffer: 1 << 28 };
    const report: DiffReport = JSON.parse((await promisify(execFile)(program, words, options)).stdout);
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
    const inTurn = async (count: number, script: string): Promise<DiffReport[]> => {
      const reports: DiffReport[] = [];
      while (reports.length < count) reports.push(await compare(script));
      return reports;
    };
    const slower = await inTurn(Number(values.slower), "c.sql");
    const each = Math.floor((Number(values.same) * (1 - ALONE)) / 2);
    const same = await inTurn(Number(values.same) - 2 * each, "b.sql");
    same.push(...(await Promise.all([inTurn(each, "b.sql"), inTurn(each, "b.sql")])).flat());
    const alarms = same.filter(
      ({ significant, wall, functions }) =>
        significant ||
        /slower|faster/.test(wall?.verdict ?? "") ||
        functions.some((row) => row.significant || row.totalSignificant),
    );
    console.log(`False alarms, in CPU time, wall time or any function: ${alarms.length} of ${same.length}`);
    console.log(
      `5% more work found: ${slower.filter(({ verdict }) => verdict === "slower").length} of ${slower.length}`,
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

if (values.help) console.log("Usage: npm run bench:compare -- [--same 40] [--slower 10] [--rows 1000000]");
else await main();
