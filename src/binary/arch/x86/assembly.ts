import type * as Iced from "iced-x86";
import type { CodeRange, Instruction } from "../arch.ts";

/** The first instructions in AT&T syntax. The disassembler takes 50 ms to load, so only what shows code uses it. */
export function disassemble(code: CodeRange, wordSize: number, most = Number.POSITIVE_INFINITY): Instruction[] {
  const iced: typeof Iced = require("iced-x86");
  const decoder = new iced.Decoder(8 * wordSize, code.bytes, iced.DecoderOptions.None);
  const formatter = new iced.Formatter(iced.FormatterSyntax.Gas);
  const instruction = new iced.Instruction();
  decoder.ip = BigInt.asUintN(64, BigInt(code.address));
  formatter.uppercaseHex = false;
  formatter.branchLeadingZeros = false;
  formatter.ripRelativeAddresses = true;
  const all: Instruction[] = [];
  while (decoder.canDecode && all.length < most) {
    const address = code.address + decoder.position;
    decoder.decodeOut(instruction);
    all.push({ address, size: instruction.length, text: formatter.format(instruction) });
  }
  for (const object of [instruction, decoder, formatter]) object.free();
  return all;
}
