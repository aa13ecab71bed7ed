import { hex } from "../../../util/address.ts";
import { viewOf } from "../../../util/cursor.ts";
import { lazy } from "../../../util/memo.ts";
import type { CodeRange, Instruction } from "../arch.ts";

interface Decoder {
  /** Throws at a word that is no instruction. */
  disasm(bytes: Uint8Array, address: bigint): { mnemonic: string; op_str: string }[];
}

const WORD = 4;

const startDecoder = lazy(async (): Promise<Decoder> => {
  const capstone = await require("@alexaltea/capstone-js")();
  return new capstone.Capstone(capstone.ARCH_ARM64, capstone.MODE_ARM);
});

export async function disassemble({ bytes, address }: CodeRange): Promise<Instruction[]> {
  const decoder = await startDecoder();
  const textAt = (at: number): string => {
    try {
      const [{ mnemonic, op_str }] = decoder.disasm(bytes.subarray(at, at + WORD), BigInt(address + at));
      return `${mnemonic} ${op_str}`.trim();
    } catch {
      return `.inst ${hex(viewOf(bytes).getUint32(at, true))}`;
    }
  };
  return Array.from({ length: Math.floor(bytes.length / WORD) }, (_, index) => ({
    address: address + WORD * index,
    size: WORD,
    text: textAt(WORD * index),
  }));
}
