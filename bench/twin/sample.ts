import { ATTR, attrOf, type PerfFile, readU64, SAMPLE, u64s } from "../perf-data/file.ts";

const CONTEXT_USER = BigInt.asUintN(64, -512n);
/** The header, ip, pid and tid, time, data address and period come first. */
const CHAIN_COUNT_AT = 48;
const ABI_32 = 1;

/** A sample that holds both a frame-pointer walk and a stack copy, in pieces that are views of its record. */
export interface DoubleSample {
  start: Buffer;
  kernelChain: Buffer;
  /** Begins with its context marker. */
  userChain: Buffer;
  /** 0 when the thread had no user state. */
  wordSize: number;
  /** The ABI, then the values. */
  registers: Buffer;
  stack: Buffer;
  /** How much of `stack` the kernel filled. */
  filled: number;
  end: Buffer;
}

export function sampleParser({ head }: PerfFile): (bytes: Buffer) => DoubleSample {
  const attr = attrOf(head);
  if (readU64(attr, ATTR.sampleType) !== Object.values(SAMPLE).reduce((all, bit) => all | bit)) {
    throw new Error("this perf records other sample fields than perf 6.1, which the twin recorder expects");
  }
  const registerCount = attr.readBigUInt64LE(ATTR.regsMask).toString(2).replaceAll("0", "").length;
  return (bytes) => parse(bytes, registerCount);
}

function parse(bytes: Buffer, registerCount: number): DoubleSample {
  const chainAt = CHAIN_COUNT_AT + 8;
  const abiAt = chainAt + 8 * readU64(bytes, CHAIN_COUNT_AT);
  let userAt = chainAt;
  while (userAt < abiAt && bytes.readBigUInt64LE(userAt) !== CONTEXT_USER) userAt += 8;
  const abi = readU64(bytes, abiAt);
  const stackAt = abiAt + 16 + (abi ? 8 * registerCount : 0);
  const stackEnd = stackAt + readU64(bytes, stackAt - 8);
  return {
    start: bytes.subarray(0, CHAIN_COUNT_AT),
    kernelChain: bytes.subarray(chainAt, userAt),
    userChain: bytes.subarray(userAt, abiAt),
    wordSize: abi && (abi === ABI_32 ? 4 : 8),
    registers: bytes.subarray(abiAt, stackAt - 8),
    stack: bytes.subarray(stackAt, stackEnd),
    filled: stackEnd > stackAt ? readU64(bytes, stackEnd) : 0,
    end: bytes.subarray(-8),
  };
}

export function userAddresses({ userChain }: DoubleSample): number[] {
  const addresses = [];
  for (let at = 8; at < userChain.length; at += 8) addresses.push(readU64(userChain, at));
  return addresses;
}

export function withFramePointersOnly({ start, kernelChain, userChain, end }: DoubleSample): Buffer {
  return assemble([start, u64s((kernelChain.length + userChain.length) / 8), kernelChain, userChain, end]);
}

export function withStackCopyOnly(sample: DoubleSample, limit: number): Buffer {
  const { start, kernelChain, registers, filled, end } = sample;
  const stack = sample.stack.subarray(0, limit);
  const copy = stack.length > 0 ? [u64s(stack.length), stack, u64s(Math.min(filled, limit))] : [u64s(0)];
  return assemble([start, u64s(kernelChain.length / 8), kernelChain, registers, ...copy, end]);
}

function assemble(pieces: Buffer[]): Buffer {
  const record = Buffer.concat(pieces);
  record.writeUInt16LE(record.length, 6);
  return record;
}
