import { defineConfig } from "vitest/config";

// Tests compile and record real programs, which takes seconds on a busy machine.
export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/kernel-debug/**"],
    testTimeout: 180_000,
    hookTimeout: 300_000,
  },
});
