/** A small program linked as a kernel is, and recordings of it written by hand. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { featureString, fileFormat, Marker, rawRecord, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { program, run } from "../support/tools.ts";

const [TEXT, HEADER_BYTES, SLIDE] = [0xffff_ffff_8100_0000n, 0x10000n, 0x1e0_0000n];
const Feature = { buildIds: 2, release: 4, arch: 6 };
const [KERNEL_MODE, KSYMBOL] = [1, 17];
export const RELEASE = "6.0.0-small";

const LAYOUT = `SECTIONS {
  . = 0x${TEXT.toString(16)};
  .text : { _stext = .; *(.text) _etext = .; }
  .notes : { *(.note.*) }
  .init.text : { _sinittext = .; *(.init.text) _einittext = .; }
  .data : { *(.data .bss) QUAD(0) }
}`;

export class SmallKernel {
  event = new TestEvent();

  constructor(folder, arch, flags = []) {
    Object.assign(this, { folder, arch });
    const name = `${arch}${flags.join("")}`;
    [this.vmlinux, this.kallsyms, this.image] = ["vmlinux", "kallsyms", "image"].map((kind) =>
      join(folder, `${name}.${kind}`),
    );
    writeFileSync(join(folder, "layout"), LAYOUT);
    run("clang", [
      ...[`--target=${arch}-linux-gnu`, "-O2", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", ...flags],
      ...["-fno-pic", "-fno-asynchronous-unwind-tables", ...(arch === "x86_64" ? ["-mcmodel=kernel"] : [])],
      ...["-nostdlib", "-static", "-fuse-ld=lld", `-Wl,-T,${join(folder, "layout")},-e,dispatch,--build-id=sha1`],
      ...[program("kernel-small.c"), "-o", this.vmlinux],
    ]);
    this.buildId = run("llvm-readelf", ["-n", this.vmlinux]).match(/Build ID: (\w+)/)[1];
    const moved = (address) => (BigInt(`0x${address}`) + SLIDE).toString(16);
    writeFileSync(this.kallsyms, run("llvm-nm", ["-n", this.vmlinux]).replace(/^\w{16}/gm, moved));
    this.listing = run("llvm-objdump", ["-d", "--no-show-raw-insn", this.vmlinux]);
    this.writeImage();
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
    const start = readFileSync(this.kallsyms, "utf8").match(new RegExp(`^(\\w+) . ${name}$`, "m"))[1];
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

  record(name, records) {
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
    const all = [this.event.mmap("[kernel.kallsyms]_stext", mapping), ...records];
    writeFileSync(join(this.folder, name), fileFormat([this.event], all, features));
    return name;
  }
}
