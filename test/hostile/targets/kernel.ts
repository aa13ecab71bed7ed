/** A small kernel's vmlinux, boot image, symbols and module. */
import { linkSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { bzImage, MODULE_PATH, RELEASE, SmallKernel } from "../../kernel/small-kernel.ts";
import { run } from "../../support/tools.ts";
import { mutateBytes } from "../mutate.ts";
import { anywhere, asText, inElf, inRecording, save, target } from "./target.ts";

const FLAGS = ["-g", "-DTABLES"];
const PACKERS = ["gzip", "zstd", "lz4 -l", "xz --check=crc32 --x86 --lzma2=preset=0"];
const FLAT_HEADER_BYTES = 0x10000;
const CHAINS = [
  ["leaf", "module_work>module_rare", "dispatch>*"],
  ["leaf", "only_caller>leaf", "dispatch>forwards"],
  ["leaf", "dispatch>twice"],
  ["other_leaf", "handler>other_leaf"],
];

export function kernelTargets(parent) {
  return ["x86_64", "aarch64"].flatMap((arch) => {
    const folder = join(parent, `kernel-${arch}`);
    mkdirSync(folder);
    const kernel = new SmallKernel(folder, arch, FLAGS);
    const { vmlinux, kallsyms } = kernel;
    // A module with no build id is believed for being installed with the image.
    const image = save(folder, "boot/vmlinuz", readFileSync(kernel.image));
    const records = [
      kernel.addModule(folder, RELEASE, FLAGS),
      ...CHAINS.map((chain, time) => kernel.sample(chain, time + 1)),
    ];
    const made = kernel.address("leaf") + 0x40_0000n;
    records.push(kernel.madeCode(made, "bpf_prog_filter", 8), kernel.sample([made, "dispatch>*"], 9));
    const input = join(folder, kernel.record("perf.data", records));
    const given = (code, uses = code) => ({
      input,
      flags: ["--symfs", folder, "--vmlinux", code, "--kallsyms", kallsyms],
      uses,
      functions: ["leaf", "dispatch", "module_work"],
    });
    // The recording names the module as compressed, but its contents decide.
    const module = join(folder, `${MODULE_PATH}.zst`);
    writeFileSync(module, run("zstd", ["-dc", module], { encoding: "buffer" }));
    const probed = join(folder, "probed.ko");
    linkSync(module, probed);
    return [
      inElf({ ...given(vmlinux), binary: vmlinux }, vmlinux, "vmlinux"),
      inElf(
        { ...given(image, module), binary: probed, functions: ["module_work", "module_rare"] },
        module,
        "kernel module",
      ),
      asText("kallsyms", given(image, kallsyms), kallsyms),
      inRecording(given(image), "kernel recording"),
      arch === "aarch64"
        ? target("boot image", given(image), image, mutateFlatImage)
        : bootImages(folder, image).flatMap((path) => anywhere("boot image", given(path), path)),
    ].flat();
  });
}

function bootImages(folder, image) {
  const input = gunzipSync(readFileSync(image));
  return PACKERS.map((command, index) => {
    const packed = run("sh", ["-c", command], { input, encoding: "buffer" });
    return save(folder, `boot/bzImage-${index}`, bzImage(packed, command !== "gzip"));
  });
}

function mutateFlatImage(packed, random) {
  const bytes = gunzipSync(packed);
  const regions = [
    [0, 128],
    [FLAT_HEADER_BYTES, bytes.length - FLAT_HEADER_BYTES],
  ];
  return gzipSync(mutateBytes(bytes, regions, random));
}
