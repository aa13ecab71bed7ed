import { readdirSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { shellIn } from "../cures/shell.ts";
import { reportOf, stacksOf } from "../support/names.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { lastStacksOf, score } from "./chains.ts";
import { buildDotnet, buildGo, DOTNET, ERLANG, GO, python, source } from "./installed.ts";

const parent = scratchFolder();
const withPython = (version) =>
  python(version) && `env OPENBLAS_NUM_THREADS=1 ${python(version)} ${source("shop.py")} 400`;

/** Inlining is switched off for the program's own functions, so that the true chain has every one of them. */
const PROGRAMS = [
  { name: "Python 3.12", command: withPython("3.12"), verdict: "plausible", machinery: "_PyEval_EvalFrameDefault" },
  {
    name: "the newest Python",
    command: withPython("newest"),
    verdict: "plausible",
    machinery: "_PyEval_EvalFrameDefault",
  },
  {
    name: "Java",
    build: (shell) => shell.run(`javac -d . ${source("Shop.java")}`),
    command: "java -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Shop::*' Shop 6000",
    verdict: "plausible",
    machinery: "JavaMain",
  },
  {
    name: "Node",
    command: `node --no-turbo-inlining ${source("shop.js")} 3000`,
    verdict: "plausible",
    machinery: "Builtins_JSEntry",
  },
  {
    name: "Go",
    build: ({ folder }) => buildGo(folder, ["-ldflags=-s -w", "-o", "shop", source("shop.go")]),
    command: GO && "./shop 5000",
    verdict: "whole",
    machinery: "runtime.main",
  },
  {
    name: ".NET",
    build: ({ folder }) => buildDotnet(folder, "Shop"),
    command: DOTNET && `${DOTNET}/dotnet Shop.dll 4000`,
    verdict: "whole",
    machinery: "coreclr_execute_assembly",
  },
];

for (const { name, build, command, verdict, machinery } of PROGRAMS) {
  describe.skipIf(perfRefused || !command)(name, () => {
    const shell = shellIn(parent, process.getuid() === 0 ? "root" : "user");
    const { folder } = shell;
    let before: string[];
    let output: string;
    beforeAll(() => {
      build?.(shell);
      before = readdirSync(folder);
      output = shell.run(`stackproof record --stderr -- ${command}`);
    }, 300_000);

    test("plain record gives the true chains", () => {
      const samples = lastStacksOf(folder, []);
      const { work, trueShare, impossibleShare } = score(samples);
      expect(work).toBeGreaterThan(150);
      expect(trueShare).toBeGreaterThanOrEqual(0.95);
      expect(impossibleShare).toBeLessThanOrEqual(0.005);
      const scans = samples.filter(({ frames }) => frames.some(({ symbol }) => /\bscan\b/.test(symbol)));
      expect(scans.filter((sample) => sample.verdict === verdict).length).toBeGreaterThan(0.95 * scans.length);
    });

    test("record adds nothing to the program's output, or to its folder", () => {
      expect(output).toMatch(/^\d+\n$/);
      const added = readdirSync(folder).filter((file) => !before.includes(file) && !file.startsWith("."));
      expect(added).toEqual(["perf.data"]);
    });

    test("--hide-runtime takes out the runtime's frames, and no others", () => {
      const isOwn = ({ frames }) => frames.some(({ symbol }) => /\bhandle\b/.test(symbol));
      const [all, hidden] = [[], ["--hide-runtime"]].map((flags) => stacksOf(folder, flags).filter(isOwn));
      const count = (samples, test) => samples.flatMap(({ frames }) => frames.filter(test)).length;
      const isMachinery = ({ symbol }) => symbol === machinery;
      const isKept = ({ space, module, symbol }) =>
        space === "kernel" || /\/libc\.so|numpy\/.*\.so/.test(module) || /\b(handle|parse|scan|order)\b/.test(symbol);
      expect(count(all, isMachinery)).toBeGreaterThan(100);
      expect(count(hidden, isMachinery)).toBe(0);
      expect(count(hidden, isKept)).toBe(count(all, isKept));
    });

    test("perf record -g passes no impossible stack, and its first cure gives the true chains", () => {
      shell.run(`rec -g -o plain.data -- ${command}`);
      const [cure] = reportOf(folder, ["plain.data"]).findings[0].cures;
      const plain = lastStacksOf(folder, ["plain.data"]);
      expect(score(plain).impossibleShare).toBeLessThanOrEqual(0.005);
      shell.run(cure.command);
      const isRepair = cure.command.includes("--repair");
      const cured = score(
        lastStacksOf(folder, isRepair ? ["plain.data", "--repair"] : [/ -o (\S+)/.exec(cure.command)[1]]),
      );
      expect(cured.trueShare).toBeGreaterThanOrEqual(0.95);
      expect(cured.impossibleShare).toBeLessThanOrEqual(0.005);
    });
  });
}

test.skipIf(perfRefused || !ERLANG)("Erlang gets its flag, although erl is a script", () => {
  const shell = shellIn(parent, process.getuid() === 0 ? "root" : "user");
  shell.run(`${ERLANG}/erlc ${source("shop.erl")}`);
  // On a busy machine its schedulers yield so often that `record` would lower the rate.
  shell.run(`stackproof record -F 1171 -- ${ERLANG}/erl -noshell -run shop main 4000`);
  const samples = lastStacksOf(shell.folder, []);
  const { work, trueShare, impossibleShare } = score(samples);
  expect(work).toBeGreaterThan(150);
  // A function has no frame while it makes a tail call, and the walk then skips its caller.
  expect(trueShare).toBeGreaterThan(0.6);
  expect(impossibleShare).toBeLessThanOrEqual(0.005);
});

test.skipIf(perfRefused || !ERLANG)(
  "Erlang's code shows that it keeps frame pointers, when the command does not",
  () => {
    const shell = shellIn(parent, process.getuid() === 0 ? "root" : "user");
    shell.run(`${ERLANG}/erlc ${source("shop.erl")}`);
    shell.run(`ERL_FLAGS='+JPperf true' rec -g -k mono -- ${ERLANG}/erl -noshell -run shop main 4000`);
    const own = lastStacksOf(shell.folder, []).filter(({ frames }) => frames[0]?.symbol?.startsWith("shop:"));
    expect(own.length).toBeGreaterThan(20);
    expect(own.filter(({ verdict }) => verdict === "unknown").length / own.length).toBeLessThan(0.2);
  },
);
