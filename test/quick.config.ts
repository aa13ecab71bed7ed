import { defineConfig } from "vitest/config";

// The tests that need no fresh build, perf, compiler or other tool. They share one copy of the source, which is slow to load.
export default defineConfig({
  test: {
    include: [
      "test/drawn/*.test.ts",
      "test/accuracy/scoring.test.ts",
      "test/binary/intervals.test.ts",
      "test/binary/store.test.ts",
      "test/cfi/expression.test.ts",
      "test/cli/layout.test.ts",
      "test/cures/coverage.test.ts",
      "test/plan/plan.test.ts",
      "test/host/condition.test.ts",
      "test/profile/tables.test.ts",
      "test/questions/waits.test.ts",
      "test/runtimes/names.test.ts",
      "test/text/excerpts.test.ts",
      "test/text/tracers.test.ts",
    ],
    isolate: false,
    testTimeout: 60_000,
  },
});
