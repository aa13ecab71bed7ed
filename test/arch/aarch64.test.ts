import fc from "fast-check";
import { expect, test } from "vitest";
import { AARCH64 } from "../../src/binary/arch/aarch64/aarch64.ts";
import { run } from "../support/tools.ts";
import { kindName } from "./support.ts";

const ADDRESS = 0x1000_0000;
const rangeOf = (bytes) => ({ bytes: Uint8Array.from(bytes), address: ADDRESS, gotBase: 0 });

/** Each instruction as llvm-mc prints it, with its bytes. */
function llvm(input, ...flags) {
  const output = run("llvm-mc", ["-triple=aarch64", "-mattr=+v8.5a", "-show-encoding", ...flags], { input });
  return Array.from(output.matchAll(/^\t(.*?)\s*\/\/.*encoding: (\[.*\])/gm), ([, text, bytes]) => ({
    text: text.replace("\t", " "),
    bytes: bytes.slice(1, -1).split(",").map(Number),
  }));
}

const assemble = (source) => rangeOf(llvm(source.replaceAll(";", "\n")).flatMap(({ bytes }) => bytes));

const FLOWS = [
  [/^(bl|blr(a[ab]z?)?) /, "Call"],
  [/^(b|br(a[ab]z?)?) /, "Jump"],
  [/^(b\.\w+|[ct]bn?z) /, "Branch"],
  [/^ret(a[ab])?\b/, "Return"],
  [/^svc /, "SystemCall"],
  [/^(brk|udf) /, "Trap"],
];

test("random instructions change the flow as llvm-mc says", () => {
  const anyWord = fc.noBias(fc.nat(2 ** 32 - 1));
  const throughRegister = fc
    .tuple(fc.nat(15), fc.nat(3), fc.nat(31), fc.constantFrom(0, 31, 5))
    .map(([opcode, key, target, modifier]) => 0xd61f0000 + (opcode << 21) + (key << 10) + (target << 5) + modifier);
  const words = fc.sample(fc.oneof(anyWord, throughRegister), { seed: 1, numRuns: 8000 });
  const input = words.map((word) => new Uint8Array(Uint32Array.of(word).buffer).join(" ")).join("\n");
  const instructions = llvm(input, "-disassemble", "-o", "-");
  const mnemonics = new Set(instructions.map(({ text }) => text.split(" ")[0]));
  expect([...mnemonics]).toEqual(expect.arrayContaining(["bl", "blraa", "blrab", "blraaz", "blrabz", "braa", "retab"]));
  for (const { text, bytes } of instructions) {
    const flow = FLOWS.find(([pattern]) => pattern.test(text))?.[1];
    const distance = /^(Call|Jump|Branch)$/.test(flow) ? /#(-?\d+)$/.exec(text)?.[1] : undefined;
    const target = distance && ADDRESS + Number(distance);
    const op = AARCH64.scan(rangeOf(bytes)).find(({ kind }) => FLOWS.some(([, name]) => name === kindName(kind)));
    expect([op && kindName(op.kind), op?.target], text).toEqual([flow, target]);
    const calls = AARCH64.callsEnding(rangeOf(bytes)).map((call) => call.target);
    expect(calls, text).toEqual(flow === "Call" ? [target] : []);
    if (text.startsWith("blr")) expect(AARCH64.format(rangeOf(bytes))).toBe(text);
  }
});

test.each([
  ["paciasp; stp x29, x30, [sp, -16]!; mov x29, sp; ldp x29, x30, [sp], 16; retaa", "SetFrame LoadFrame Return"],
  ["add x29, sp, 32; ldr x29, [sp, 32]", "SetFrame LoadFrame"],
  ["ldp x28, x29, [sp, 16]", "LoadFrame"],
  ["mov x29, x0; ldr x29, [x1]; add w29, w1, w2", "ClobberFrame ClobberFrame ClobberFrame"],
  ["str x29, [sp]; cmp x29, 1; ldr d29, [sp]; ldp q29, q30, [x0]; fadd d29, d0, d1; fmov d29, x0; scvtf d29, x0", ""],
  [
    "fmov x29, d0; umov w29, v0.b[1]; fcvtzs x29, d1; mrs x29, tpidr_el0",
    "ClobberFrame ClobberFrame ClobberFrame ClobberFrame",
  ],
  ["add x0, x1, w0, sxtb 2; br x0", "TableJump"],
  ["ldr x16, [x0]; br x16", "Jump"],
])("%s", (source, kinds) => {
  expect(
    AARCH64.scan(assemble(source))
      .map(({ kind }) => kindName(kind))
      .join(" "),
  ).toBe(kinds);
});

test.each([
  "adrp x16, 0x20000; ldr x17, [x16, 24]; add x16, x16, 24; br x17",
  "bti c; adrp x16, 0x20000; ldr x17, [x16, 24]; add x16, x16, 24; autia1716; br x17",
])("the slot of the PLT stub %s", (source) => {
  expect(AARCH64.stubSlot(assemble(source))).toBe(ADDRESS + 0x20000 + 24);
});

test("rt_sigreturn is told from other system calls", () => {
  const returns = (number) => AARCH64.isSignalReturn(assemble(`mov x8, ${number}; svc 0`).bytes);
  expect([139, 138].map(returns)).toEqual([true, false]);
});
