import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { unpackKernelFile } from "../../src/binary/formats/kernel/packed.ts";
import { isDamage } from "../../src/util/errors.ts";
import { bzImage } from "./small-kernel.ts";

const code = readFileSync("/bin/bash").subarray(0, 600_000);
const pack = (command, input = code) => execFileSync("sh", ["-c", command], { input, maxBuffer: 1 << 26 });
const FILTERED_XZ = "xz --check=crc32 --x86 --lzma2=preset=0";

test.each([
  "gzip -1",
  "zstd -1",
  "lz4 -l",
  "xz -0 --check=crc32",
  FILTERED_XZ,
  `${FILTERED_XZ},dict=128MiB`,
  `${FILTERED_XZ} -T2 --block-size=100001`,
])("a bzImage packed with %s gives back its kernel", (command) => {
  expect(code.equals(unpackKernelFile(bzImage(pack(command), !command.startsWith("gzip"))))).toBe(true);
});

test("an EFI zboot image and a bare compressed file give back theirs", () => {
  const packed = pack("zstd -1");
  const head = Buffer.alloc(64);
  head.write("MZ\0\0zimg");
  head.writeUInt32LE(head.length, 8);
  head.writeUInt32LE(packed.length, 12);
  expect(code.equals(unpackKernelFile(Buffer.concat([head, packed, head])))).toBe(true);
  expect(code.equals(unpackKernelFile(pack("gzip -1")))).toBe(true);
});

test("xz's branch filter is undone where opcodes overlap each other's operands", () => {
  const dense = fc.array(fc.constantFrom(0xe8, 0xe9, 0, 0xff, 0xfe, 1, 0x80), { minLength: 50_000, maxLength: 50_000 });
  for (const bytes of fc.sample(dense, { seed: 1, numRuns: 4 })) {
    const original = Buffer.from(bytes);
    expect(original.equals(unpackKernelFile(pack(FILTERED_XZ, original)))).toBe(true);
  }
});

test.each(["gzip -1", "zstd -1", "lz4 -l", FILTERED_XZ])("a cut file from %s is reported as damaged", (command) => {
  const packed = pack(command);
  expect(() => unpackKernelFile(packed.subarray(0, packed.length >> 1))).toThrow(expect.toSatisfy(isDamage));
});
