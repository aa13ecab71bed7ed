import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Makes the cache of `compile-once.sh`. It lasts one run, so a new compiler or header needs no thought. */
export function setup() {
  const cache = mkdtempSync(join(tmpdir(), "stackproof-builds-"));
  // Some tests compile as an ordinary user.
  chmodSync(cache, 0o1777);
  process.env.STACKPROOF_TEST_BUILDS = cache;
  return () => rmSync(cache, { recursive: true, force: true });
}
