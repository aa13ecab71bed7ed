import type * as Iced from "iced-x86";
import type { CodeRange } from "../arch.ts";

/** The first instruction in AT&T syntax. The disassembler takes 50 ms to load, so only explanations use it. */
export function format(code: CodeRange, wordSize: number): string {
  const iced: typeof Iced = require("iced-x86");
  const decoder = new iced.Decoder(8 * wordSize, code.bytes, iced.DecoderOptions.None);
  const formatter = new iced.Formatter(iced.FormatterSyntax.Gas);
  decoder.ip = BigInt.asUintN(64, BigInt(code.address));
  const instruction = decoder.decode();
  formatter.uppercaseHex = false;
  formatter.branchLeadingZeros = false;
  const text = formatter.format(instruction);
  for (const object of [instruction, decoder, formatter]) object.free();
  return text;
}
