import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate } from "../../src/binary/formats/cfi/expression.ts";

// From the DWARF 5 standard, section 7.7.1.
const OPCODES = {
  deref: 0x06,
  const1u: 0x08,
  const1s: 0x09,
  const2u: 0x0a,
  const2s: 0x0b,
  const4u: 0x0c,
  const4s: 0x0d,
  constu: 0x10,
  consts: 0x11,
  dup: 0x12,
  drop: 0x13,
  over: 0x14,
  pick: 0x15,
  swap: 0x16,
  rot: 0x17,
  abs: 0x19,
  and: 0x1a,
  div: 0x1b,
  minus: 0x1c,
  mod: 0x1d,
  mul: 0x1e,
  neg: 0x1f,
  not: 0x20,
  or: 0x21,
  plus: 0x22,
  plus_uconst: 0x23,
  shl: 0x24,
  shr: 0x25,
  shra: 0x26,
  xor: 0x27,
  bra: 0x28,
  eq: 0x29,
  ge: 0x2a,
  gt: 0x2b,
  le: 0x2c,
  lt: 0x2d,
  ne: 0x2e,
  skip: 0x2f,
  lit: 0x30,
  breg: 0x70,
  bregx: 0x92,
  deref_size: 0x94,
  nop: 0x96,
};

/** Words are opcodes, such as `lit3`, or operand bytes. */
function assemble(text) {
  return Uint8Array.from(text.split(" "), (word) => {
    const [, family, number] = /^(lit|breg)(\d+)$/.exec(word) ?? [];
    return family ? OPCODES[family] + Number(number) : (OPCODES[word] ?? Number(word));
  });
}

const STACK = 0x7ffc_1234_5678;
const machine = (wordSize = 8, pc = 0x1000) => ({
  wordSize,
  registers: { 6: STACK + 64, 7: STACK, 16: pc },
  readWord: (address) => (address === STACK + 56 ? 0xabcdef : Number.NaN),
});

test.each([
  ["const1u 255", 255],
  ["const1s 255", -1],
  ["const2u 0 128", 32768],
  ["const2s 0 128", -32768],
  ["const4u 255 255 255 255", 2 ** 32 - 1],
  ["const4s 254 255 255 255", -2],
  ["constu 185 100", 12857],
  ["consts 128 127", -128],
  ["lit7 lit3 minus", 4],
  ["lit7 neg lit2 div", -3],
  ["lit7 lit3 mod", 1],
  ["lit7 lit3 mul plus_uconst 4", 25],
  ["lit12 lit10 or", 14],
  ["lit12 lit10 xor", 6],
  ["lit5 not abs", 6],
  ["lit16 neg lit2 shra", -4],
  ["lit16 lit2 shr", 4],
  ["lit1 lit2 swap minus", 1],
  ["lit1 lit2 over", 1],
  ["lit1 lit2 lit3 pick 2", 1],
  ["lit1 lit2 lit3 rot", 2],
  ["lit1 lit2 lit3 rot drop", 1],
  ["lit1 lit2 lit3 rot drop drop", 3],
  ["lit3 dup plus nop", 6],
  ["lit1 lit2 lt lit2 lit2 le plus lit3 lit2 gt plus lit2 lit2 eq plus lit2 lit2 ne plus", 4],
  ["lit9 lit1 bra 1 0 lit5", 9],
  ["lit9 lit0 bra 1 0 lit5", 5],
  ["lit9 skip 1 0 lit5", 9],
  ["breg6 120 deref", 0xabcdef],
  ["bregx 6 120 deref_size 8", 0xabcdef],
  ["breg7 0 const1s 224 and", 0x7ffc_1234_5660],
])("%s", (text, value) => {
  expect(evaluate(assemble(text), machine())).toBe(value);
});

test("the PLT's rule counts the push in each stub's second half", () => {
  const rule = assemble("breg7 8 breg16 0 lit15 and lit11 ge lit3 shl plus");
  const cfaAt = (pc) => evaluate(rule, machine(8, pc)) - STACK;
  expect([0x1030, 0x103a, 0x103b, 0x103f].map(cfaAt)).toEqual([8, 8, 16, 16]);
});

test("a register's rule starts from the CFA", () => {
  expect(evaluate(assemble("lit8 minus"), machine(), STACK)).toBe(STACK - 8);
});

test("32-bit arithmetic wraps", () => {
  expect(evaluate(assemble("lit4 lit8 minus"), machine(4))).toBe(0xffff_fffc);
});

test.each([
  ["an unknown register", "breg3 0 lit1 or"],
  ["memory that was not copied", "breg7 0 deref lit0 eq"],
  ["a branch on an unknown value", "lit1 breg3 0 bra 0 0"],
  ["an empty stack", "lit1 plus"],
  ["division by zero", "lit1 lit0 div"],
  ["an operand that is cut off", "const4u 1"],
  ["an unknown operation", "lit1 255"],
  ["an endless loop", "lit1 skip 253 255"],
  ["a jump before the start", "lit1 skip 0 255"],
])("%s gives no value", (_, text) => {
  expect(evaluate(assemble(text), machine())).toBeNaN();
});

test("any bytes give a whole number or none", () => {
  const byte = fc.oneof(fc.constantFrom(...Object.values(OPCODES)), fc.integer({ min: 0x30, max: 0x4f }), fc.nat(255));
  const holds = (bytes) => {
    const value = evaluate(Uint8Array.from(bytes), machine(), STACK);
    return Number.isNaN(value) || Number.isInteger(value);
  };
  fc.assert(fc.property(fc.array(byte), holds), { seed: 1, numRuns: 3000 });
});
