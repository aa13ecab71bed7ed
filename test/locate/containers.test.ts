import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { COMPILE_SPIN, findingOf, outputOf, reportOf, shell, symbolsOf } from "../support/names.ts";
import { bareEnvironment, perfRefused, record, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const APP = join(folder, "app");
const UNSHARE = ["unshare", ...(process.getuid() === 0 ? [] : ["-r"]), "--mount", "--pid", "--kill-child"];
const namespacesRefused = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), "true"]).status !== 0;
if (namespacesRefused) console.warn("Skipping container tests, because the kernel refuses new namespaces");

/** A command in its own mount and pid namespaces, where `source` is mounted over `target`. */
const contained = (source, target, command) => [
  ...UNSHARE,
  "sh",
  "-c",
  'mount --bind "$0" "$1"; shift; exec "$@"',
  source,
  target,
  ...command,
];

const INNER_APP = `${folder}/root${APP}`;
const containedApp = (...args) => contained(INNER_APP, APP, [APP, ...args]);

/** Starts a command that outlives its recording, and gives the pid that the host sees. */
async function start(command, isReady) {
  const outer = spawn(command[0], command.slice(1), { env: bareEnvironment(folder), cwd: folder, stdio: "ignore" });
  onTestFinished(() => outer.kill("SIGKILL") && once(outer, "exit"));
  const inner = () => readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, "utf8").trim();
  await expect
    .poll(() => inner() && isReady(readFileSync(`/proc/${inner()}/comm`, "utf8")), { timeout: 20_000 })
    .toBe(true);
  return inner();
}

const SCRIPT = "function churn(s){for(let i=0;i<1e6;i++)s=(s*31+i)|0;return s}";
const node = (milliseconds) => [
  process.execPath,
  "--perf-basic-prof",
  "--no-logfile-per-isolate",
  "--logfile=/dev/null",
  "-e",
  `${SCRIPT};for(let s=1,end=Date.now()+${milliseconds};Date.now()<end;)s=churn(s)`,
];
const hasChurn = (symbols) => [...symbols].some((name) => name?.includes("churn"));

describe.skipIf(perfRefused || namespacesRefused)("a process in its own mount and pid namespaces", () => {
  beforeAll(() => {
    shell(folder, `mkdir -p root${folder} root/tmp live-tmp; ${COMPILE_SPIN} -DNAME=on_host -o app`);
    shell(folder, `${COMPILE_SPIN} -DNAME=in_container -o ${INNER_APP}`);
  });

  describe.each([
    ["the build id of the host's file", []],
    ["no build id", ["-B"]],
    ["its true build id", ["--buildid-mmap"]],
  ])("recorded with %s", (_, options) => {
    const recording = `gone${options}.data`;
    beforeAll(() => void record(folder, recording, ["-g", ...options], containedApp()));

    test("never takes names from the host's file", () => {
      expect(symbolsOf(folder, [recording])).not.toContain("on_host");
      expect(findingOf(reportOf(folder, [recording]), "wrong-binary").culprits[0].module).toBe(APP);
    });

    test("is named through --symfs, and from an archive made with it", () => {
      expect(symbolsOf(folder, [recording, "--symfs", "root"])).toContain("in_container");
      outputOf(folder, ["archive", recording, "--symfs", "root", "--with-recording", "-o", "right.tar"]);
      expect(symbolsOf(folder, ["right.tar"])).toContain("in_container");
    });

    test("does not get the host's names by way of an archive", () => {
      outputOf(folder, ["archive", recording, "--with-recording", "-o", "wrong.tar"]);
      expect(symbolsOf(folder, ["wrong.tar"])).not.toContain("on_host");
    });
  });

  test("is found by build id anywhere under --debug-dir", () => {
    const recording = record(folder, "ids.data", ["-g", "--buildid-mmap"], containedApp());
    expect(symbolsOf(folder, [recording, "--debug-dir", "root"])).toContain("in_container");
  });

  test("is found by its inode under --debug-dir, when it has no build id", () => {
    expect(symbolsOf(folder, ["gone-B.data", "--debug-dir", "root"])).toContain("in_container");
  });

  test("is read through its own root while it lives", async () => {
    const pid = await start(containedApp("30000000000"), (comm) => comm === "app\n");
    const recording = record(folder, "live.data", ["-g", "-B", "-p", pid], ["sleep", "0.2"]);
    expect(symbolsOf(folder, [recording])).toContain("in_container");
  });

  test("has its perf map found under the pid that it sees, while it lives", async () => {
    const pid = await start(
      contained(`${folder}/live-tmp`, "/tmp", node(60_000)),
      (comm) => !/^(sh|unshare)/.test(comm),
    );
    await expect
      .poll(() => readFileSync(`${folder}/live-tmp/perf-1.map`, "utf8"), { timeout: 20_000 })
      .toContain("churn");
    expect(hasChurn(symbolsOf(folder, [record(folder, "jit.data", ["-g", "-p", pid], ["sleep", "0.3"])]))).toBe(true);
  });

  test("has its perf map found under --symfs after it has gone", () => {
    const recording = record(folder, "jit-gone.data", ["-g"], contained(`${folder}/root/tmp`, "/tmp", node(300)));
    expect(hasChurn(symbolsOf(folder, [recording]))).toBe(false);
    expect(hasChurn(symbolsOf(folder, [recording, "--symfs", "root"]))).toBe(true);
  });
});

describe.skipIf(perfRefused)("a file that was replaced after the recording", () => {
  test("is used if it is the same build", () => {
    shell(folder, `${COMPILE_SPIN} -o same`);
    const recording = record(folder, "same.data", ["-g"], ["./same"]);
    shell(folder, "sleep 0.05; cp same copy; mv copy same");
    expect(symbolsOf(folder, [recording])).toContain("spin");
  });

  test("is used if every file is, as on a twin of the host", () => {
    shell(folder, `${COMPILE_SPIN} -static -o twin`);
    const recording = record(folder, "twin.data", ["-g"], ["./twin"]);
    shell(folder, `cp twin copy; mv copy twin; sleep 0.05; touch ${recording}`);
    expect(symbolsOf(folder, [recording])).toContain("spin");
  });

  test("is refused if it was written over and no build id tells", () => {
    shell(folder, `${COMPILE_SPIN} -o over; ${COMPILE_SPIN} -DNAME=impostor -o next`);
    const recording = record(folder, "over.data", ["-g", "-B"], ["./over"]);
    expect(symbolsOf(folder, [recording])).toContain("spin");
    shell(folder, "cat next > over");
    expect(symbolsOf(folder, [recording])).not.toContain("impostor");
  });
});
