import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unpackKernelFile } from "../../src/binary/formats/kernel/packed.ts";
import { check } from "../../src/index.ts";
import { scratchFolder } from "../support/tools.ts";
import { MODULE_PATH, SmallKernel } from "./small-kernel.ts";

const folder = scratchFolder();
process.env.XDG_CACHE_HOME = folder;
const damage = fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff)), { minLength: 1, maxLength: 12 });

describe.each(["aarch64", "x86_64"])("%s", (arch) => {
  const kernel = new SmallKernel(folder, arch);
  const symfs = join(folder, arch);
  const chain = ["leaf", "module_work>module_rare", "dispatch>*"];
  const file = join(folder, kernel.record(`${arch}.data`, [kernel.addModule(symfs), kernel.sample(chain)]));
  const options = { symfs, vmlinux: kernel.image, kallsyms: kernel.kallsyms, buildIdDir: folder, onWarning() {} };

  test.each([
    ["module", join(symfs, `${MODULE_PATH}.zst`)],
    ["image", kernel.image],
  ])("a damaged %s costs no sample", async (_, path) => {
    const sound = Buffer.from(unpackKernelFile(readFileSync(path)));
    const filled = [...sound.keys()].filter((at) => sound.subarray(Math.max(at - 8, 0), at + 8).some(Boolean));
    const property = fc.asyncProperty(damage, async (changes) => {
      const damaged = Buffer.from(sound);
      for (const [at, value] of changes) damaged[filled[at % filled.length]] = value;
      writeFileSync(path, damaged);
      expect((await check(file, options)).samples).toBe(1);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
    writeFileSync(path, sound);
  });
});
