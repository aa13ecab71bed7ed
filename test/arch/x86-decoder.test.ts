import fc from "fast-check";
import iced from "iced-x86";
import { describe, expect, test } from "vitest";
import { Decoder, NO_REGISTER } from "../../src/binary/arch/x86/decoder.ts";
import { Control } from "../../src/binary/arch/x86/opcodes.ts";
import { readElf, systemLibrary } from "../cfi/support.ts";

const { FlowControl, Mnemonic, OpAccess, OpKind, Register } = iced;
const instruction = new iced.Instruction();
const infos = new iced.InstructionInfoFactory();
const WRITING = [OpAccess.Write, OpAccess.CondWrite, OpAccess.ReadWrite, OpAccess.ReadCondWrite];
const FLOWS = {
  [FlowControl.ConditionalBranch]: Control.Branch,
  [FlowControl.UnconditionalBranch]: Control.Jump,
  [FlowControl.IndirectBranch]: Control.IndirectJump,
  [FlowControl.IndirectCall]: Control.IndirectCall,
  [FlowControl.Return]: Control.Return,
  [FlowControl.Exception]: Control.Trap,
  [FlowControl.Interrupt]: Control.Trap,
  [FlowControl.Call]: Control.Call,
};
const BY_MNEMONIC = {
  [Mnemonic.Int]: Control.SystemCall,
  [Mnemonic.Syscall]: Control.SystemCall,
  [Mnemonic.Sysenter]: Control.SystemCall,
  [Mnemonic.Hlt]: Control.Trap,
};

function generalRegister(register) {
  const { AL, AH, SPL, AX, R15 } = Register;
  if (register < AL || register > R15) return NO_REGISTER;
  return register >= AX ? (register - AX) & 15 : register >= SPL ? register - AH : (register - AL) & 3;
}

const summary = (length, flow, registers) =>
  `${length} bytes, flow ${flow}, writes ${[...new Set(registers)].filter((one) => one !== NO_REGISTER).sort()}`;

function theirs() {
  const info = infos.info(instruction);
  const written = [0, 1]
    .filter((operand) => instruction.opKind(operand) === OpKind.Register && WRITING.includes(info.opAccess(operand)))
    .map((operand) => generalRegister(instruction.opRegister(operand)));
  info.free();
  return summary(instruction.length, BY_MNEMONIC[instruction.mnemonic] ?? FLOWS[instruction.flowControl] ?? 0, written);
}

const ours = ({ start, end, control, written, alsoWritten }) => summary(end - start, control, [written, alsoWritten]);

/** No compiler emits these in a program: system instructions, far transfers, and AMD's abandoned extensions. */
const isExotic = () =>
  (instruction.isPrivileged && instruction.mnemonic !== Mnemonic.Hlt) ||
  instruction.isCallFar ||
  instruction.isJmpFar ||
  instruction.encoding === iced.EncodingKind.XOP ||
  /^(Sldt|Str|Smsw|Rsm|Vm(?!(ov|ul|ask|in|ax|psad))|Uiret|Td|Seam)/.test(Mnemonic[instruction.mnemonic]);

describe.each([8, 4])("the decoder for %i-byte words, against iced-x86", (wordSize) => {
  test("agrees on every instruction of the C library", () => {
    const elf = readElf(systemLibrary("libc.so.6", `-m${8 * wordSize}`));
    const code = elf.sectionBytes(elf.section(".text"));
    const [decoder, oracle] = [new Decoder(code, wordSize), new iced.Decoder(8 * wordSize, code, 0)];
    const differences = [];
    let count = 0;
    for (; decoder.next() && differences.length < 5; count++) {
      oracle.decodeOut(instruction);
      if (ours(decoder) !== theirs()) differences.push(`${instruction}: ${ours(decoder)}, not ${theirs()}`);
    }
    expect(differences).toEqual([]);
    expect(count).toBeGreaterThan(200_000);
  });

  test("agrees on random instructions from every opcode map", () => {
    const prefixes = [
      "",
      "66",
      "67",
      "f2",
      "f3",
      "66f2",
      ...(wordSize === 8 ? ["40", "48", "4d", "6649", "f344"] : []),
    ];
    const escapes = ["", "", "0f", "0f", "0f38", "0f3a", "c5", "c4", "62"];
    const vexMaps = { c4: [1, 2, 3], 62: [1, 2, 3, 5, 6] };
    const cases = fc.tuple(
      fc.constantFrom(...prefixes),
      fc.constantFrom(...escapes),
      fc.noBias(fc.uint8Array({ minLength: 15, maxLength: 15 })),
    );
    const differences = new Set();
    let valid = 0;
    for (const [prefix, lead, rest] of fc.sample(cases, { seed: 1, numRuns: 60_000 })) {
      const isVex = /^(c4|c5|62)/.test(lead);
      // Most instructions leave the extra register field unused, and few random bytes would say so.
      if (isVex && rest[14] & 1) rest[lead === "c5" ? 0 : 1] |= 0x78;
      if (vexMaps[lead]) rest[0] = (rest[0] & 0xf0) | vexMaps[lead][rest[13] % vexMaps[lead].length];
      if (lead === "62") rest.set([rest[1] | 4, (rest[2] & 0x60) | 8], 1);
      const code = Buffer.concat([Buffer.from((isVex ? "" : prefix) + lead, "hex"), rest]);
      const [decoder, oracle] = [new Decoder(code, wordSize), new iced.Decoder(8 * wordSize, code, 0)];
      oracle.decodeOut(instruction);
      oracle.free();
      if (instruction.isInvalid || isExotic()) continue;
      valid++;
      decoder.next();
      if (ours(decoder) !== theirs()) differences.add(`${instruction}: ${ours(decoder)}, not ${theirs()}`);
    }
    expect([...differences].slice(0, 30)).toEqual([]);
    expect(valid).toBeGreaterThan(20_000);
  });

  test("covers any bytes exactly, and takes an instruction that is cut short as a trap", () => {
    const coversAll = (code) => {
      const decoder = new Decoder(code, wordSize);
      for (let end = 0; decoder.next(); end = decoder.end) if (decoder.end <= end) return false;
      return decoder.end === code.length;
    };
    fc.assert(fc.property(fc.uint8Array({ maxLength: 40 }), coversAll), { seed: 1, numRuns: 2000 });
    const cut = new Decoder(Uint8Array.of(0xe8, 0, 0), wordSize);
    expect([cut.next(), cut.end, cut.control]).toEqual([true, 3, Control.Trap]);
  });
});
