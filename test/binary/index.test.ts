import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { bareEnvironment, perfRefused, record, run, scratchFolder, stackproof } from "../support/tools.ts";

// The padding makes it large enough to get an index.
const SOURCE = `
const char padding[1 << 19] = {1};
volatile unsigned long sink;
namespace maths {
inline __attribute__((always_inline)) void first_name(unsigned long n) { while (n--) sink = sink * 31 + padding[n & 7]; }
}
extern const char *const keep = padding;
__attribute__((noinline)) void outer() { maths::first_name(200000000); }
int main() { outer(); return 0; }
`;

describe.skipIf(perfRefused)("the index of a binary", () => {
  const folder = scratchFolder();
  const QUESTIONS = [["stacks", "--repair", "--format", "folded"], ["stacks"], ["check", "--json", "-v"]];
  const ask = (cache, question) => {
    const env = { ...bareEnvironment(folder), XDG_CACHE_HOME: join(folder, cache) };
    const { stdout, stderr, status } = stackproof(folder, [...question, "app.data"], { env });
    expect(status).toBe(0);
    return stdout + stderr;
  };
  const answers = (cache) => QUESTIONS.map((question) => ask(cache, question)).join("\n");
  const filesIn = (cache) => {
    const index = join(folder, cache, "stackproof/index");
    return readdirSync(index).map((name) => join(index, name));
  };

  beforeAll(() => {
    writeFileSync(join(folder, "app.cpp"), SOURCE);
    run("g++", ["-O2", "-g", "-fno-omit-frame-pointer", "-o", "app", "app.cpp"], { cwd: folder });
    record(folder, "app.data", ["-g"], ["./app"]);
  });

  test("changes no answer, be it missing, complete or damaged", () => {
    writeFileSync(join(folder, "not-a-folder"), "");
    const without = answers("not-a-folder");
    expect(/^.*first_name.*$/m.exec(without)?.[0]).toMatch(/;outer\(\);maths::first_name\(unsigned long\) /);
    expect(answers("cache") === without).toBe(true);
    const inodes = () => filesIn("cache").map((path) => statSync(path).ino);
    const learnt = inodes();
    expect(learnt.length).toBeGreaterThanOrEqual(2);
    expect(answers("cache") === without).toBe(true);
    // Whatever is learnt again replaces its file.
    expect(inodes()).toEqual(learnt);
    for (const path of filesIn("cache")) truncateSync(path, statSync(path).size - 1);
    expect(answers("cache") === without).toBe(true);
  });

  test("is not used for other bytes with the same path, size and build id", () => {
    expect(ask("stale", QUESTIONS[0])).toContain("first_name");
    const path = join(folder, "app");
    writeFileSync(path, readFileSync(path, "latin1").replaceAll("first_name", "other_name"), "latin1");
    const after = ask("stale", QUESTIONS[0]);
    expect(after).toContain("maths::other_name");
    expect(after).not.toContain("first_name");
  });
});
