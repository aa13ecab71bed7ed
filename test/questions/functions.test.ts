import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { diff, stacks, top } from "../../src/index.ts";
import { perfRefused, program, record, run, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();

function recorded(name, flags) {
  for (const file of ["json.c", "csv.c"]) copyFileSync(program("functions-namesake.c"), join(folder, file));
  const compile = (...words) =>
    run("gcc", ["-O2", "-fno-ipa-icf", "-ffunction-sections", ...flags, ...words], { cwd: folder });
  compile("-c", "csv.c");
  compile("-DFIRST", "json.c", "csv.o", "-fuse-ld=gold", "-Wl,--icf=all", "-Wl,--keep-unique=parse", "-o", name);
  return record(folder, `${name}.data`, ["-F", "2999"], [`./${name}`]);
}

async function samplesBySymbol(file) {
  const counts = {};
  for await (const { frames } of stacks(file, { inline: false }))
    counts[frames[0].symbol] = (counts[frames[0].symbol] ?? 0) + 1;
  return counts;
}

describe.skipIf(perfRefused).each([
  ["with debug information", ["-g"]],
  ["with symbols alone", []],
])("a function is its code, %s", (_, flags) => {
  test("namesakes get a row each, cold parts none, and folded code all its names", async () => {
    const file = recorded(`app${flags}`, flags);
    const [{ functions }, symbols] = [await top(file, { weight: "samples" }), await samplesBySymbol(file)];
    const named = (name) => functions.filter((row) => row.function.startsWith(name));
    expect(
      named("parse")
        .map(({ definedIn }) => definedIn)
        .sort(),
    ).toEqual(["csv.c", "json.c"]);
    expect(named("parse")[0].self + named("parse")[1].self).toBe(
      Object.entries(symbols).reduce((sum, [name, count]) => sum + (/^parse/.test(name) ? count : 0), 0),
    );
    expect(symbols["recover.cold"]).toBeGreaterThan(0);
    expect(named("recover")).toMatchObject([{ function: "recover", self: symbols.recover + symbols["recover.cold"] }]);
    expect(named("sum_")).toMatchObject([{ function: "sum_prices", otherNames: ["sum_weights"] }]);

    const { stdout } = stackproof(folder, ["top", file]);
    expect(stdout).toContain("parse (csv.c)");
    expect(stdout).toContain("sum_prices = sum_weights");
    expect((await top(file, { callers: "parse (csv.c)" })).callers.definedIn).toBe("csv.c");
    await expect(top(file, { callers: "parse" })).rejects.toThrow(/could be any of: .*parse \(csv.c\)/);

    const rebuilt = await diff(file, recorded(`rebuilt${flags}`, [...flags, "-falign-functions=64"]));
    const matched = rebuilt.functions.filter(
      (row) => row.function === "parse" && row.before.self > 0 && row.after.self > 0,
    );
    expect(matched.map(({ definedIn }) => definedIn).sort()).toEqual(["csv.c", "json.c"]);
  });
});

function text(name, samples) {
  const line = ([event, period, symbol], at) =>
    `ledger 42 [002] 1000.${String(250 * at).padStart(6, "0")}: ${period} ${event}:\n\t1210 ${symbol}+0x10 (/opt/ledger)\n\n`;
  writeFileSync(join(folder, name), samples.map(line).join(""));
  return join(folder, name);
}

test("the kinds of core of a hybrid CPU are one measurement", async () => {
  const file = text("hybrid.txt", [
    ["cpu_atom/cycles/P", 500, "read"],
    ...Array(3).fill(["cpu_core/cycles/P", 1000, "sum"]),
  ]);
  for (const events of [undefined, ["cycles"]])
    expect(await top(file, { events })).toMatchObject({ event: "cycles", total: 3500, samples: 4, warnings: [] });
  expect(await top(file, { events: ["cpu_atom/cycles/P"] })).toMatchObject({ event: "cpu_atom/cycles/P", total: 500 });
  expect(stackproof(folder, ["stacks", "--format", "folded", file]).stdout).toBe("ledger;read 1\nledger;sum 3\n");
});

test("a period that no CPU could count weighs as the one before it", async () => {
  const report = await top(
    text("wild.txt", [
      ["cycles", 900, "sum"],
      ["cycles", 2 ** 47, "read"],
      ["cycles", 1000, "sum"],
    ]),
  );
  expect(report.functions.map((row) => [row.function, row.self])).toEqual([
    ["sum", 1900],
    ["read", 900],
  ]);
  expect(report.warnings).toEqual([expect.stringContaining("1 sample of cycles had a period that no CPU could count")]);
});

test("a Java lambda is the same function in another run", async () => {
  const [before, after] = ["$14/0x0000000800c03000", "$15/0x0000000800c04a48"].map((suffix, side) => {
    writeFileSync(join(folder, `${side}.folded`), `main;Shop$$Lambda${suffix}.run 5\n`);
    return join(folder, `${side}.folded`);
  });
  expect((await diff(before, after)).functions.filter((row) => row.before.self > 0)).toMatchObject([
    { function: "Shop$$Lambda.run", after: { self: 5 } },
  ]);
});
