import { basename } from "node:path";
import { lazy, remember } from "../../util/memo.ts";
import { archOfElf } from "../arch/select.ts";
import { type ElfFile, SegmentType } from "../formats/elf.ts";
import type { Image } from "../frames.ts";
import type { Locator } from "../locate/locator.ts";
import type { Module } from "../module.ts";
import { RecordedKernel } from "./kernel/recorded-kernel.ts";
import { ModuleCode } from "./module-code.ts";
import { Roots } from "./roots.ts";

export type Binary =
  | { status: "found"; code: ModuleCode }
  | { status: "missing" | "foreign"; code?: undefined }
  /** `reason` is set when the file's contents gave it away; otherwise the locator's attempts say why. */
  | { status: "wrong"; code?: undefined; reason?: string };

/** Why each file is not the one that ran, by `mappedFileKey`. */
export type WrongBinaries = ReadonlyMap<string, string>;

export const mappedFileKey = ({ path, mapping }: Module): string =>
  `${mapping?.inode?.number} ${mapping?.timeNs} ${path}`;

const LARGEST_PAGE = 65536;

/** The code behind each module, as far as it is at hand. */
export class Binaries {
  readonly kernel = lazy(() => new RecordedKernel(this.locator));
  private readonly byModule = new Map<Module, Binary>();
  private readonly codes = new Map<ElfFile, ModuleCode>();
  private readonly roots = new Map<ModuleCode, Roots>();

  constructor(
    readonly locator: Locator,
    private readonly knownWrong?: WrongBinaries,
  ) {}

  of(module: Module): Binary {
    return remember(this.byModule, module, () => this.open(module));
  }

  rootsOf({ module, program }: Image, code: ModuleCode): Roots {
    const isLoader = (): boolean => /^ld[-.].*\.so|^ld64\.so/.test(basename(module.path));
    return remember(this.roots, code, () => new Roots(code, program.images[0].module === module || isLoader()));
  }

  /** Whether only its path says that the file is the one that ran. */
  isUnproven(module: Module): boolean {
    const recorded = this.locator.recordedHost.info.buildIds.some(({ path }) => path === module.path);
    return module.kind === "file" && !recorded && !module.mapping?.buildId;
  }

  /** Whether an earlier reading found the file to be another build. */
  isKnownWrong(module: Module): boolean {
    return Boolean(this.knownWrong?.size && this.knownWrong.has(mappedFileKey(module)));
  }

  reject(module: Module, reason: string): void {
    this.byModule.set(module, { status: "wrong", reason });
  }

  private open(module: Module): Binary {
    if (module.kind !== "file" && module.kind !== "vdso") return { status: "missing" };
    const { elf, attempts } = this.locator.binary(module);
    if (!elf) return { status: attempts.some(({ outcome }) => outcome === "mismatch") ? "wrong" : "missing" };
    const arch = archOfElf(elf);
    if (!arch) return { status: "foreign" };
    if (this.isUnproven(module) && !mappingFits(module, elf)) {
      return { status: "wrong", reason: "its code segment is not where the recording mapped it" };
    }
    const reason = this.knownWrong?.get(mappedFileKey(module));
    if (reason) return { status: "wrong", reason };
    const debugFile = (): ElfFile | undefined => this.locator.debugFile(module).elf;
    return { status: "found", code: remember(this.codes, elf, () => new ModuleCode(elf, arch, debugFile)) };
  }
}

function mappingFits({ mapping }: Module, elf: ElfFile): boolean {
  return (
    !mapping ||
    elf.segments.some(
      ({ type, offset, fileSize }) =>
        type === SegmentType.Load &&
        mapping.fileOffset > offset - LARGEST_PAGE &&
        mapping.fileOffset < offset + fileSize,
    )
  );
}
