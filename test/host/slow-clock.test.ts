import { expect, test } from "vitest";
import { Crowd } from "../../src/live/recorder/crowd.ts";
import { Flood } from "../../src/live/recorder/flood.ts";
import { SlowClock, slowestPeriod, slowPeriod } from "../../src/live/recorder/slow-clock.ts";

const USUAL = 853_970;
const [LOST, FORK] = [2, 7];

test("only the samples of the wanted period count, late ones too, and the other twins are off", () => {
  const periods = [USUAL, slowPeriod(USUAL), slowestPeriod(USUAL)];
  const running = new Set([USUAL]);
  let wanted = USUAL;
  const clock = new SlowClock(
    0,
    USUAL,
    () => wanted,
    (period, isOn) => (isOn ? running.add(period) : running.delete(period)),
  );
  const keeps = (period) => clock.keeps({ pid: 1, period, timeLow: 0, timeHigh: 2 ** 30 }, { index: 0 });
  for (wanted of [...periods.toReversed(), periods[1]]) {
    clock.roundEnded();
    expect([...running]).toEqual([wanted]);
    expect([...periods, ...periods.map((period) => 3 * period)].filter(keeps)).toEqual([wanted, 3 * wanted]);
  }
});

test("a flood is switches that cost a tenth of the time, by the sampled threads' own counts", () => {
  const floodsAt = (costMs, ...phases) => {
    const counts = { runningNs: 0, turns: 0 };
    const flood = new Flood(
      0,
      false,
      () => costMs,
      () => ({ ...counts }),
    );
    let now = performance.now();
    return phases.map(({ busy, perMs }) => {
      for (let round = 0; round < 50; round++) {
        counts.runningNs += busy * 20e6;
        counts.turns += 20 * perMs;
        flood.sample({ pid: 1, tid: 1, period: busy * 20e6 }, { index: 0 });
        now += 20;
        flood.roundEnded(now);
      }
      return flood.isPresent;
    });
  };
  const [calm, server, mostlyAsleep] = [
    { busy: 1, perMs: 1 },
    { busy: 0.5, perMs: 30 },
    { busy: 0.01, perMs: 1 },
  ];
  expect(floodsAt(0.008, calm, mostlyAsleep, server, calm)).toEqual([false, false, true, false]);
  expect(floodsAt(0.0003, server)).toEqual([false]);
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
