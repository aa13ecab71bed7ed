import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { analyze } from "../../src/judge/analyze.ts";
import { scratchFolder } from "../support/tools.ts";
import { samplesOf } from "./support.ts";

const file = join(scratchFolder(), "input.txt");
const line = (address, rest) => `\t${address.toString(16).padStart(16)} ${rest}`.trimEnd();
const app = (address, name) => line(address, `${name} (/nowhere/app)`);
const junk = (address) => line(address, "[unknown] ([unknown])");
const kernel = (name) => line("ffffffff81001000", `${name} ([kernel.kallsyms])`);
const sample = (...lines) => `app 7 1.000001: cycles:\n${lines.join("\n")}\n\n`;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const [LEAF, MAIN] = [app(0x1100, "leaf"), app(0x1300, "main")];

/** The first stack's verdict and causes, with `?` after those that are only suspected. */
async function judged(text) {
  writeFileSync(file, text);
  const analysis = await analyze(file);
  const { verdict, problems } = analysis.judge.recorded(0);
  analysis.close();
  const causes = problems.map(({ cause, suspected }) => cause + (suspected ? "?" : ""));
  return [verdict, ...new Set(causes.filter((cause) => cause !== "missing-binary").sort())].join(" ");
}

test.each([
  ["nothing amiss", sample(LEAF, MAIN), "unknown"],
  ["zeros", sample(LEAF, junk(0), junk(0)), "broken zero-frames"],
  ["counting", sample(LEAF, ...times(9, (at) => junk(0x6100 + at))), "broken junk-frames"],
  [
    "counting, with no modules",
    sample(line(0x1100, ""), ...times(9, (at) => line(0x6100 + at, ""))),
    "unknown junk-frames?",
  ],
  ["a cycle", sample(LEAF, ...times(126, (at) => app(0x1200 + 16 * (at % 2), "f"))), "unknown cycle? max-stack?"],
  ["a pile-up", sample(...times(127, (at) => app(0x2000 + at * at * 16, `f${at}`))).repeat(6), "broken max-stack"],
  ["all ones", sample(LEAF, junk("f".repeat(16))), "broken junk-frames unwind-stopped?"],
  ["a repeated address", sample(LEAF, app(0x1200, "f"), app(0x1200, "f"), MAIN), "unknown repeated-address?"],
  [
    "the same among inlined frames",
    sample(line(0x1100, "tiny (inlined)"), LEAF, app(0x1200, "f"), app(0x1200, "f"), MAIN),
    "unknown repeated-inline?",
  ],
  ["exec", sample(kernel("load_elf_binary"), app(0x1100, "execve")), "unknown in-exec"],
  ["a signed return address", sample(LEAF, junk("3dffff8d0765cb"), MAIN), "unknown text-only"],
  ["an absurd offset", sample(app(0x1100, "leaf+0xfe20009d"), MAIN), "unknown bad-symbol-offset?"],
  [
    "a lone __mmap",
    sample(kernel("sys_mmap_pgoff"), line(0xb76e1234, "__mmap (/nowhere/libc-2.15.so)")),
    "unknown syscall-clobber?",
  ],
  [
    "the old system-call gate",
    sample(kernel("sys_mmap_pgoff"), junk(0xffffe424)),
    "unknown no-mapping syscall-clobber?",
  ],
  ["a 64-bit mmap", sample(kernel("do_syscall_64"), line(0xe1234, "__mmap (/nowhere/libc.so.6)")), "unknown"],
  [
    "a lone __mmap in a report",
    "    90.00%  app  libc-2.15.so  [.] __mmap\n            |\n            --- __mmap\n",
    "unknown syscall-clobber?",
  ],
  ["chains that are all empty", "app 7 1.000001: cycles:\n\n".repeat(3), "unknown empty-callchains"],
  ["stacks that are all one frame deep", sample(LEAF) + sample(kernel("vfs_read"), MAIN), "unknown no-frame-pointer?"],
  [
    "the same from a DWARF recording",
    `$ perf record --call-graph dwarf ./app\n\n${sample(LEAF).repeat(2)}`,
    "unknown unwind-stopped?",
  ],
  [
    "a named frame in an anonymous mapping",
    sample(
      LEAF,
      line("7f0000001000", "Ledger.sum ([anon:dalvik-jit-code-cache])"),
      line("7f0000002000", "run (//anon)"),
      MAIN,
    ),
    "unknown",
  ],
  ["a chain that perf dropped", sample().trimEnd().concat("\n\n", sample(LEAF, MAIN)), "unknown text-only"],
])("%s", async (_, text, expected) => expect(await judged(text)).toBe(expected));

test("one address keeps each of the names that it was printed with", async () => {
  const jit = (name) => sample(line("7f0000001000", `${name} (/tmp/perf-7.map)`), MAIN);
  writeFileSync(file, ["first", "second", "first"].map(jit).join(""));
  expect((await samplesOf(file)).map(({ frames }) => frames[0].symbol)).toEqual(["first", "second", "first"]);
});

test("a report's stacks carry their weights, and its kernel frames are told by name", async () => {
  const graph = ["---copy", "   entry_SYSCALL_64", "   read", "   |", "   |--75.00%--a", "    --25.00%--b"];
  const entry = "   100.00%  app  [kernel.kallsyms]  [k] copy";
  writeFileSync(file, ["# Samples: 40  of event 'cycles'", entry, ...graph.map((text) => `      ${text}`)].join("\n"));
  const stacks = (await samplesOf(file)).map((s) => [s.samples, ...s.frames.map((f) => `${f.space[0]}:${f.symbol}`)]);
  expect(stacks).toEqual([
    [30, "k:copy", "k:entry_SYSCALL_64", "u:read", "u:a"],
    [10, "k:copy", "k:entry_SYSCALL_64", "u:read", "u:b"],
  ]);
});
