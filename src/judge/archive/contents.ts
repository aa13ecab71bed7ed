/** Decides what goes into an archive, and where. */
import { createHash } from "node:crypto";
import { isPackage } from "../../binary/formats/dwarf/split.ts";
import { archivedDwoPath } from "../../binary/locate/debug-files.ts";
import { ARCHIVED_KERNEL_CODE } from "../../binary/locate/kernel-files.ts";
import { type Attempt, isKernelItself, type LinkedFile, type Locator } from "../../binary/locate/locator.ts";
import { keyOf, MANIFEST_VERSION, type Manifest, OWN_FOLDER, under } from "../../binary/locate/manifest.ts";
import { buildIdPath } from "../../binary/locate/places.ts";
import { withoutDeleted } from "../../binary/locate/recorded-host.ts";
import type { Module } from "../../binary/module.ts";
import { isReadFromMemory } from "../../binary/runtimes/index.ts";
import { type ByteSource, sourceOfBytes } from "../../util/byte-source.ts";
import { FileSource, isFileProblem } from "../../util/files.ts";

/** Something that the archive should hold, and that was not found. */
export interface Gap {
  module: string;
  what: string;
  reason?: string;
}

/** A module's files, by their names in its folder. */
type Files = Record<string, ByteSource | undefined>;

export class ArchiveContents {
  readonly files = new Map<string, ByteSource>();
  /** From a name under `.build-id` to its target. */
  readonly links = new Map<string, string>();
  readonly gaps: Gap[] = [];
  readonly manifest: Manifest;

  constructor(private readonly locator: Locator) {
    const { hostname, kernelRelease } = locator.recordedHost.info;
    this.manifest = { version: MANIFEST_VERSION, hostname, kernelRelease, modules: [], refused: [] };
  }

  add(module: Module): void {
    if (module.kind === "file" || module.kind === "vdso") this.addBinary(module);
    else if (module.kind === "jit" && !isReadFromMemory(module)) this.addJit(module);
    else if (module.kind === "kernel") {
      this.addKernel(this.locator.kernel(module));
      if (!isKernelItself(module)) this.store(module, this.kernelCode(module));
    }
  }

  /** Notes that the file at hand is another build, so that no reader of the archive trusts a copy of it. */
  refuse(module: Module, reason: string): void {
    this.gaps.push({ module: module.path, what: "binary", reason });
    this.manifest.refused.push({ ...this.keyOf(module), reason });
  }

  private addBinary(module: Module): void {
    const { elf, attempts } = this.locator.binary(module);
    const wrong = attempts.find((attempt) => attempt.outcome === "mismatch");
    if (!elf && wrong) this.refuse(module, `${wrong.path}: ${wrong.reason}`);
    else if (!elf) this.noteGap(module, "binary", attempts);
    const debug = this.debugFiles(module);
    if (elf?.section(".gnu_debuglink") && !this.locator.debugFile(module).elf) this.noteGap(module, "debug file");
    this.store(module, { [module.kind === "vdso" ? "vdso" : "elf"]: elf?.source, ...debug });
  }

  private addKernel(kernel: Module): void {
    if (this.manifest.modules.some((entry) => entry.path === kernel.path)) return;
    const { bytes, attempts } = this.locator.kallsyms(kernel);
    const vmlinux = this.locator.binary(kernel).elf?.source;
    const isNoted = this.gaps.some((gap) => gap.module === kernel.path);
    if (!bytes && !vmlinux && !isNoted) this.noteGap(kernel, "kallsyms", attempts);
    this.store(kernel, {
      kallsyms: bytes && sourceOfBytes(bytes),
      elf: vmlinux,
      ...this.kernelCode(kernel),
      ...this.debugFiles(kernel),
    });
  }

  /** As it was installed, so still compressed. */
  private kernelCode(module: Module): Files {
    return { [ARCHIVED_KERNEL_CODE]: this.locator.kernelFiles.codeOf(module)?.file };
  }

  private addJit(module: Module): void {
    const [dump, map] = [this.locator.jit.dump(module), this.locator.jit.map(module)];
    if (!dump.file && !map.file) this.noteGap(module, "JIT map", [...dump.attempts, ...map.attempts]);
    this.store(module, { "jit.dump": dump.file, "perf.map": map.file });
  }

  private debugFiles(module: Module): Files {
    const { elf } = this.locator.debugFile(module);
    // MiniDebugInfo travels inside its binary.
    const isSeparate = elf !== this.locator.binary(module).elf && elf?.source instanceof FileSource;
    const files: Files = { debug: isSeparate ? elf.source : undefined };
    for (const linked of this.linkedFiles(module)) {
      if (!linked.elf) this.noteGap(module, linked.name, linked.attempts);
      else if (linked.purpose === "dwz file") this.storeFolder(linked.name, linked.id, { debug: linked.elf.source });
      else if (isPackage(linked.elf)) files.dwp = linked.elf.source;
      else this.files.set(archivedDwoPath(linked.id), linked.elf.source);
    }
    return files;
  }

  /** Those of every unit, not only the sampled ones: a repair can add a frame anywhere. */
  private linkedFiles(module: Module): LinkedFile[] {
    try {
      const dwarf = this.locator.dwarf(module);
      dwarf?.supplement();
      for (const unit of dwarf?.units() ?? []) unit.full();
    } catch (error) {
      if (!isFileProblem(error)) throw error;
      this.gaps.push({ module: module.path, what: "split DWARF", reason: "its debug information is damaged" });
    }
    return this.locator.linkedFiles(module);
  }

  private store(module: Module, files: Files): void {
    if (!Object.values(files).some(Boolean)) return;
    const key = this.keyOf(module);
    const buildId = this.locator.buildId(module);
    // Several archives may be unpacked into one cache, so a name must not mean different things in two of them.
    const digest = createHash("sha1")
      .update(JSON.stringify([this.manifest.hostname, key]))
      .digest("hex");
    const folder = this.storeFolder(
      buildId ? withoutDeleted(module.path) : `${OWN_FOLDER}/files/${digest}`,
      buildId,
      files,
    );
    this.manifest.modules.push({ ...key, buildId, folder });
  }

  /** perf's cache keeps a file in `PATH/ID/`, and links to that from `.build-id`. */
  private storeFolder(path: string, id: string | undefined, files: Files): string {
    const folder = under("/", path, id ?? "").slice(1);
    for (const [name, source] of Object.entries(files)) if (source) this.files.set(`${folder}/${name}`, source);
    if (id && !this.links.has(buildIdPath(id))) this.links.set(buildIdPath(id), `../../${folder}`);
    return folder;
  }

  private keyOf(module: Module): ReturnType<typeof keyOf> {
    return keyOf(module, this.locator.recordedHost.recordedBuildId(module));
  }

  private noteGap(module: Module, what: string, attempts: Attempt[] = []): void {
    const refused = attempts.find((attempt) => attempt.outcome !== "absent");
    this.gaps.push({ module: module.path, what, reason: refused && `${refused.path}: ${refused.reason}` });
  }
}
