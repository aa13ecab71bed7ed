/** What a cluster's `ulimit`, a full heap and an impatient user do to a run. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { isDamage, isOutOfMemory } from "../../src/util/errors.ts";
import { compressed, fileFormat, rawRecord } from "../support/perf-data-writer.ts";
import { bareEnvironment, CLI, perfRefused, program, ROOT, run, scratchFolder, stackproof } from "../support/tools.ts";
import { BASE, buildProgram, event, recordingOf, sampleOf, times } from "./handmade.ts";

const folder = scratchFolder();
const { path, start, after } = buildProgram(folder);
const save = (name, bytes) => fs.writeFileSync(join(folder, name), bytes);
const environment = { ...bareEnvironment(folder), TMPDIR: join(folder, "tmp") };
const options = { cwd: folder, env: environment, encoding: "utf8" };
const inShell = (script) =>
  spawnSync("bash", ["-c", `sp() { "$0" '${CLI}' "$@"; }; ${script}`, process.execPath], options);
const leftovers = () => [
  ...fs.readdirSync(environment.TMPDIR),
  ...fs.readdirSync(folder).filter((name) => name.endsWith(".tmp")),
];

fs.mkdirSync(environment.TMPDIR);
save("perf.data", recordingOf(path, [sampleOf([start("leaf"), after("recurse", "leaf")])]));

describe.each([4, 8])("under ulimit -v of %i GB", (gigabytes) => {
  const limit = `ulimit -v ${gigabytes << 20};`;

  test("zstd inside xz is read, and C++ is demangled", () => {
    run("g++", ["-O1", "-no-pie", program("text-overloads.cpp"), "-o", "overloads"], options);
    const [, address, mangled] = /^(\w+) [Tt] (_Z\w+)$/m.exec(run("nm", ["overloads"], options));
    const mapping = event.mmap(join(folder, "overloads"), { start: 0x401000, length: 0x1000, offset: 0x1000 });
    save("z.data", fileFormat([event], compressed([mapping, sampleOf([Number.parseInt(address, 16)])], 81)));
    for (const script of ["sp stacks <(xz -c z.data)", "xz -c z.data | sp stacks -", "sp stacks /dev/fd/3 3< z.data"]) {
      const { stdout, stderr } = inShell(`${limit} ${script}`);
      expect(stderr).toBe("");
      expect(JSON.parse(stdout).frames[0].symbol).toBe(run("c++filt", [mangled]).trim());
    }
  });

  test("warnings and the exit status come through", () => {
    const script = "head -c -9 perf.data > cut.data; sp check --fail-under 100 cut.data none.data";
    const [free, limited] = [inShell(script), inShell(`${limit} ${script}`)];
    expect(free).toMatchObject({ status: 2, stderr: expect.stringContaining("warning") });
    expect(limited).toMatchObject({ status: 2, stdout: free.stdout, stderr: free.stderr });
  });

  test.skipIf(perfRefused)("record hands its command the shell's descriptors and variables, and no more", () => {
    const command = "sh -c 'ls /proc/$$/fd >&5; env | grep -E \"STACKPROOF|NODE\" >&5; :' 5>log";
    const [free, limited] = ["", limit].map((first) =>
      inShell(`${first} sp record -o own.data -- ${command} >&2; cat log`),
    );
    expect(free.stdout).toMatch(/^5$/m);
    expect(limited.stdout).toBe(free.stdout);
  });

  test("the library says which flag Node needs", () => {
    const { stdout } = inShell(
      `${limit} "$0" -e 'require("${ROOT}").check("z.data").catch((e) => console.log(e.name, e.message))'`,
    );
    expect(stdout).toMatch(/^InputError .*--disable-wasm-trap-handler\n$/);
  });
});

/** Runs `action` inside the command as it first reads the program, or first writes its output. */
function hooked(action, when = "readSync") {
  const script = `const fs = require("fs"), real = fs.${when};
    fs.${when} = (descriptor, ...rest) => {
      if (/program|elf|\\.tmp$/.test(fs.readlinkSync("/proc/self/fd/" + descriptor))) { ${action} }
      return real(descriptor, ...rest);
    };`;
  save("hook.cjs", script);
  return ["--require", join(folder, "hook.cjs"), CLI];
}

const WRITERS = ["check --html out", "view -o out", "fix -o out", "archive -o out", "stacks --format jsonl -o out"];

describe("running out of memory", () => {
  const FILL_BUFFERS = "for (const kept = []; ; ) kept.push(new Uint8Array(1 << 28));";
  const FILL_HEAP = "for (const kept = []; ; ) kept.push([kept.length + 0.5]);";

  test.each([
    ["buffers", FILL_BUFFERS, "readSync", "ulimit -v 4000000;", ""],
    ["buffers while writing", FILL_BUFFERS, "writeSync", "ulimit -v 4000000;", ""],
    ["the heap while writing", FILL_HEAP, "writeSync", "", "--max-old-space-size=40"],
  ])("for %s gets one line, and leaves nothing", (_, action, when, limit, flag) => {
    save("out", "good");
    const { status, stderr } = inShell(
      `ulimit -c 0; ${limit} "$0" ${flag} ${hooked(action, when).join(" ")} stacks --format jsonl -o out`,
    );
    expect(stderr).toMatch(/^error: out of memory.*--pid.*\n$/);
    expect([status, fs.readFileSync(join(folder, "out"), "utf8"), leftovers()]).toEqual([2, "good", []]);
  });

  test.each([() => new ArrayBuffer(2 ** 52), () => "x".repeat(2 ** 30)])(
    "is never taken for a damaged file",
    (fail) => {
      expect(fail).toThrow(expect.toSatisfy((error) => isOutOfMemory(error) && !isDamage(error)));
    },
  );
});

describe.each(["SIGINT", "SIGTERM", "SIGKILL"])("%s stops a computation that never ends", (signal) => {
  test.each([
    ["check", "readSync"],
    ["check program.tar.gz", "readSync"],
    ["stacks --archive program.tar.gz", "readSync"],
    ["top", "readSync"],
    ["top --archive program.tar.gz", "readSync"],
    ["diff perf.data perf.data", "readSync"],
    ["diff perf.data perf.data --html out", "writeSync"],
    ...WRITERS.map((writer) => [writer, "writeSync"]),
  ])("in %s", async (command, when) => {
    if (command.includes(".tar")) stackproof(folder, ["archive", "-o", "program.tar.gz"]);
    save("out", "good");
    const args = [...hooked('fs.writeFileSync(1, "busy"); for (;;);', when), ...command.split(" ")];
    const child = spawn(process.execPath, args, options);
    onTestFinished(() => child.kill());
    await once(child.stdout, "readable");
    child.kill(signal);
    child.stdout.resume();
    expect(await once(child, "close")).toEqual([null, signal]);
    expect([fs.readFileSync(join(folder, "out"), "utf8"), leftovers()]).toEqual(["good", []]);
  });
});

test.each(["top", "check --html out", "check program.tar.gz"])(
  "%s of a small file starts no second Node",
  (command) => {
    stackproof(folder, ["archive", "-o", "program.tar.gz"]);
    save("count.cjs", 'require("fs").appendFileSync("starts", "started\\n");');
    expect(inShell(`rm -f starts; "$0" -r ./count.cjs '${CLI}' ${command} >/dev/null; cat starts`).stdout).toBe(
      "started\n",
    );
  },
);

test.each([
  ["check --html out", 0o600, 0o600],
  ["stacks --format jsonl -o out", 0o640, 0o640],
  ["stacks --format jsonl -o out", 0o664, 0o664],
  ["fix -o out", 0o644, 0o600],
  ["archive -o out", 0o400, 0o400],
])("%s over a file of mode %i opens it to nobody new", (command, before, expected) => {
  fs.chmodSync(join(folder, "out"), before);
  expect(inShell(`umask 022; sp ${command}`).status).toBe(0);
  expect(fs.statSync(join(folder, "out")).mode & 0o777).toBe(expected);
  fs.chmodSync(join(folder, "out"), 0o644);
});

test("more libraries than descriptors change nothing, in a report or in a fixed file", () => {
  const records = times(300, (index) => {
    const copy = join(folder, `copy${index}`);
    fs.copyFileSync(path, copy);
    const pid = 100 + index;
    return [
      event.mmap(copy, { pid, start: BASE + 0x1000, length: 0x1000, offset: 0x1000 }),
      sampleOf([start("leaf"), after("recurse", "leaf")], { pid }),
    ];
  });
  save("many.data", fileFormat([event], records.flat()));
  const script = 'for verb in "check --json" "fix -o fixed" stacks; do sp $verb --symfs / many.data; done; cksum fixed';
  const [free, limited] = [inShell(script), inShell(`ulimit -n 64; ${script}`)];
  expect(free.stdout.match(/"symbol":"leaf"/g)).toHaveLength(300);
  expect(limited).toMatchObject({ status: 0, stdout: free.stdout, stderr: free.stderr });
});

test.each([
  [65_535, /is as perf wrote it.*never wrote the rest/],
  [60_000, /is cut short inside a record/],
])("a -z recording whose stream stops in a record of %i bytes says whose doing that is", (size, warning) => {
  const samples = times(40_000, (time) =>
    sampleOf([start("leaf"), start("leaf")], { time: (time * 2_654_435_761) % 2 ** 32 }),
  );
  const stream = Buffer.concat(compressed(samples, 81).map((record) => record.subarray(8)));
  const records = times(2, (index) => rawRecord(81, 0, stream.subarray(index * (size - 8), (index + 1) * (size - 8))));
  save("full.data", recordingOf(path, records));
  const { stdout, stderr } = stackproof(folder, ["check", "--json", "full.data"]);
  expect(stderr).toMatch(warning);
  expect(JSON.parse(stdout).samples).toBeGreaterThan(1000);
});
