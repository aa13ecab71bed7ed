/** Python, Java and Node, read from their memory by `record`, with no flags. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { lineAt } from "../../src/binary/runtimes/python/line-table.ts";
import { shellIn } from "../cures/shell.ts";
import { outputOf, stacksOf } from "../support/names.ts";
import { perfRefused, run, scratchFolder } from "../support/tools.ts";
import { isTrusted, score } from "./chains.ts";
import { installed, python, source } from "./installed.ts";

const parent = scratchFolder();
const isUnreadable = perfRefused || process.arch !== "x64";
const newShell = () => shellIn(parent, process.getuid() === 0 ? "root" : "user");
const ownFrames = ({ frames }, file) => frames.filter((frame) => frame.file?.endsWith(file));
const topOf = (folder, args) => JSON.parse(outputOf(folder, ["top", "--json", "--hide-runtime", ...args]));
const shareOf = (samples, test) => samples.filter(test).length / samples.length;

const PYTHONS = { "3.11": "/usr/bin/python3.11" };
for (const version of ["3.10", "3.12", "3.13", "3.14", "newest"]) PYTHONS[version] = python(version);
const JAVAS = { 17: "java", 21: installed("jdk-21", "bin/java"), 25: installed("jdk-25", "bin/java") };
const NODES = { 20: "node", 22: installed("node-22", "bin/node"), 24: installed("node-24", "bin/node") };

describe.skipIf(isUnreadable)("a process that runs already has its true chains and lines:", () => {
  const java = `-XX:-UsePerfData -cp . Shop`;
  test.for([
    ["Python 3.11", `${PYTHONS["3.11"]} ${source("shop.py")}`, "shop.py", [11, 12]],
    ...Object.entries(JAVAS).map(([version, path]) => [`Java ${version}`, path && `${path} ${java}`, "Shop.java", [7]]),
    ...Object.entries(NODES).map(([version, path]) => [
      `Node ${version}`,
      path && `${path} ${source("shop.js")}`,
      "shop.js",
      [4],
    ]),
  ])("%s", async ([name, command, file, lines], { skip }) => {
    if (!command) skip();
    const { run, start, folder, env } = newShell();
    if (name.startsWith("Java")) run(`cp ${shopClass()} .`);
    onTestFinished(await start(`sh -c 'echo; exec ${command} 1000000000'`));
    const busyFor = (ticks) =>
      `sh -c 'cpu() { cut -d" " -f14 /proc/${env.PID}/stat; }; end=$(($(cpu) + ${ticks})); while [ $(cpu) -lt $end ]; do sleep 0.05; done'`;
    run(`${busyFor(30)}; stackproof record -p $PID -- ${busyFor(60)}`);
    const samples = stacksOf(folder, []);
    const { work, trueShare, impossibleShare } = score(samples);
    expect(work).toBeGreaterThan(100);
    expect(trueShare).toBeGreaterThanOrEqual(0.95);
    expect(impossibleShare).toBeLessThanOrEqual(0.01);
    const scans = samples.map((sample) => ownFrames(sample, file)[0]).filter((frame) => /\bscan\b/.test(frame?.symbol));
    expect(shareOf(scans, ({ line }) => lines.includes(line))).toBeGreaterThan(0.8);
  });
});

let compiledShop: string | undefined;
function shopClass() {
  compiledShop ??= (({ run, folder }) => run(`javac -d . ${source("Shop.java")}`) + join(folder, "Shop.class"))(
    newShell(),
  );
  return compiledShop;
}

describe.each(Object.entries(PYTHONS))("Python %s", (_, path) => {
  test.skipIf(!path)("its line tables are read as it reads them", () => {
    const minor = Number(run(path, ["-c", "import sys; print(sys.version_info[1])"]));
    const ranges = JSON.parse(run(path, [source("lines.py")])).flatMap(([table, first, lines]) =>
      lines.map(([start, , line]) => [lineAt(Buffer.from(table, "hex"), first, minor, start) ?? 0, line ?? 0]),
    );
    expect(ranges.length).toBeGreaterThan(1000);
    expect(ranges.filter(([ours, theirs]) => ours !== theirs)).toEqual([]);
  });

  test.skipIf(isUnreadable || !path)("calls that end before they are read keep their callers", () => {
    const { run, folder } = newShell();
    run(`stackproof record -- ${path} -I ${source("brief.py")} 20`);
    const samples = stacksOf(folder, []).filter((sample) =>
      ownFrames(sample, "brief.py").some(({ symbol }) => symbol === "turns"),
    );
    const chainOf = (sample) =>
      ownFrames(sample, "brief.py")
        .map(({ symbol }) => symbol)
        .join(" ");
    const TRUE =
      /^(first calls_first |second calls_second |first items |(calls_\w+|items) )?turns (descend ){21}<module>/;
    expect(samples.length).toBeGreaterThan(200);
    expect(shareOf(samples, isTrusted)).toBeGreaterThan(0.7);
    expect(shareOf(samples.filter(isTrusted), (sample) => TRUE.test(chainOf(sample)))).toBeGreaterThan(0.98);
    for (const leaf of ["first", "second"])
      expect(shareOf(samples, (sample) => chainOf(sample).startsWith(leaf))).toBeGreaterThan(0.03);
  });
});

describe.skipIf(isUnreadable)("record", () => {
  test.skipIf(!PYTHONS["3.12"])("leaves Python its depth of recursion and its environment", () => {
    const script = `import os; f = lambda n: f(n - 1) if n else sorted(os.environ); print(f(900))`;
    const { run } = newShell();
    const [alone, recorded] = ["", "stackproof record --stderr --"].map((prefix) =>
      run(`${prefix} ${PYTHONS["3.12"]} -c '${script}'`),
    );
    expect(recorded).toBe(alone);
  });

  test("counts an interpreted Java method in the totals, and as the caller", () => {
    const { run, folder } = newShell();
    run(`javac -d . ${source("Serving.java")}; stackproof record -- java Serving`);
    const { functions, callers } = topOf(folder, ["--callers", "Serving.work"]);
    const totalOf = (name) => functions.find((row) => row.function === `Serving.${name}(long)`).total;
    expect(totalOf("request") / totalOf("work")).toBeGreaterThan(0.99);
    expect(JSON.stringify(callers).match(/"function":"[^"]*/g)[1]).toContain("Serving.request");
  });

  test("gives an inlined JavaScript function its own file, and keeps namesakes apart", () => {
    const { run, folder } = newShell();
    const loop = (factor) => `run(s) { for (let i = 0; i < 200; i++) s = (s * ${factor} + i) % 1000003; return s; }`;
    run("mkdir -p node_modules/@shop/sums");
    writeFileSync(
      join(folder, "node_modules/@shop/sums/index.js"),
      `\n\nexports.A = class { ${loop(31)} };\nexports.B = class { ${loop(17)} };`,
    );
    writeFileSync(
      join(folder, "main.js"),
      `const { A, B } = require("@shop/sums"), a = new A(), b = new B();\nfunction outer(s) { return a.run(a.run(a.run(s))) + b.run(s); }\nnew Array(1e5).fill(1).map(outer);`,
    );
    run("stackproof record -- node main.js");
    const { lines, functions, modules } = topOf(folder, ["--by", "line"]);
    expect(lines.slice(0, 2).map(({ file, line }) => `${file.slice(folder.length)}:${line}`)).toEqual(
      [3, 4].map((line) => `/node_modules/@shop/sums/index.js:${line}`),
    );
    const [first, second] = functions.filter((row) => /^run\b/.test(row.function));
    expect(first.self / second.self).toBeGreaterThan(2);
    expect(modules[0].module).toBe("@shop/sums");
  });

  test("follows a source map", () => {
    const { run, folder } = newShell();
    const callback = (turns) =>
      `[1].map((s: number) => {\n  for (let i = 0; i < ${turns}; i++) s = (s * 31 + i) % 1000003;\n  return s;\n}).forEach(console.log);`;
    writeFileSync(join(folder, "app.ts"), `type N = number;\n${callback(4e7)}\n\n${callback(1.5e7)}\n`);
    const esbuild = join(import.meta.dirname, "../../node_modules/.bin/esbuild");
    run(`${esbuild} app.ts --minify --sourcemap --outfile=out/app.js; stackproof record -- node out/app.js`);
    const rows = topOf(folder, ["--by", "line"]).lines.slice(0, 2);
    expect(rows.map((row) => `${row.function} ${row.file}:${row.line}`)).toEqual([
      `(anonymous) app.ts:2 ${folder}/app.ts:3`,
      `(anonymous) app.ts:7 ${folder}/app.ts:8`,
    ]);
  });

  test.skipIf(!PYTHONS["3.12"])("falls back on flags without stack copies, and says what they cost", () => {
    const { attempt, folder } = newShell();
    const { stdout, stderr } = attempt(
      `stackproof record --stderr -g -- ${PYTHONS["3.12"]} -c 'import os; print(os.getpid(), os.environ["PYTHONPERFSUPPORT"]); os.remove(f"/tmp/perf-{os.getpid()}.map")'`,
    );
    expect(stdout, folder).toMatch(/ 1\n$/);
    expect(stderr.replace(/\s+/g, " ")).toMatch(/memory will not be read.*calls will be slower/);
  });
});
