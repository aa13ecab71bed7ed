/** A small program linked as a kernel is, and recordings of it written by hand. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { featureString, fileFormat, Marker, rawRecord, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { program, run } from "../support/tools.ts";

const [TEXT, HEADER_BYTES, SLIDE] = [0xffff_ffff_8100_0000n, 0x10000n, 0x1e0_0000n];
const MODULE = TEXT + SLIDE + 0x20_0000n;
const Feature = { buildIds: 2, release: 4, arch: 6 };
const [KERNEL_MODE, KSYMBOL] = [1, 17];
export const RELEASE = "6.0.0-small";
export const MODULE_PATH = `/lib/modules/${RELEASE}/kernel/small-module.ko`;

const LAYOUT = `SECTIONS {
  . = 0x${TEXT.toString(16)};
  .text : { _stext = .; *(.text) _etext = .; }
  .notes : { *(.note.*) }
  .init.text : { _sinittext = .; *(.init.text) _einittext = .; }
  .orc_unwind_ip : { *(.orc_unwind_ip) }
  .data : { *(.data .bss) QUAD(0) }
}`;

/** The file that x86 boots, around a compressed kernel. */
export function bzImage(packed, appendsSize) {
  const head = Buffer.alloc(5 * 512 + 100);
  head[0x1f1] = 4;
  head.write("HdrS", 0x202);
  head.writeUInt32LE(100, 0x248);
  head.writeUInt32LE(packed.length + (appendsSize ? 4 : 0), 0x24c);
  return Buffer.concat([head, packed, Buffer.from("size, and then the decompressor's own code")]);
}

export class SmallKernel {
  event = new TestEvent();
  symbols = "";
  listing = "";

  constructor(folder, arch, flags = []) {
    Object.assign(this, { folder, arch });
    const name = `${arch}${flags.join("")}`;
    [this.vmlinux, this.kallsyms, this.image] = ["vmlinux", "kallsyms", "image"].map((kind) =>
      join(folder, `${name}.${kind}`),
    );
    writeFileSync(join(folder, "layout"), LAYOUT);
    this.compile([
      ...flags,
      ...["-nostdlib", "-static", "-fuse-ld=lld", `-Wl,-T,${join(folder, "layout")},-e,dispatch,--build-id=sha1`],
      ...["-o", this.vmlinux],
    ]);
    this.buildId = run("llvm-readelf", ["-n", this.vmlinux]).match(/Build ID: (\w+)/)[1];
    this.learn(this.vmlinux);
    writeFileSync(this.kallsyms, this.symbols);
    this.writeImage();
  }

  compile(flags) {
    const frames = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-fno-asynchronous-unwind-tables"];
    const model = this.arch === "x86_64" ? ["-fno-pic", "-mcmodel=kernel"] : ["-fno-pic"];
    run("clang", [`--target=${this.arch}-linux-gnu`, "-O2", ...frames, ...model, program("kernel-small.c"), ...flags]);
  }

  /** Writes a module under `root`, and gives its mapping. A real linker says where its calls lie once it is loaded. */
  addModule(root, release = RELEASE, flags = []) {
    const [file, linked, script] = [join(root, MODULE_PATH), join(root, "linked"), join(root, "script")];
    mkdirSync(dirname(file), { recursive: true });
    this.compile([...flags, "-c", `-DMODULE="${release}"`, "-o", file]);
    writeFileSync(
      script,
      `SECTIONS { .text ${MODULE - SLIDE} : { *(.text) *(.text.unlikely) } .init.text : { *(.init.text) } }`,
    );
    run("ld.lld", [
      "-T",
      script,
      `--just-symbols=${this.vmlinux}`,
      "--defsym=in_another_module=_etext",
      "-o",
      linked,
      file,
    ]);
    this.learn(linked);
    run("zstd", ["-qf", "--rm", file]);
    return this.event.mmap(`${MODULE_PATH}.zst`, { pid: -1, mode: KERNEL_MODE, start: MODULE, length: 0x2000 });
  }

  learn(elf) {
    const moved = (address) => (BigInt(`0x${address}`) + SLIDE).toString(16);
    this.symbols += run("llvm-nm", ["-n", elf]).replace(/^\w{16}/gm, moved);
    this.listing += run("llvm-objdump", ["-d", "--no-show-raw-insn", elf]);
  }

  /** Without symbols, as a kernel is installed. */
  writeImage() {
    const isFlat = this.arch === "aarch64";
    run("llvm-objcopy", [...(isFlat ? ["-O", "binary"] : ["--strip-all"]), this.vmlinux, this.image]);
    const header = Buffer.alloc(isFlat ? Number(HEADER_BYTES) : 0);
    if (isFlat) header.write("ARMd", 0x38);
    writeFileSync(
      this.image,
      run("gzip", [], { input: Buffer.concat([header, readFileSync(this.image)]), encoding: "buffer" }),
    );
  }

  /** `f` is where a function starts, `f>g` where its first call to g returns, and `f>*` the same through a pointer. */
  address(place) {
    if (typeof place === "bigint") return place;
    const [name, callee] = place.split(">");
    const start = this.symbols.match(new RegExp(`^(\\w+) . ${name}$`, "m"))[1];
    if (!callee) return BigInt(`0x${start}`);
    const body = this.listing.slice(this.listing.indexOf(`${(BigInt(`0x${start}`) - SLIDE).toString(16)}:`));
    const target = callee === "*" ? "" : (this.address(callee) - SLIDE).toString(16);
    const call = target ? `(?:bl|callq)\\s+0x${target}` : "(?:blr|callq\\s+\\*)";
    return BigInt(`0x${body.match(new RegExp(`${call}.*\\n\\s*(\\w+):`))[1]}`) + SLIDE;
  }

  sample(places, time = 1) {
    const chain = places.map((place) => this.address(place));
    return this.event.sample({ time, mode: KERNEL_MODE, ip: chain[0], chain: [Marker.kernel, ...chain] });
  }

  /** With no name, the code is removed. */
  madeCode(start, name, time) {
    const symbol = [u64(start), u32(256, name ? 1 : 0x10001), Buffer.concat([Buffer.from(name ?? "gone")], 24)];
    return this.event.record(KSYMBOL, 0, { time }, symbol);
  }

  record(name, records, { hasBuildId = true } = {}) {
    const [start, path] = [TEXT + SLIDE, Buffer.concat([Buffer.from("[kernel.kallsyms]")], 28)];
    const mapping = { pid: -1, mode: KERNEL_MODE, start, length: 0x100000, offset: start };
    const features = {
      [Feature.buildIds]: rawRecord(
        0,
        KERNEL_MODE,
        u32(-1),
        Buffer.concat([Buffer.from(this.buildId, "hex")], 24),
        path,
      ),
      [Feature.release]: featureString(RELEASE),
      [Feature.arch]: featureString(this.arch),
    };
    if (!hasBuildId) delete features[Feature.buildIds];
    const all = [this.event.mmap("[kernel.kallsyms]_stext", mapping), ...records];
    writeFileSync(join(this.folder, name), fileFormat([this.event], all, features));
    return name;
  }
}
