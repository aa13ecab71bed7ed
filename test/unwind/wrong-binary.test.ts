import { readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { build, DWARF, findingOf, recordQuickly, reportOf, samplesOf } from "../verify/support.ts";

const folder = scratchFolder();

test.skipIf(perfRefused)("the tables of a binary that proves to be the wrong one unwind nothing", () => {
  const ran = build(folder, "ran", ["text-calls.c"], "gcc -O0 -Wl,--build-id=none");
  const other = build(folder, "other", ["text-calls.c"], "gcc -Os -fomit-frame-pointer -Wl,--build-id=none");
  const file = recordQuickly(folder, DWARF, ran);
  const addresses = () => samplesOf(folder, file).map(({ frames }) => frames.map(({ address }) => address).join());

  // Written in place and dated back, so that only the code can give it away.
  writeFileSync(ran, readFileSync(other));
  utimesSync(ran, 0, 0);
  expect(findingOf(reportOf(folder, file), "wrong-binary").samples).toBeGreaterThan(0);
  const withWrongBinary = addresses();
  rmSync(ran);
  expect(withWrongBinary).toEqual(addresses());
});
