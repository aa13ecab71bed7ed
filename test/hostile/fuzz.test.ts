/**
 * Damages every kind of file that stackproof reads, and runs the commands on it. For a longer run:
 *     FUZZ_RUNS=5000 FUZZ_SEED=7 npm run fuzz
 * FUZZ_SECONDS ends it early, and FUZZ_KINDS is a pattern for the kinds to damage. Recordings differ from run to run, so a
 * seed alone cannot repeat a failure. Its files are kept instead, and it prints a command with FUZZ_REPLAY that does.
 */
import { mkdtempSync, readFileSync, realpathSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { perfRefused } from "../support/tools.ts";
import { chooseCommands } from "./commands.ts";
import { randomFrom } from "./mutate.ts";
import { Runner } from "./runner.ts";
import { makeTargets } from "./targets/index.ts";
import { save } from "./targets/target.ts";

const { FUZZ_RUNS = "150", FUZZ_SEED = "1", FUZZ_SECONDS = "Infinity", FUZZ_KINDS = "", FUZZ_REPLAY } = process.env;
/** In one round of the kinds out of so many, the command is `check -v`, which shows how far the mutants get. */
const ROUNDS_PER_CHECK = 6;
const folder = FUZZ_REPLAY ? dirname(FUZZ_REPLAY) : realpathSync(mkdtempSync(join(tmpdir(), "stackproof-fuzz-")));
const runner = new Runner(folder);
/** Recordings name their binaries by path and inode, so the files must stay where they are. */
let isKept = Boolean(FUZZ_REPLAY);
afterAll(() => {
  runner.stop();
  if (!isKept) rmSync(folder, { recursive: true, force: true });
});

/** A binary that seems to have been written since it ran would be refused unread. */
function replace(path, bytes) {
  const { atimeMs, mtimeMs } = statSync(path);
  writeFileSync(path, bytes);
  utimesSync(path, atimeMs / 1000, mtimeMs / 1000);
}

function keep(run, path, damaged) {
  isKept = true;
  const failure = JSON.stringify({ path, damaged: Buffer.from(damaged).toString("base64"), commands: runner.history });
  return `to repeat it: FUZZ_REPLAY=${save(folder, `failure-${run}.json`, failure)} npm run fuzz`;
}

/** `isUsed` says that the input gave a report, and that the file on which the report rests was accepted. */
async function checked({ input, flags, uses }) {
  const result = await runner.run(["check", "-v", ...flags, input]);
  const isRead = !result.fault && !/^error: /m.test(result.output);
  const used = [...result.output.matchAll(/ used: (\S+) \(/g)].map(([, path]) => path);
  return { ...result, isRead, isUsed: isRead && (!uses || used.some((path) => path.endsWith(uses))) };
}

/** Reading is most of each command's work, so many mutants with one command each find more than few with all. */
async function tryMutant(target, sound, random, round) {
  if (round % ROUNDS_PER_CHECK === 0) {
    const { fault, seconds, isRead, isUsed } = await checked(target);
    return { fault, seconds, checked: 1, read: Number(isRead), used: Number(isUsed) };
  }
  let seconds = 0;
  for (const args of chooseCommands(target, sound, random)) {
    const result = await runner.run(args);
    if (result.fault) return { fault: result.fault };
    seconds += result.seconds;
  }
  return { seconds };
}

const COUNTS = ["mutants", "seconds", "checked", "read", "used"];
const totals = (results) =>
  Object.fromEntries(COUNTS.map((name) => [name, Math.round(results.reduce((sum, one) => sum + (one[name] ?? 0), 0))]));

if (FUZZ_REPLAY) {
  test("the kept failure is gone", { timeout: 0 }, async () => {
    const { path, damaged, commands } = JSON.parse(readFileSync(FUZZ_REPLAY, "utf8"));
    const original = readFileSync(path);
    save(folder, "before", original);
    replace(path, Buffer.from(damaged, "base64"));
    onTestFinished(() => replace(path, original));
    for (const args of commands) expect((await runner.run(args)).fault).toBe("");
  });
}

describe.skipIf(perfRefused || FUZZ_REPLAY)("fuzzing", () => {
  let [targets, kinds] = [[], []];
  const ofKind = (kind) => targets.filter((target) => target.kind === kind);
  beforeAll(() => {
    targets = makeTargets(folder);
    kinds = [...new Set(targets.map(({ kind }) => kind))].filter((kind) => new RegExp(FUZZ_KINDS).test(kind));
  });

  test("every file is read and used before it is damaged", { timeout: 0 }, async () => {
    const subjects = new Map(targets.map((target) => [[target.input, target.flags, target.uses].join(), target]));
    const unused = [];
    for (const target of subjects.values()) {
      const { isUsed, fault, output } = await checked(target);
      if (!isUsed) unused.push(`${target.kind}, ${target.input}: ${fault || output}`);
    }
    expect(unused).toEqual([]);
  });

  test("damaged files give a result or a clear error", { timeout: 0 }, async () => {
    const deadline = Date.now() + 1000 * Number(FUZZ_SECONDS);
    const [results, faults] = [[], []];
    for (let run = 0; run < Number(FUZZ_RUNS) && Date.now() < deadline; run++) {
      const random = randomFrom(`${FUZZ_SEED}/${run}`);
      const target = random.pick(ofKind(kinds[run % kinds.length]));
      const { kind, path, input } = target;
      const original = readFileSync(path);
      const damaged = target.mutate(original, random);
      const sound = path === input ? save(folder, "before", original) : input;
      replace(path, damaged);
      runner.history.length = 0;
      const { fault, ...counts } = await tryMutant(target, sound, random, Math.floor(run / kinds.length));
      replace(path, original);
      results.push({ kind, mutants: 1, ...counts });
      if (!fault) continue;
      faults.push(`run ${run}, ${kind}: ${keep(run, path, damaged)}\n${fault}`);
      console.error(faults.at(-1));
    }
    const byKind = kinds.map((kind) => [kind, totals(results.filter((result) => result.kind === kind))]);
    const all = totals(results);
    console.table({ ...(process.env.FUZZ_RUNS && Object.fromEntries(byKind)), all });
    expect(faults).toEqual([]);
    // Mutants that are all turned away at the door would test nothing.
    expect(all.used).toBeGreaterThan(all.checked / 3);
  });
});
