import { basename, join } from "node:path";
import type { MappingRecord } from "../../profile/recording-info.ts";
import type { Address } from "../../util/address.ts";
import { sourceOfBytes } from "../../util/byte-source.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { type FileSource, namesIn } from "../../util/files.ts";
import { lazy, remember } from "../../util/memo.ts";
import { ElfFile, isElf } from "../formats/elf.ts";
import type { Kallsyms } from "../formats/kallsyms.ts";
import { imageOfElf, MAX_IMAGE_BYTES } from "../formats/kernel/image.ts";
import { KernelModule } from "../formats/kernel/module.ts";
import { unpackKernelFile } from "../formats/kernel/packed.ts";
import { KERNEL_PATH, type Module, moduleNameOf } from "../module.ts";
import { mayBeBootImage, warnOfUnused } from "./kernel.ts";
import { findKernelImage, type LocatedKernelImage } from "./kernel-image.ts";
import { under } from "./manifest.ts";
import type { RecordedHost } from "./recorded-host.ts";
import {
  type Attempt,
  type CandidateResult,
  type CandidateTest,
  judgeBuildId,
  type Located,
  mismatch,
  Search,
  used,
} from "./search.ts";

/** In an archive, beside `kallsyms` or in a module's own folder. */
export const ARCHIVED_KERNEL_CODE = "code";
const SYMBOLS_TO_COMPARE = 16;

export interface LocatedKernelModule {
  module?: KernelModule;
  /** The file as it was found, which may be compressed. */
  file?: FileSource;
  attempts: Attempt[];
}

/** What is found by other searches. */
interface KernelParts {
  kernel(): Module;
  vmlinux(): Located;
  kallsyms(): Kallsyms | undefined;
}

/** The files that hold the recorded kernel's code. Each is looked for once. */
export class KernelFiles {
  /** Of loadable modules, in order of address. */
  private readonly mappings: MappingRecord[] = [];
  private readonly modules = new Map<MappingRecord, LocatedKernelModule>();

  constructor(
    private readonly recordedHost: RecordedHost,
    private readonly parts: KernelParts,
  ) {}

  /** A vmlinux needs no unpacking, so it goes before the image that was booted. */
  readonly image = lazy((): LocatedKernelImage => {
    const { recordedHost } = this;
    // Text does not say which build it was, nor where that was loaded.
    if (recordedHost.info.printed) return { attempts: [] };
    const { elf, attempts } = this.parts.vmlinux();
    const image = elf && unlessDamaged(() => imageOfElf(elf));
    if (image) return { image, attempts: [] };
    const kernel = this.parts.kernel();
    const recorded = recordedHost.recordedBuildId(kernel);
    const isRunning = !recorded && recordedHost.judgeRunningKernel().outcome === "used";
    const { vmlinux } = recordedHost.places.options;
    const given = vmlinux && mayBeBootImage(recordedHost, attempts[0]) ? [vmlinux] : [];
    const found = findKernelImage(recordedHost.places, {
      buildId: isRunning ? recordedHost.runningKernelId() : recorded,
      release: recordedHost.info.kernelRelease,
      named: [...given, ...recordedHost.archivedFile(kernel, ARCHIVED_KERNEL_CODE)],
    });
    if (given.length > 0 && found.attempts[0].outcome !== "used") warnOfUnused(recordedHost, found.attempts[0]);
    return found;
  });

  noteModule(mapping: MappingRecord): void {
    this.mappings.splice(this.mappings.findLastIndex(({ start }) => start <= mapping.start) + 1, 0, mapping);
  }

  /** A module's size counts data that is kept elsewhere, so its mapping may reach over the next one's. */
  mappingAt(address: Address): MappingRecord | undefined {
    const mapping = this.mappings.findLast(({ start }) => start <= address);
    return mapping && address < mapping.end ? mapping : undefined;
  }

  /** The search for a module's code, be it the kernel itself or a loadable one. */
  codeOf({ path, mapping }: Module): { file?: FileSource; attempts: Attempt[] } | undefined {
    return path.startsWith(KERNEL_PATH) ? this.image() : mapping && this.module(mapping);
  }

  module(mapping: MappingRecord): LocatedKernelModule {
    return remember(this.modules, mapping, () =>
      this.findModule({ id: -1, kind: "kernel", path: mapping.path, mapping }),
    );
  }

  private findModule(module: Module): LocatedKernelModule {
    const { recordedHost } = this;
    const { places } = recordedHost;
    const id = recordedHost.recordedBuildId(module);
    const judge: CandidateTest<KernelModule> = (found, file) =>
      id ? judgeBuildId(found.elf, id) : this.judgeWithoutId(found, file, module);
    const paths = module.path.startsWith("/") ? [module.path] : [];
    const savedByPerf = (folder: string): string[] => namesIn(folder).map((build) => join(folder, build, "elf"));
    const search = new Search(places.opened, readModule)
      .try(
        () => recordedHost.archivedFile(module, ARCHIVED_KERNEL_CODE),
        id ? judge : () => used("the archive lists it for this recording"),
      )
      .try(() => paths.flatMap((path) => [...places.inSymfs(path), path]), judge)
      .try(() => paths.flatMap((path) => places.caches.flatMap((cache) => savedByPerf(under(cache, path)))), judge)
      .try(() => (id ? places.cached(id, "elf") : []), judge)
      .try(() => fileNamesOf(module).flatMap((name) => places.withName(name)), judge);
    return { module: search.found?.value, file: search.found?.file, attempts: search.attempts };
  }

  /** perf often notes no build id for a module. */
  private judgeWithoutId(found: KernelModule, file: FileSource, module: Module): CandidateResult {
    const { kernelRelease } = this.recordedHost.info;
    if (found.release !== kernelRelease) {
      const [own, recorded] = [found.release, kernelRelease].map((release) => release ?? "an unnamed release");
      return mismatch(`it was built for ${own}, not ${recorded}`);
    }
    const slides = this.slidesInKallsyms(found, moduleNameOf(module));
    if (slides.size > 1) return mismatch("its functions are not where kallsyms has them");
    if (slides.size === 1) return used("there is no build id to check it by, but its functions agree with kallsyms");
    // One package installs the kernel and these modules.
    const root = this.image().file?.path.match(/^(.*)\/boot\/[^/]+$/)?.[1];
    if (root !== undefined && file.path.startsWith(`${root}/lib/modules/${kernelRelease}/kernel/`)) {
      return used("there is no build id to check it by, but it was installed with the kernel");
    }
    return mismatch("there is no build id to check it by, and kallsyms does not list it");
  }

  /** How far each of several functions lies from its place in the file. One build gives one distance. */
  private slidesInKallsyms({ functions }: KernelModule, name: string): Set<number> {
    const stride = Math.ceil(functions.length / SYMBOLS_TO_COMPARE);
    const slides = new Set<number>();
    for (const own of functions.filter((_, index) => (functions.length - 1 - index) % stride === 0)) {
      const listed = (this.parts.kallsyms()?.named(own.name) ?? []).filter(({ module }) => module === name);
      if (listed.length === 1) slides.add(listed[0].address - own.offset);
    }
    return slides;
  }
}

function readModule(file: FileSource): KernelModule {
  const isPlain = isElf(file.read(0, 4));
  return new KernelModule(new ElfFile(isPlain ? file : sourceOfBytes(unpackKernelFile(file.readAll(MAX_IMAGE_BYTES)))));
}

/** The kernel spells every hyphen in a module's name as an underscore. */
function fileNamesOf(module: Module): string[] {
  const name = moduleNameOf(module);
  const stems = new Set([basename(module.path).replace(/\.ko(\.\w+)?$/, ""), name, name.replaceAll("_", "-")]);
  return [...stems].flatMap((stem) => ["", ".xz", ".zst", ".gz"].map((suffix) => `${stem}.ko${suffix}`));
}
