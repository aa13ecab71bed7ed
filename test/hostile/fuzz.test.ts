/**
 * Damages recordings and their binaries, and runs the commands on them. For a longer run:
 *     FUZZ_RUNS=5000 FUZZ_SEED=7 npm run fuzz
 * FUZZ_SECONDS ends it early. The inputs of each fault are kept in a folder that the failure names.
 */
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { randomFrom } from "./mutate.ts";
import { commandsFor, Runner } from "./runner.ts";
import { makeTargets } from "./targets.ts";

const { FUZZ_RUNS = "70", FUZZ_SEED = "1", FUZZ_SECONDS = "Infinity" } = process.env;
const FORMATS = ["script", "folded", "speedscope", "svg", "pprof"];
const folder = scratchFolder();

function keep(paths) {
  const kept = mkdtempSync(join(tmpdir(), "stackproof-fault-"));
  for (const path of paths)
    cpSync(path, join(kept, basename(path) === basename(paths[0]) ? basename(path) : `root${path}`));
  return `kept in ${kept} (use --symfs root)`;
}

/** The first fault, if there is one, and whether `check` got as far as using the program's binary. */
async function tryInput(runner, input, format) {
  const exported = ["stacks", "--repair", "--format", format, "-o", "exported.out", input];
  const results = [];
  for (const args of [...commandsFor(input), exported]) {
    results.push(await runner.run(args));
    if (results.at(-1).fault) break;
  }
  return {
    fault: results.at(-1).fault,
    wasUsed: /binary used: \S+\/(gcc|clang|i386|stripped) /.test(results[0].output),
  };
}

test.skipIf(perfRefused)("damaged files give a result or a clear error", { timeout: 0 }, async () => {
  const targets = makeTargets(folder);
  const kinds = [...new Set(targets.map(({ kind }) => kind))];
  const runner = new Runner(folder);
  onTestFinished(() => runner.stop());
  const deadline = Date.now() + 1000 * Number(FUZZ_SECONDS);
  const faults = [];
  let [runs, used] = [0, 0];
  for (; runs < Number(FUZZ_RUNS) && Date.now() < deadline; runs++) {
    const random = randomFrom(`${FUZZ_SEED}/${runs}`);
    const { kind, path, input, mutate } = random.pick(
      targets.filter(({ kind }) => kind === kinds[runs % kinds.length]),
    );
    const original = readFileSync(path);
    writeFileSync(path, mutate(original, random));
    const { fault, wasUsed } = await tryInput(runner, input, random.pick(FORMATS));
    if (fault) faults.push(`run ${runs}, ${kind}, ${keep([input, path])}\n${fault}`);
    if (fault) console.error(faults.at(-1));
    if (wasUsed) used++;
    writeFileSync(path, original);
  }
  console.log(`${runs} mutants, of which ${used} were checked against the program's code; ${faults.length} faults`);
  expect(faults).toEqual([]);
  // Mutants that are all turned away at the door would test nothing.
  expect(used).toBeGreaterThan(runs / 3);
});
