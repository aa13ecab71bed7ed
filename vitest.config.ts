import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Tests compile and record real programs, which takes seconds on a busy machine.
export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/kernel-debug/**"],
    globalSetup: "test/support/global-setup.ts",
    // The default keeps one CPU free, which on two runs one file at a time. More than four need much memory.
    maxWorkers: Math.min(4, availableParallelism()),
    testTimeout: 180_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
