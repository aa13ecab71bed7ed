import { expect, test } from "vitest";
import { defaultWeight, FORMATS } from "../../src/output/export/formats.ts";

const recordedWith = (run) => ({
  recording: { run },
  events: [{ commonPeriod: undefined }],
  traces: { length: 1, event: [0], count: [2] },
});

test.each(["isPaced", "wasSlowed", "wasCrowded"])("every export weighs by period once the rate changed: %s", (fact) => {
  for (const format of Object.values(FORMATS).filter(({ byPeriod }) => byPeriod))
    expect(defaultWeight(format, recordedWith({ [fact]: true })).weight).toBe("period");
  expect(defaultWeight(FORMATS.folded, recordedWith({})).weight).toBe("samples");
});
