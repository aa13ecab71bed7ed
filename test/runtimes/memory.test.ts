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

describe.skipIf(isUnreadable)("Python's chains are true", () => {
  test.for(["3.10", "3.11", "3.14"])("in a child, in threads and in coroutines, under %s", (version, { skip }) => {
    if (!PYTHONS[version]) skip();
    const { run, folder } = newShell();
    run(`stackproof record -- ${PYTHONS[version]} ${source("concurrent_work.py")}`);
    const chains = stacksOf(folder, [])
      .filter(isTrusted)
      .map((sample) => ownFrames(sample, "concurrent_work.py").map(({ symbol }) => symbol))
      .filter(([leaf]) => leaf === "spin")
      .map((names) => names.filter((name) => !name.startsWith("<module>")).join(" "));
    const TRUE = ["spin in_child", "spin in_thread", "spin step_a task_a", "spin step_b task_b"];
    for (const chain of TRUE)
      expect(
        shareOf(chains, (found) => found === chain),
        chain,
      ).toBeGreaterThan(0.05);
    expect(shareOf(chains, (found) => TRUE.includes(found))).toBeGreaterThan(0.97);
  });

  test("when functions take each other's addresses", () => {
    const { run, folder } = newShell();
    run(`stackproof record -- ${PYTHONS["3.11"]} ${source("turns.py")}`);
    const turns = stacksOf(folder, ["--hide-runtime"])
      .flatMap(({ frames }) => /^step(\d+)$/.exec(frames[0]?.symbol)?.[1] ?? [])
      .map(Number);
    expect(new Set(turns).size).toBeGreaterThan(24);
    expect(turns).toEqual(turns.toSorted((a, b) => a - b));
  });
});

describe.skipIf(isUnreadable)("record", () => {
  test("shows the program's functions first, and a runtime's own work as one row each", () => {
    const { run, folder } = newShell();
    const script =
      "(function hoard() { for (let all = [], n = 0; n < 3e6; n++) all[n % 4e5] = { n }; })(); require('typescript').transpile('let a: 1')";
    const modules = join(import.meta.dirname, "../../node_modules");
    const shown = run(`stackproof record -- env NODE_PATH=${modules} node -e "${script}"`);
    expect(shown).toContain("(garbage collector)");
    expect(shown).not.toMatch(/v8::|Builtins_/);
    const rows = topOf(folder, []).functions.filter(({ self }) => self > 0);
    expect(rows.map((row) => row.function)).toEqual(expect.arrayContaining(["hoard", "(JIT compiler)"]));
    expect(rows.filter((row) => /Scavenge|::compiler::/.test(row.function))).toEqual([]);
  });

  test("a callback that a comment has moved is still one function", () => {
    const { run, folder } = newShell();
    const script = "setImmediate(() => { for (let s = 0, i = 0; i < 2e7; i++) s = (s * 31 + i) % 1000003; });";
    for (const [name, lines] of Object.entries({ before: 1, after: 2 })) {
      writeFileSync(join(folder, "app.js"), "//\n".repeat(lines) + script);
      run(`stackproof record -o ${name}.data -- node app.js`);
    }
    const { functions } = JSON.parse(run("stackproof diff before.data after.data --hide-runtime --json"));
    const rows = functions.filter((row) => /^\(anonymous\) app.js:[23]/.test(row.function));
    expect(rows.map((row) => [row.function, row.before.self > 0, row.after.self > 0])).toEqual([
      ["(anonymous) app.js:3", true, true],
    ]);
  });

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
      `const { A, B } = require("@shop/sums"), a = new A(), b = new B();\nfunction outer(s) { return a.run(a.run(a.run(s))) + b.run(s); }\nnew Array(3e5).fill(1).map(outer);`,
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

  test.each([
    ["record", [3, 8]],
    ["record --perf", [null, null]],
  ])("%s follows a source map, and gives only the lines that it is sure of", (command, [first, second]) => {
    const { run, folder } = newShell();
    const callback = (turns) =>
      `[1].map((s: number) => {\n  for (let i = 0; i < ${turns}; i++) s = (s * 31 + i) % 1000003;\n  return s;\n}).forEach(console.log);`;
    writeFileSync(join(folder, "app.ts"), `type N = number;\n${callback(4e7)}\n\n${callback(1.5e7)}\n`);
    const esbuild = join(import.meta.dirname, "../../node_modules/.bin/esbuild");
    run(`${esbuild} app.ts --minify --sourcemap --outfile=out/app.js; stackproof ${command} -- node out/app.js`);
    const rows = topOf(folder, ["--by", "line"]).lines.slice(0, 2);
    expect(rows.map((row) => `${row.function} ${row.file}:${row.line}`)).toEqual([
      `(anonymous) app.ts:2 ${folder}/app.ts:${first}`,
      `(anonymous) app.ts:7 ${folder}/app.ts:${second}`,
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
