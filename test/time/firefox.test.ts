/** The export as the Firefox Profiler's own loader reads it. */

import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { installed } from "../runtimes/installed.ts";
import { drawingBoard } from "../support/drawn/index.ts";
import { bareEnvironment, perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const drawProgram = drawingBoard();
const NODE = installed("node-24", "bin/node");
const LOADER = installed("firefox-profiler", "node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js");
let sessions = 0;
const json = (...args) => JSON.parse(stackproof(folder, [...args, "--json"]).stdout);

/** Gives a function that asks the loader about a file. Its symbol server is this file's own, and has nothing. */
async function loaded(file) {
  const server = createServer((_, response) => response.writeHead(404).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const options = { cwd: folder, env: bareEnvironment(folder), maxBuffer: 1 << 26 };
  const ask = async (...args) => (await promisify(execFile)(NODE, [LOADER, ...args], options)).stdout;
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await ask("stop", "--all");
  });
  const session = ["--session", `test-${++sessions}`];
  // It waits only half a second for its daemon, which on a busy machine is then still starting.
  await ask("load", file, ...session, "--symbol-server", `http://127.0.0.1:${server.address().port}`).catch((error) => {
    if (!error.message.includes("did not become ready")) throw error;
  });
  await vi.waitFor(() => ask("thread", "list", ...session), { timeout: 40_000, interval: 500 });
  return async (...args) => JSON.parse(await ask(...args, ...session, "--json"));
}

describe.skipIf(perfRefused || !NODE || !LOADER)("two jobs and a sleep", () => {
  beforeAll(() => {
    run("gcc", ["-O2", "-g", program("annotated.c"), "-o", join(folder, "job")]);
    const command = ["sh", "-c", "./job 20000000 & sleep 0.2; ./job 10000000; wait"];
    stackproof(folder, ["record", ...(process.getuid() === 0 ? ["--blocked"] : []), "--", ...command]);
  });

  test.each([
    [[], ["--inline"]],
    [["--no-inline"], []],
  ])("each thread has top's self shares: %j", async (exportFlags, topFlags) => {
    stackproof(folder, ["stacks", "--repair", ...exportFlags, "-o", "run.firefox.json"]);
    const ask = await loaded("run.firefox.json");
    const jobs = (await ask("thread", "list")).threads.filter(({ name }) => name === "job");
    expect(jobs).toHaveLength(2);
    for (const { tid, threadHandle } of jobs) {
      const { functions, total } = json("top", "--tid", String(tid), ...topFlags);
      const theirs = await ask("thread", "functions", "--thread", threadHandle, "--limit", "0");
      const shares = (rows) =>
        rows
          .filter(([, share]) => share > 0)
          .map(([name, share]) => `${name} ${share.toFixed(3)}`)
          .sort();
      expect(shares(theirs.functions.map((row) => [row.name, row.selfPercentage]))).toEqual(
        shares(
          functions.map((row) => [
            row.definedIn ? `${row.function} (${row.definedIn})` : row.function,
            (100 * row.self) / total,
          ]),
        ),
      );
    }
  });

  test.runIf(process.getuid() === 0)(
    "a sleep is a marker with its stack, and timeline's range for it selects it",
    async () => {
      const sleep = json("timeline", "--comm", "sleep").waits[0];
      expect(sleep).toMatchObject({ comm: "sleep", syscall: "clock_nanosleep" });
      const half = `${sleep.start + 0.05}-${sleep.start + 0.15}`;
      expect(json("top", "--weight", "blocked", "--tid", String(sleep.tid), "--time", half).total / 1e6).toBeCloseTo(
        100,
        2,
      );

      stackproof(folder, ["stacks", "--comm", "sleep", "-o", "sleep.firefox.json"]);
      const ask = await loaded("sleep.firefox.json");
      const { byType } = await ask("thread", "markers", "--thread", "t-0", "--has-stack");
      expect(byType.find(({ markerName }) => markerName === "Asleep").durationStats.max).toBeCloseTo(
        1000 * (sleep.end - sleep.start),
        1,
      );
    },
  );
});

test("added and doubtful frames have categories of their own, under their plain names", () => {
  const drawn = drawProgram(`
    main: frame, call mid
    mid:  frame, call leaf, call wild
    leaf: work
    wild: reuse, work
  `);
  const { path, options } = drawn.walked("leaf mid main", "wild mid main");
  stackproof(folder, ["stacks", path, "--buildid-dir", options.buildIdDir, "--repair", "-o", "drawn.firefox.json"]);
  const { meta, threads } = JSON.parse(readFileSync(join(folder, "drawn.firefox.json"), "utf8"));
  const [{ frameTable, funcTable, stringArray }] = threads;
  const frames = frameTable.func.map(
    (func, at) => `${stringArray[funcTable.name[func]]} ${meta.categories[frameTable.category[at]].name}`,
  );
  expect(frames).toEqual(
    expect.arrayContaining(["main User", "mid Added", "wild Doubtful", "[broken: no-frame-pointer] Doubtful"]),
  );
});
