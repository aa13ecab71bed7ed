import { expect, test } from "vitest";
import { Crowd } from "../../src/live/recorder/crowd.ts";
import { SlowClock, slowPeriod } from "../../src/live/recorder/slow-clock.ts";

const USUAL = 853_970;
const [LOST, FORK] = [2, 7];

test("in a crowd only the slow samples count, late ones too, and afterwards only the usual ones", () => {
  const [switches, crowd] = [[], { isPresent: true }];
  const clock = new SlowClock(0, USUAL, (isOn) => switches.push(isOn), crowd);
  const kept = () =>
    [USUAL, 3 * USUAL, slowPeriod(USUAL), 2 * slowPeriod(USUAL)].map((period) =>
      clock.keeps({ pid: 1, period, timeLow: 0, timeHigh: 2 ** 30 }, { index: 0 }),
    );
  clock.roundEnded();
  crowd.isPresent = false;
  expect([switches, kept()]).toEqual([[false], [false, false, true, true]]);
  clock.roundEnded();
  expect(kept()).toEqual([true, true, false, false]);
});

test("a crowd is many of the recorded threads, all busy, and fewer make one after a loss", () => {
  let [runnable, now] = [0, 0];
  const crowd = new Crowd(2, () => runnable);
  const after = (type, count, busy, ms = 100) => {
    for (let record = 0; record < count; record++) crowd.otherRecord(type);
    runnable = busy;
    now += ms;
    crowd.roundBegins(now);
    return crowd.isPresent;
  };
  expect(after(FORK, 4, 1000)).toBe(false);
  // So many new ones are given a moment to start.
  expect(after(FORK, 900, 3, 200)).toBe(true);
  expect([after(FORK, 0, 3, 200), crowd.wasPresent]).toEqual([false, false]);
  expect(after(FORK, 0, 900)).toBe(true);
  expect(after(FORK, 0, 100)).toBe(false);
  expect(after(LOST, 1, 100)).toBe(true);
  expect(after(LOST, 1, 3)).toBe(false);
});
