import { copyFileSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { lazy } from "../../src/util/memo.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";
import { findingOf, reportOf, samplesOf } from "../verify/support.ts";
import { RELEASE, SmallKernel } from "./small-kernel.ts";

const folder = scratchFolder();
const MARKS = { confirmed: "", consistent: "~", refuted: "!", unchecked: "?" };
const BPF = 0xffff_ffff_c000_1000n;

function drawn({ verdict, causes, frames }) {
  const names = frames.map(
    ({ symbol, origin, evidence }) => `${origin === "inferred" ? "+" : ""}${symbol}${MARKS[evidence]}`,
  );
  return `${[verdict, ...causes].join(" ")}: ${names.join(" ")}`;
}

describe.each([
  ["aarch64", "el0t_64_sync", "el1h_64_irq", "__primary_switched"],
  ["x86_64", "entry_SYSCALL_64_after_hwframe", "asm_common_interrupt", "common_startup_64"],
])("a %s kernel that walks frame pointers", (arch, entry, interrupt, boot) => {
  const root = `${entry}>dispatch`;
  const sound = ["only_caller>leaf", "dispatch>only_caller", root];
  /** A chain, what is made of it, and what repair makes of that if it differs. */
  const CASES = {
    "a sound chain": [sound, `whole: only_caller dispatch ${entry}`],
    "a tail call": [["only_caller>leaf", "dispatch>forwards", root], `whole: only_caller dispatch ${entry}`],
    "a call through a pointer": [["pointed_at>leaf", "dispatch>*", root], `whole: pointed_at dispatch~ ${entry}`],
    "the idle task, which started in code that boot frees": [
      ["dispatch>twice", "start_kernel>dispatch", `${boot}>start_kernel`],
      `whole: dispatch start_kernel ${boot}`,
    ],
    "a tracepoint's doubled leaf": [[sound[0], ...sound], `whole: only_caller only_caller~ dispatch ${entry}`],
    "a leaf with one possible caller": [
      ["leaf", "dispatch>forwards", root],
      `broken kernel-gap: leaf dispatch ${entry}`,
      `whole: leaf +only_caller dispatch ${entry}`,
    ],
    "a caller with two calls": [
      ["leaf", "dispatch>twice", root],
      `broken kernel-gap: leaf dispatch ${entry}`,
      `whole: leaf +twice~ dispatch ${entry}`,
    ],
    "two possible callers": [["leaf", "dispatch>either", root], `broken kernel-gap: leaf dispatch ${entry}`],
    "a caller behind a pointer, which another sample shows": [
      ["leaf", "dispatch>*", root],
      `broken kernel-gap: leaf dispatch~ ${entry}`,
      `plausible: leaf +pointed_at~ dispatch~ ${entry}`,
    ],
    "a caller behind a pointer, which no sample shows": [
      ["other_leaf", "dispatch>*", root],
      `broken kernel-gap: other_leaf dispatch~ ${entry}`,
    ],
    "an interrupt at a function's first instruction": [
      ["handler>other_leaf", `${interrupt}>handler`, "leaf", "dispatch>only_caller", root],
      `broken kernel-gap: handler ${interrupt} leaf~ dispatch ${entry}`,
      `whole: handler ${interrupt} leaf~ +only_caller dispatch ${entry}`,
    ],
    "a call that leads elsewhere": [
      ["only_caller>leaf", "dispatch>twice", root],
      `broken kernel-false-frame: only_caller dispatch! ${entry}~`,
    ],
    "a leaf that the call cannot reach": [
      ["other_leaf", "dispatch>twice", root],
      `broken kernel-false-frame: other_leaf dispatch! ${entry}~`,
    ],
    "an address that is no code": [[sound[0], 0x1234n, root], `broken kernel-false-frame: only_caller null! ${entry}~`],
    "a frame beyond the entry": [
      [...sound, "twice>leaf"],
      `broken kernel-false-frame: only_caller dispatch ${entry} twice!`,
    ],
    "a chain that stops short": [sound.slice(0, 2), "broken kernel-stopped: only_caller dispatch"],
  };
  const kernel = new SmallKernel(folder, arch);
  const file = kernel.record(
    `${arch}.data`,
    Object.values(CASES).map(([chain], index) => kernel.sample(chain, index + 1)),
  );
  const withImage = ["--symfs", arch, "--kallsyms", kernel.kallsyms];
  const other = lazy(() => new SmallKernel(folder, arch, ["-O0"]));
  const results = [];

  beforeAll(() => {
    mkdirSync(join(folder, arch, "boot"), { recursive: true });
    copyFileSync(kernel.image, join(folder, arch, `boot/vmlinuz-${RELEASE}`));
    for (const flags of [[], ["--repair"]]) results.push(samplesOf(folder, file, ...withImage, ...flags).map(drawn));
  });

  test.each(Object.keys(CASES).map((name, index) => [name, index]))("%s", (name, index) => {
    const [, recorded, repaired = recorded] = CASES[name];
    expect([results[0][index], results[1][index]]).toEqual([recorded, repaired]);
  });

  test("a vmlinux alone gives the same, as does the image given by name", () => {
    expect(samplesOf(folder, file, "--vmlinux", kernel.vmlinux, "--repair").map(drawn)).toEqual(results[1]);
    const { stderr } = stackproof(folder, ["check", file, "--vmlinux", kernel.image, "--kallsyms", kernel.kallsyms]);
    expect(stderr).toBe("");
    expect(samplesOf(folder, file, "--vmlinux", kernel.image, "--kallsyms", kernel.kallsyms).map(drawn)).toEqual(
      results[0],
    );
  });

  test("the unpacked image is kept for the next run", () => {
    expect(readdirSync(join(folder, ".cache/stackproof/kernels")).length).toBeGreaterThan(0);
  });

  test("without the code, no frame is checked and no stack is whole", () => {
    const samples = samplesOf(folder, file, "--kallsyms", kernel.kallsyms, "--repair");
    expect(drawn(samples[0])).toBe(`plausible: only_caller? dispatch? ${entry}?`);
    expect(new Set(samples.map(({ verdict }) => verdict))).toEqual(new Set(["plausible"]));
  });

  test("check names the function without a frame, and explain gives the reasons", () => {
    expect(findingOf(reportOf(folder, file, ...withImage), "kernel-gap").culprits[0].function).toBe("leaf");
    const { stdout } = stackproof(folder, ["explain", file, "--sample", "2", ...withImage]);
    expect(stdout).toMatch(/its call leads to the inner frame.*where the kernel's stack starts/s);
  });

  test("a fixed recording holds the repaired chains and their evidence", () => {
    expect(stackproof(folder, ["fix", file, "-o", "fixed.data", ...withImage]).status).toBe(0);
    expect(samplesOf(folder, "fixed.data", ...withImage).map(drawn)).toEqual(results[1]);
  });

  test("an archive carries the image", () => {
    expect(stackproof(folder, ["archive", file, "--with-recording", "-o", "all.tar", ...withImage]).status).toBe(0);
    expect(samplesOf(folder, "all.tar", "--repair").map(drawn)).toEqual(results[1]);
  });

  test("another build's image and kallsyms are refused", () => {
    const run = (image, kallsyms) =>
      stackproof(folder, ["stacks", "--format", "jsonl", file, "--vmlinux", image, "--kallsyms", kallsyms]);
    const wrongImage = run(other().image, kernel.kallsyms);
    expect(wrongImage.stderr).toContain(`is not used: its build id is ${other().buildId}`);
    expect(wrongImage.stdout).not.toMatch(/confirmed|refuted/);
    const wrongNames = run(kernel.image, other().kallsyms);
    expect(wrongNames.stderr).toContain("is not used: its functions are not where the recorded kernel has them");
    expect(wrongNames.stdout).not.toMatch(/"symbol":"|refuted/);
  });

  test("with no build id, an image is used only if kallsyms fits it", () => {
    const piped = kernel.record("piped.data", [kernel.sample(sound)], { hasBuildId: false });
    const read = ({ image }) => samplesOf(folder, piped, "--vmlinux", image, "--kallsyms", kernel.kallsyms).map(drawn);
    expect(read(kernel)).toEqual([results[0][0]]);
    expect(read(other())).toEqual([`plausible: only_caller? dispatch? ${entry}?`]);
  });

  test("a module is linked as the kernel links it, if it was built for that kernel", () => {
    const read = (release) => {
      const mapping = kernel.addModule(join(folder, arch), release);
      const chains = [
        ["only_caller>leaf", "module_work>only_caller"],
        ["leaf", "module_work>module_rare"],
        ["twice>leaf", "module_work>only_caller"],
        ["twice>leaf", "module_work>in_another_module"],
      ];
      const samples = chains.map((chain, index) => kernel.sample([...chain, "dispatch>*", root], index + 1));
      return samplesOf(folder, kernel.record("module.data", [mapping, ...samples]), ...withImage, "--repair").map(
        drawn,
      );
    };
    expect(read(RELEASE)).toEqual([
      `whole: only_caller module_work dispatch~ ${entry}`,
      `whole: leaf +module_rare module_work dispatch~ ${entry}`,
      `broken kernel-false-frame: twice module_work! dispatch~ ${entry}`,
      `whole: twice module_work~ dispatch~ ${entry}`,
    ]);
    expect(read("6.0.0-other")[0]).toBe(`plausible: only_caller null? dispatch~ ${entry}`);
  });

  test("a module that names no release is refused in words", () => {
    const records = [kernel.addModule(join(folder, arch), ""), kernel.sample(["leaf", "module_work>module_rare"])];
    const { stdout } = stackproof(folder, ["check", "-v", kernel.record("nameless.data", records), ...withImage]);
    expect(stdout).toContain(`(it was built for an unnamed release, not ${RELEASE})`);
  });

  test("BPF programs that held one address in turn each name their own samples", () => {
    const inProgram = (time) => kernel.sample([BPF + 16n, "dispatch>*", root], time);
    const records = [
      [kernel.madeCode(BPF, "bpf_prog_first", 1), inProgram(2)],
      [kernel.madeCode(BPF + 8n, "bpf_prog_second", 3), inProgram(4)],
      [kernel.madeCode(BPF + 8n, undefined, 5), inProgram(6)],
    ];
    expect(samplesOf(folder, kernel.record("bpf.data", records.flat()), ...withImage).map(drawn)).toEqual(
      ["bpf_prog_first", "bpf_prog_second", null].map((name) => `plausible: ${name}? dispatch~ ${entry}`),
    );
  });
});
