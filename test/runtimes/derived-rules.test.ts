/** Rules that are worked out from instructions, against those that compilers write for the same code. */
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { archOfElf } from "../../src/binary/arch/select.ts";
import { DerivedRules } from "../../src/binary/code/jit/derived-rules.ts";
import { rowIn, ruleFor } from "../../src/binary/formats/rules/row.ts";
import { UnwindTables } from "../../src/binary/formats/rules/tables.ts";
import { closeElf, openElf } from "../../src/binary/locate/elf-files.ts";
import { program, run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const X86_64 = archOfElf({ machine: 62, wordSize: 8 });
const AARCH64 = archOfElf({ machine: 183, wordSize: 8 });

/** Compares at every call, where compilers' rules are exact. Gives the share for which a rule was found. */
function compare(path) {
  const elf = openElf(path);
  const arch = archOfElf(elf);
  const slotOf = (row, register) => ruleFor(row, register)?.value;
  let [calls, found] = [0, 0];
  for (const entry of new UnwindTables(elf).entries(1500)) {
    const [first] = entry.rows();
    const isEnteredByCall = first?.cfaRegister === arch.sp && first.cfaOffset === arch.pushedByCall;
    if (!isEnteredByCall) continue;
    const code = { bytes: elf.bytesAtAddress(entry.start, entry.end - entry.start), address: entry.start, gotBase: 0 };
    const rules = new DerivedRules(arch, code);
    for (const { start } of arch.scan(code).filter(({ kind }) => kind === 0)) {
      const [ours, theirs] = [rules.rowAt(start), rowIn(entry, start)];
      if (theirs.cfaExpression || slotOf(theirs, theirs.returnRegister) >= 0) continue;
      calls++;
      if (!ours) continue;
      found++;
      const where = `${path} at ${start.toString(16)}`;
      if (ours.cfaRegister === theirs.cfaRegister) expect(ours.cfaOffset, where).toBe(theirs.cfaOffset);
      else expect(ours.cfaRegister, where).toBe(arch.fp);
      expect(slotOf(ours, ours.returnRegister), where).toBe(slotOf(theirs, theirs.returnRegister));
      if (ruleFor(ours, arch.fp)) expect(slotOf(ours, arch.fp), where).toBe(slotOf(theirs, arch.fp));
    }
  }
  closeElf(elf);
  expect(calls).toBeGreaterThan(3);
  return found / calls;
}

test("they agree with the C library's own", () => {
  expect(compare(run("gcc", ["-print-file-name=libc.so.6"]).trim())).toBeGreaterThan(0.7);
});

test.each(["-O0", "-O2", "-O2 -fomit-frame-pointer"])("they agree with clang's for aarch64 at %s", (flags) => {
  const path = join(folder, "aarch64");
  const target = "--target=aarch64-linux-gnu -nostdlib -static -fuse-ld=lld -fasynchronous-unwind-tables".split(" ");
  run("clang", [...target, ...flags.split(" "), "-o", path, program("core-aarch64.c")]);
  expect(compare(path)).toBeGreaterThan(0.9);
});

/** The rule at each of some offsets, as `REGISTER+OFFSET`. */
function rulesOf(hex, offsets, frame?, arch = X86_64) {
  const code = { bytes: Buffer.from(hex.replaceAll(" ", ""), "hex"), address: 0x1000, gotBase: 0 };
  const rules = new DerivedRules(arch, code, frame);
  return offsets.map((offset) => {
    const row = rules.rowAt(0x1000 + offset);
    return row && `${arch.registerNames[row.cfaRegister]}+${row.cfaOffset}`;
  });
}

test("Python's trampolines have a rule at every instruction", () => {
  // sub $8,%rsp; call *%rcx; add $8,%rsp; ret
  expect(rulesOf("4883ec08 ffd1 4883c408 c3", [0, 4, 6, 10])).toEqual(["rsp+8", "rsp+16", "rsp+16", "rsp+8"]);
  // push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret
  expect(rulesOf("55 4889e5 ffd1 5d c3", [0, 1, 4, 6, 7])).toEqual(["rsp+8", "rsp+16", "rbp+16", "rbp+16", "rsp+8"]);
  // stp x29,x30,[sp,#-16]!; mov x29,sp; blr x3; ldp x29,x30,[sp],#16; ret
  const onArm = rulesOf("fd7bbfa9 fd030091 60003fd6 fd7bc1a8 c0035fd6", [0, 4, 8, 12, 16], undefined, AARCH64);
  expect(onArm).toEqual(["sp+0", "sp+16", "x29+16", "x29+16", "sp+0"]);
});

test("code that extends another's frame is measured by what it frees, and only if the runtime says that it does", () => {
  // mov (%rbp),%rax; push %rax; mov %rsp,%rbp; nop; add $0x50,%rsp; pop %rbp; ret
  const hex = "488b4500 50 4889e5 90 4883c450 5d c3";
  expect(rulesOf(hex, [0, 8, 14], "continued")).toEqual(["rsp+88", "rbp+96", "rsp+8"]);
  expect(rulesOf(hex, [0, 8, 14])).toEqual([undefined, undefined, undefined]);
});

test("there is no rule once the return address has been moved", () => {
  // pop %rcx; push %rax; push %rcx; jmp *%rdx
  expect(rulesOf("59 50 51 ffe2", [0, 1, 2, 3])).toEqual(["rsp+8", undefined, undefined, undefined]);
});

test("any bytes give rules that look up the stack, or none", () => {
  const frames = fc.constantFrom(undefined, "always", "by-call", "continued");
  const property = fc.property(fc.uint8Array({ maxLength: 200 }), frames, (bytes, frame) => {
    const rules = new DerivedRules(X86_64, { bytes, address: 0, gotBase: 0 }, frame);
    for (let at = 0; at < bytes.length; at++) {
      const row = rules.rowAt(at);
      if (row?.cfaRegister === X86_64.sp) expect(row.cfaOffset).toBeGreaterThanOrEqual(8);
    }
  });
  fc.assert(property, { seed: 16, numRuns: 300 });
});
