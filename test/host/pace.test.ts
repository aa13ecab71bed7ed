import { expect, test } from "vitest";
import { Pace, twinPeriod } from "../../src/live/recorder/pace.ts";

const USUAL = 853_970;

test("keeps the clock's samples, late ones too, until short tasks turn its twin on", () => {
  const switches = [];
  const pace = new Pace(0, USUAL, 10, { setPeriod: () => {}, setEnabled: (isOn) => switches.push(isOn) });
  const kept = () =>
    [USUAL, 3 * USUAL, twinPeriod(USUAL), twinPeriod(USUAL, 10)].map((period) =>
      pace.keeps({ pid: 1, tid: 1, period, timeLow: 0, timeHigh: 2 ** 30 }, { index: 0 }),
    );
  expect(kept()).toEqual([true, true, false, false]);
  for (let exits = 0; exits < 20; exits++) pace.otherRecord(4, new DataView(new ArrayBuffer(32)));
  pace.roundEnded();
  expect(switches).toEqual([true]);
  expect(kept()).toEqual([false, false, true, true]);
});
