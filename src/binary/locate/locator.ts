import { statSync } from "node:fs";
import type { MappingRecord, RecordingInfo } from "../../profile/recording-info.ts";
import type { Warn } from "../../util/errors.ts";
import { unlessFileProblem } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { Dwarf, type DwarfCompanions } from "../formats/dwarf/dwarf.ts";
import type { ElfFile } from "../formats/elf.ts";
import { KERNEL_PATH, type Module } from "../module.ts";
import { BinaryFiles } from "./binary-files.ts";
import { DebugFiles, hasDwarf, type Subject, supplementLink } from "./debug-files.ts";
import { Debuginfod } from "./debuginfod/client.ts";
import { JitFiles } from "./jit.ts";
import { findKallsyms, findVmlinux, type LocatedKallsyms } from "./kernel.ts";
import { KernelFiles } from "./kernel-files.ts";
import { Places } from "./places.ts";
import { RecordedHost, withoutDeleted } from "./recorded-host.ts";
import type { Attempt, Located, LocateOptions } from "./search.ts";

export type { Attempt, Located, LocateOptions };

/** A file that a debug file names: dwz's, or a unit's `.dwo` or `.dwp`. */
export interface LinkedFile extends Located {
  purpose: "dwz file" | "split unit";
  /** As the debug file gives it. */
  name: string;
  /** The build id or the unit's id. */
  id: string;
}

/** Finds and verifies the files behind a recording's modules. Each is looked for once. */
export class Locator {
  readonly recordedHost: RecordedHost;
  readonly jit: JitFiles;
  readonly kernelFiles: KernelFiles;
  readonly debuginfod: Debuginfod;
  private readonly binaries: BinaryFiles;
  private readonly debugFiles: DebugFiles;
  private readonly foundBinaries = new Map<Module, Located>();
  private readonly foundDebugFiles = new Map<Module, Located>();
  private readonly foundDwarf = new Map<Module, Dwarf | undefined>();
  private readonly foundLinks = new Map<Module, LinkedFile[]>();
  private readonly beforeClosing: (() => void)[] = [];
  private foundVmlinux?: Located;
  private foundKallsyms?: LocatedKallsyms;
  private kernelModule: Module = { id: -1, kind: "kernel", path: KERNEL_PATH };

  constructor(info: RecordingInfo, options: LocateOptions, warn: Warn) {
    const places = new Places(options);
    for (const folder of [options.symfs ?? [], places.debugDirs].flat()) {
      if (!unlessFileProblem(() => statSync(folder).isDirectory())) warn(`${printable(folder)} is not a folder`);
    }
    this.debuginfod = new Debuginfod(warn);
    this.recordedHost = new RecordedHost(info, places, warn);
    this.jit = new JitFiles(this.recordedHost);
    this.kernelFiles = new KernelFiles(this.recordedHost, {
      kernel: () => this.kernelModule,
      vmlinux: () => this.binary(this.kernelModule),
      kallsyms: () => this.kallsyms(this.kernelModule).table,
    });
    this.binaries = new BinaryFiles(this.recordedHost, this.debuginfod);
    this.debugFiles = new DebugFiles(places, this.debuginfod);
  }

  /** The module's code. For the kernel that is a vmlinux file, which is rarely there. */
  binary(module: Module): Located {
    return remember(this.foundBinaries, module, () =>
      isKernelItself(module) ? this.vmlinux(module) : this.binaries.find(module),
    );
  }

  /** Whether anything has asked for the module's code. */
  wasConsulted(module: Module): boolean {
    return this.foundBinaries.has(module);
  }

  /** The file with the module's DWARF, which may be the binary; failing that, one with more symbols. */
  debugFile(module: Module): Located {
    return remember(this.foundDebugFiles, module, () => {
      const hasFile = module.kind === "file" || this.binary(module).elf;
      return hasFile ? this.debugFiles.main(this.subject(module)) : { attempts: [] };
    });
  }

  /** The module's DWARF, which looks for dwz and split files as it comes to need them. */
  dwarf(module: Module): Dwarf | undefined {
    return remember(this.foundDwarf, module, () => {
      const { elf } = this.debugFile(module);
      // An object file's addresses mean nothing until it is relocated.
      return elf && hasDwarf(elf) && !elf.isRelocatable ? Dwarf.of(elf, this.companions(module, elf)) : undefined;
    });
  }

  /** The linked files that the module's DWARF has asked for so far. */
  linkedFiles(module: Module): LinkedFile[] {
    return remember(this.foundLinks, module, () => []);
  }

  buildId(module: Module): string | undefined {
    return this.binary(module).elf?.buildId() ?? this.binaries.expectedId(module);
  }

  /** The kernel's own module, once its mapping has been noted or it has been asked about. */
  kernel(asked?: Module): Module {
    if (asked && isKernelItself(asked) && asked.mapping) this.kernelModule = asked;
    return this.kernelModule;
  }

  kallsyms(module: Module): LocatedKallsyms {
    const kernel = this.kernel(module);
    this.foundKallsyms ??= findKallsyms(this.recordedHost, kernel, this.kernelFiles.image().image);
    return this.foundKallsyms;
  }

  noteMapping(record: MappingRecord): void {
    if (!record.kernel) {
      this.jit.noteMapping(record);
      if (record.executable) this.binaries.noteMapping(record);
    } else if (record.path.startsWith(KERNEL_PATH)) this.kernelModule = { ...this.kernelModule, mapping: record };
    else this.kernelFiles.noteModule(record);
  }

  wasRewritten(record: MappingRecord): boolean {
    return this.binaries.wasRewritten(record);
  }

  wasTouched({ mapping }: Module): boolean {
    return mapping !== undefined && this.binaries.wasTouched(mapping);
  }

  hasJitSymbols(module: Module): boolean {
    return module.kind === "jit" && this.jit.hasNames(module);
  }

  /** Every path that is tried for a module, by what it is tried for. */
  attempts(module: Module): { purpose: string; attempts: Attempt[] }[] {
    const searches: [string, { attempts: Attempt[] } | undefined][] = [
      [module.kind === "kernel" ? "vmlinux" : "binary", this.binary(module)],
      ["kernel code", module.kind === "kernel" ? this.kernelFiles.codeOf(module) : undefined],
      ["debug file", this.debugFile(module)],
      ...this.linkedFiles(module).map((file): [string, Located] => [file.purpose, file]),
      ["kallsyms", module.kind === "kernel" ? this.kallsyms(module) : undefined],
      ["jitdump", module.kind === "jit" ? this.jit.dump(module) : undefined],
      ["perf map", module.kind === "jit" ? this.jit.map(module) : undefined],
    ];
    return searches.flatMap(([purpose, found]) =>
      found?.attempts.length ? { purpose, attempts: found.attempts } : [],
    );
  }

  onClose(action: () => void): void {
    this.beforeClosing.push(action);
  }

  close(): void {
    for (const action of this.beforeClosing.splice(0)) action();
    this.recordedHost.places.close();
  }

  private vmlinux(kernel: Module): Located {
    this.foundVmlinux ??= findVmlinux(this.recordedHost, kernel);
    return this.foundVmlinux;
  }

  private companions(module: Module, elf: ElfFile): DwarfCompanions {
    const [subject, debug, files] = [this.subject(module), this.debugFile(module), this.linkedFiles(module)];
    const note = (file: LinkedFile, loss: string): ElfFile | undefined => {
      const isFirstMiss = !file.elf && files.every((other) => other.elf || other.purpose !== file.purpose);
      if (isFirstMiss) this.recordedHost.warn(printable(`${module.path}: ${file.name} was not found, so ${loss}`));
      files.push(file);
      return file.elf;
    };
    return {
      supplement: () => {
        const link = supplementLink(elf);
        if (!link) return undefined;
        const found = this.debugFiles.supplement(subject, debug, link);
        return note({ ...found, ...link, purpose: "dwz file" }, "some inlined frames have no name");
      },
      split: (unit, holdsUnit) => {
        const found = this.debugFiles.split(subject, debug, unit, holdsUnit);
        return note({ ...found, ...unit, purpose: "split unit" }, "inlined frames are missing");
      },
    };
  }

  private subject(module: Module): Subject {
    const process = this.recordedHost.liveProcess(module.pid ?? module.mapping?.pid);
    return {
      binary: this.binary(module),
      buildId: this.buildId(module),
      path: withoutDeleted(module.path),
      roots: process ? [`${process}/root`] : [],
      archived: this.recordedHost.archived(module)?.folder,
    };
  }
}

export function isKernelItself(module: Module): boolean {
  return module.kind === "kernel" && module.path.startsWith(KERNEL_PATH);
}
