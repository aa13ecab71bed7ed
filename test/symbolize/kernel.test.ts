import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Binaries } from "../../src/binary/code/binaries.ts";
import { Locator } from "../../src/binary/locate/locator.ts";
import { Symbolizer } from "../../src/binary/symbolize/symbolizer.ts";
import { buildIdOf, COMPILE_SPIN, shell } from "../support/names.ts";
import { run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const [vmlinux, kallsyms] = [join(folder, "vmlinux"), join(folder, "kallsyms")];
const TEXT = -0x7f000000;
const MODULE_START = -0x40000000;

beforeAll(() => {
  const link = "-nostdlib -static -fno-pic -mcmodel=kernel -Wl,-Ttext=0xffffffff81000000,-e,main,--build-id";
  shell(
    folder,
    `${COMPILE_SPIN} ${link} -Wl,--defsym=_text=ADDR\\(.text\\),--unresolved-symbols=ignore-all -o vmlinux`,
  );
  writeFileSync(kallsyms, `${run("nm", ["-n", vmlinux])}ffffffffc0000000 t hook\t[nf_tables]\n`);
});

/** A recording from another host, whose kernel was loaded `slide` bytes above its link address. */
function recorded(slide, options, buildId = buildIdOf(vmlinux)) {
  const info = { hostname: "elsewhere", events: [], buildIds: [{ path: "[kernel.kallsyms]", buildId, kernel: true }] };
  const warnings = [];
  const locator = new Locator(info, { buildIdDir: "/nonexistent", ...options }, (message) => warnings.push(message));
  const mapping = { kernel: true, path: "[kernel.kallsyms]_text", fileOffset: TEXT + slide };
  locator.noteMapping(mapping);
  const kernel = { id: 0, kind: "kernel", path: "[kernel.kallsyms]", mapping };
  const names = new Symbolizer(new Binaries(locator), () => {});
  return { kernel, locator, names, warnings };
}

const mainAt = () => Number(BigInt.asIntN(64, BigInt(`0x${run("nm", [vmlinux]).match(/(\w+) T main/)[1]}`)));

test.each([{ kallsyms }, { vmlinux }, { debugDirs: [folder] }])(
  "%j names a kernel that was moved at boot",
  (options) => {
    const { kernel, names } = recorded(0x1e00000, options);
    expect(names.symbol(kernel, mainAt() + 0x1e00000 + 5)).toMatchObject({ name: "main", distance: 5, named: true });
  },
);

test("vmlinux gives lines too", () => {
  const { kernel, names } = recorded(0x200000, { vmlinux });
  expect(names.frames(kernel, mainAt() + 0x200000)).toMatchObject([{ name: "main", line: 16 }]);
});

test("neither another kernel's vmlinux nor the running kernel's symbols are used", () => {
  const { kernel, locator, names, warnings } = recorded(0, { vmlinux }, "ab".repeat(20));
  expect(names.symbol(kernel, mainAt())).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining(`${buildIdOf(vmlinux)}, not ${"ab".repeat(20)}`)]);
  expect(locator.kallsyms(kernel).attempts.at(-1)).toMatchObject({ path: "/proc/kallsyms", outcome: "mismatch" });
});

test("a loadable module is named only from the same boot's kallsyms", () => {
  const path = "/lib/modules/6.1/nf-tables.ko.xz";
  const module = { id: 1, kind: "kernel", path, mapping: { path, start: MODULE_START } };
  expect(recorded(0, { kallsyms }).names.symbol(module, MODULE_START + 8).name).toBe("hook");
  expect(recorded(0x200000, { kallsyms }).names.symbol(module, MODULE_START + 8)).toBeUndefined();
});
