import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const output = (...args) => stackproof(folder, args);
const read = (name) => readFileSync(join(folder, name), "utf8");

describe.skipIf(perfRefused)("compare", () => {
  beforeAll(() => run("gcc", ["-O1", "-g", "-o", "app", program("compare-stages.c")], { cwd: folder }));

  test("finds the slower function, fails the gate, and keeps runs that diff reads alike", () => {
    const flags = "--json -o runs --fail-over 5 --markdown pr.md --svg c.svg --html c.html".split(" ");
    const { stdout, stderr, status } = output("compare", "./app 61 61", "./app 61 91", ...flags);
    const report = JSON.parse(stdout);
    expect([status, report.verdict, report.runs]).toEqual([1, "slower", 10]);
    expect(stderr).toMatch(/^error: CPU time changed by .* over 5%\n$/m);
    expect(stderr).not.toContain("decoded");
    expect(Math.abs(report.change.percent - 24.4)).toBeLessThan(3);
    const verdictOf = (name) => report.functions.find((row) => row.function === name).verdict;
    expect([verdictOf("encode"), verdictOf("decode")]).toEqual(["slower", expect.stringMatching(/same|undecided/)]);

    expect(readdirSync(join(folder, "runs/after"))).toHaveLength(10);
    const again = JSON.parse(output("diff", "runs/before", "runs/after", "--json").stdout);
    const gist = ({ change, wall, functions }) => [change, wall, functions.slice(0, 2)];
    expect(gist(again)).toEqual(gist(report));
    expect(output("diff", "--markdown", "runs/before", "runs/after").stdout).toMatch(
      /^### Slower: CPU time grew by 2\d%/,
    );
    for (const name of ["pr.md", "c.svg", "c.html"]) expect(read(name)).not.toContain("61 91");
    expect(read("pr.md")).toMatch(/\| `encode` in `app` \|.*\| slower \|/);
    expect(output("compare", "./app 1 1", "./app 1 1", "-o", "runs")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("not empty"),
    });
  });

  test("says when the time moved into waiting, and prepares each run", () => {
    const { stdout } = output(
      "compare",
      "-r",
      "4",
      "-w",
      "0",
      "-p",
      "echo a >> log",
      "-p",
      "echo b >> log",
      "./app 20 20",
      "./app 20 20 900",
    );
    expect(stdout).toMatch(/wall time .* slower\n.*Time moved into waiting/s);
    expect(read("log").replaceAll("\n", "")).toMatch(/^(ab|ba){4}$/);
  });

  test("samples both sides at one rate, though only one has short tasks", () => {
    const loop = "for i in $(seq 150); do /bin/true; done";
    const { before, after } = JSON.parse(output("compare", "-r", "1", "--json", loop, "./app 50 50").stdout);
    const [earlier, later] = [before, after].map(({ total, samples }) => total / samples);
    expect(earlier).toBeLessThan(500_000);
    expect(Math.abs(Math.log(later / earlier))).toBeLessThan(Math.log(1.5));
  });

  test("a failed run stops it with its last output, and a crash is never faster", () => {
    const commands = ["./app 20 60", "./app 20 60 0 crash"];
    expect(output("compare", ...commands)).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringMatching(/^decoded\n.*SIGSEGV/),
    });
    const ignored = output("compare", ...commands, "-i", "-r", "2", "-w", "0", "-o", "crash", "--json");
    expect([ignored.status, JSON.parse(ignored.stdout).verdict]).toEqual([0, "undecided"]);
    expect(output("diff", "crash/before/1.data", "crash/after/1.data", "--fail-over", "15")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("Undecided: the later command was ended by SIGSEGV"),
    });
  });
});
