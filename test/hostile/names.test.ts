/** Names that would drive a terminal or a shell, and paths that must not be opened. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { featureString, u32, u64 } from "../support/perf-data-writer.ts";
import { run, scratchFolder, stackproof } from "../support/tools.ts";
import { buildProgram, event, recordingOf, sampleOf } from "./handmade.ts";
import { commandsFor, Runner, UNSAFE } from "./runner.ts";

const folder = scratchFolder();
const { bytes, start, after } = buildProgram(folder);
const runner = new Runner(folder);
afterAll(() => runner.stop());

const CONTROLS = "\x1b[2J\x07\r\x9b\u202e";
const SHELL = "$(touch pwned)`touch pwned`';touch pwned;'\"\\ *\n";
const NAME = `x${CONTROLS}${SHELL}`;
const FORMATS = ["jsonl", "script", "folded", "firefox", "speedscope", "svg"];

/** The same length as what they replace, in the symbol table and in DWARF alike. */
const renamed = Buffer.from(
  bytes
    .toString("latin1")
    .replaceAll("recurse", "r\x1b[2J\xc2\x9b")
    .replaceAll("leaf", "l\x1b\x07\r")
    .replaceAll("hostile-", "\x1b]0;pwn\x07"),
  "latin1",
);
const strings = (list) => Buffer.concat([u32(list.length), ...list.map(featureString)]);
const COMMAND_LINE = ["perf", "record", "-g", "-e", NAME, "--", `./${NAME}`, NAME];

function writeRecording() {
  const binary = join(folder, NAME);
  writeFileSync(binary, renamed);
  const leaf = start("leaf");
  const outer = [after("step", "recurse"), after("main", "step")];
  const records = [
    event.comm(`\x1b[2J\r\x9b';\n`),
    event.mmap(`/absent/${NAME}`, { start: 2 ** 40, length: 4096 }),
    event.mmap(`[${NAME}]`, { start: 2 ** 41, length: 4096 }),
    sampleOf([leaf, ...outer]),
    sampleOf([leaf, ...outer]),
    sampleOf([start("recurse"), 0x7777777]),
    sampleOf([leaf]),
    sampleOf([2 ** 40 + 8, ...outer]),
    sampleOf([2 ** 41 + 8, ...outer]),
    sampleOf([after("recurse", "leaf"), ...Array(126).fill(after("recurse", "recurse"))]),
  ];
  const features = {
    3: featureString(NAME),
    4: featureString(NAME),
    11: strings(COMMAND_LINE),
    12: Buffer.concat([u32(1, 128), event.attr(), u32(1), featureString(NAME), u64(1)]),
  };
  writeFileSync(join(folder, `${NAME}.data`), recordingOf(binary, records, { features }));
  writeFileSync(join(folder, "arch.data"), recordingOf(binary, records, { features: { 6: featureString(NAME) } }));
  const line = `x${CONTROLS}`;
  const text = `${line} 7 1.0: 1 ${line}: \n\t1234 ${line}+0x1 (/${line})\n\t0 ${line} (${line})\n\n${line}\n`;
  writeFileSync(join(folder, "text.txt"), text.repeat(3));
}
writeRecording();

test.each([`${NAME}.data`, "arch.data", "text.txt"])("no command prints a control character from %j", async (file) => {
  const commands = [
    ...commandsFor(file),
    ["check", file],
    ["timeline", file],
    ["top", "--by", "process", file],
    ...["step", "l\x1b", "x\x1b"].map((name) => ["annotate", name, "--asm", file]),
    ["check", "--json", "-v", file],
    ["check", "--event", "absent", file],
    ["archive", "-o", "out.tar.gz", file],
    ...[1, 2, 3, 4, 5, 6, 7].map((number) => ["explain", "--sample", `${number}`, file]),
    ...FORMATS.flatMap((format) => [[], ["--repair"]].map((flags) => ["stacks", "--format", format, ...flags, file])),
  ];
  const results = [];
  for (const args of commands) results.push(await runner.run(args));
  expect(results.map(({ fault }) => fault).filter(Boolean)).toEqual([]);
  expect(results[0].output).toContain("\\x9b");
});

test.each([
  [["doctor", NAME]],
  [["doctor", "--json", NAME]],
  [["probe", NAME, "step"]],
  [["probe", NAME, "l\x1b\x07\r"]],
  [["probe", NAME, "l"]],
])("nor does %j", ([command, ...args]) => {
  const { stdout, stderr } = stackproof(folder, [command, ...args.map((arg) => (arg === NAME ? `./${arg}` : arg))]);
  expect(stdout + stderr).not.toMatch(UNSAFE);
  expect(stdout + stderr).toMatch(/\\(x|u00)1b/);
});

test("a shell gives each command in the advice its words unchanged", () => {
  const { findings } = JSON.parse(stackproof(folder, ["check", "--json", `${NAME}.data`]).stdout);
  const commands = findings.flatMap(({ cures }) => cures.flatMap(({ command }) => command ?? []));
  // With no PATH, every program is this function, and nothing that the advice names is really run.
  const prelude = `PATH=/absent; command_not_found_handle() { printf '%s\\0' "$@"; }; touch() { : > pwned; }`;
  const options = { cwd: folder, env: {} };
  const words = commands.flatMap((command) => run("/bin/bash", ["-c", `${prelude}\n${command}`], options).split("\0"));
  for (const command of commands) run("/bin/sh", ["-c", `${prelude}\n${command}\n:`], options);
  expect(existsSync(join(folder, "pwned"))).toBe(false);
  expect(words).toEqual(expect.arrayContaining([`${NAME}.data`, `./${NAME}`, NAME]));
});

test("a FIFO that a recording or a binary names is never opened", async () => {
  const fifo = join(folder, "fifo");
  run("mkfifo", [fifo]);
  // Its open succeeds as soon as anything opens the other end, even without blocking.
  const writer = spawn("sh", ["-c", ': > "$0"', fifo]);
  const ended = once(writer, "exit");
  onTestFinished(() => writer.kill());
  writeFileSync(join(folder, "link"), Buffer.concat([Buffer.from("fifo\0\0\0\0"), u32(0)]));
  run("objcopy", ["-g", "--add-section", ".gnu_debuglink=link", "program", "linking"], { cwd: folder });
  mkdirSync(join(folder, "root/tmp"), { recursive: true });
  run("ln", [fifo, join(folder, "root/tmp/perf-7.map")]);
  const records = [
    event.mmap(fifo, { start: 2 ** 40, length: 4096 }),
    event.mmap("//anon", { start: 2 ** 41, length: 4096 }),
    ...[start("leaf"), 2 ** 40, 2 ** 41].map((address) => sampleOf([address])),
  ];
  writeFileSync(join(folder, "fifo.data"), recordingOf(join(folder, "linking"), records));
  const flags = ["--symfs", "root", "--debug-dir", "root"];
  const results = [];
  for (const args of [...commandsFor("fifo.data", ...flags), ["archive", "-o", "fifo.tar.gz", ...flags, "fifo.data"]]) {
    results.push(await runner.run(args));
  }
  expect(results.map(({ fault }) => fault).filter(Boolean)).toEqual([]);
  expect(results[0].output).toContain(`${fifo} (not a regular file)`);
  expect(await Promise.race([ended, setTimeout(200, "still waiting")])).toBe("still waiting");
});
