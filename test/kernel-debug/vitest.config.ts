import { defineConfig } from "vitest/config";

// The tests that need the kernel's debug package, which the first run downloads.
export default defineConfig({ test: { include: ["test/kernel-debug/*.test.ts"], testTimeout: 180_000 } });
