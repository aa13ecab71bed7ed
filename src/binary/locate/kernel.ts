import { printable } from "../../util/text.ts";
import { archOfProcess } from "../arch/select.ts";
import type { ElfFile } from "../formats/elf.ts";
import { addressIn, Kallsyms, type KernelSymbols } from "../formats/kallsyms.ts";
import type { KernelImage } from "../formats/kernel/image.ts";
import { SymbolTable } from "../formats/symbols.ts";
import { anchorOf, type Module } from "../module.ts";
import { fitsEntries, fitsImage } from "./kernel-fit.ts";
import { under } from "./manifest.ts";
import { buildIdPath, SYSTEM_DEBUG_DIR } from "./places.ts";
import type { RecordedHost } from "./recorded-host.ts";
import {
  type Attempt,
  type CandidateResult,
  type CandidateTest,
  ElfSearch,
  judgeBuildId,
  type Located,
  mismatch,
  Search,
  used,
} from "./search.ts";

const MAX_KALLSYMS_BYTES = 128 << 20;
const NOT_THE_IMAGES = mismatch("its functions are not where the recorded kernel has them");

export interface LocatedKallsyms {
  table?: Kallsyms;
  bytes?: Uint8Array;
  attempts: Attempt[];
}

/**
 * Whether the recording says which build the kernel was, and where it was loaded. If not, only the recorded stacks can
 * vouch for its files, so those must not be looked for until the recording has been read.
 */
export function isIdentified(recordedHost: RecordedHost, kernel: Module): boolean {
  return recordedHost.recordedBuildId(kernel) !== undefined && anchorOf(kernel) !== undefined;
}

/** `kernel` is the kernel's own module, whose symbols also cover the loadable ones. */
export function findKallsyms(recordedHost: RecordedHost, kernel: Module, image?: KernelImage): LocatedKallsyms {
  const { places } = recordedHost;
  const id = recordedHost.recordedBuildId(kernel);
  const search = new Search(places.opened, (file) => {
    const bytes = file.readAll(MAX_KALLSYMS_BYTES);
    return { bytes, table: new Kallsyms(bytes) };
  });
  const given = places.options.kallsyms;
  const isSure = isIdentified(recordedHost, kernel);
  const judge = (table: Kallsyms, otherwise: CandidateResult, isOfThisBuild = true): CandidateResult => {
    if (isSure && image) return fitsImage(table, image) ? otherwise : NOT_THE_IMAGES;
    return (isSure && isOfThisBuild ? undefined : misfit(recordedHost, kernel, table)) ?? otherwise;
  };
  search.try(
    () => (given ? [given] : []),
    ({ table }) => judge(table, used("given with --kallsyms"), false),
  );
  if (given && !search.found) warnOfUnused(recordedHost, search.attempts[0]);
  search.try(
    () => [...recordedHost.archivedFile(kernel, "kallsyms"), ...(id ? places.cached(id, "kallsyms") : [])],
    ({ table }) => judge(table, used("it was saved for this kernel")),
  );
  const running = recordedHost.judgeRunningKernel(id);
  if (running.outcome === "used") {
    search.try(
      () => ["/proc/kallsyms"],
      ({ table }) => judge(table, running),
    );
  } else if (!search.found) search.attempts.push({ path: "/proc/kallsyms", ...running });
  return { ...search.found?.value, attempts: search.attempts };
}

/** A vmlinux file. Unless it is given by name, only its build id can vouch for it. */
export function findVmlinux(recordedHost: RecordedHost, kernel: Module): Located {
  const { places } = recordedHost;
  const id = recordedHost.recordedBuildId(kernel);
  const judge: CandidateTest<ElfFile> = (elf) => {
    const byId = id ? judgeBuildId(elf, id) : used("there is no build id to check it by");
    if (byId.outcome !== "used" || isIdentified(recordedHost, kernel)) return byId;
    return misfit(recordedHost, kernel, SymbolTable.of(elf, "static")) ?? byId;
  };
  const given = places.options.vmlinux;
  const search = new ElfSearch(places.opened).try(() => (given ? [given] : []), judge);
  if (given && !search.found && !mayBeBootImage(recordedHost, search.attempts[0]))
    warnOfUnused(recordedHost, search.attempts[0]);
  search.try(() => recordedHost.archivedFile(kernel, "elf"), judge);
  if (!id) return search.result();
  const release = recordedHost.info.kernelRelease ?? "";
  const installed = [
    `${SYSTEM_DEBUG_DIR}/${buildIdPath(id)}.debug`,
    under(SYSTEM_DEBUG_DIR, `boot/vmlinux-${release}`),
    under(SYSTEM_DEBUG_DIR, `lib/modules/${release}/vmlinux`),
    under("/boot", `vmlinux-${release}`),
    under("/lib/modules", release, "build/vmlinux"),
  ];
  return search
    .try(() => [...installed.flatMap((path) => [...places.inSymfs(path), path]), ...places.cached(id, "elf")], judge)
    .try(() => places.withBuildId(id), judge)
    .result();
}

/** A file given with `--vmlinux` that is no ELF file is tried again, as an image that the kernel boots from. */
export function mayBeBootImage({ info }: RecordedHost, { reason }: Attempt): boolean {
  return !info.printed && reason === "not an ELF file";
}

export function warnOfUnused({ warn }: RecordedHost, { path, reason }: Attempt): void {
  warn(`${printable(path)} is not used: ${reason}`);
}

/** What to add to a recorded address to look it up among these symbols. */
export function shiftOf(kernel: Module, symbols: KernelSymbols): number {
  const anchor = anchorOf(kernel);
  return anchor ? (addressIn(symbols, anchor.name) ?? anchor.address) - anchor.address : 0;
}

function misfit(
  recordedHost: RecordedHost,
  kernel: Module,
  symbols: KernelSymbols | undefined,
): CandidateResult | undefined {
  const isChecked = symbols && archOfProcess(recordedHost.info.arch ?? "", false);
  if (!isChecked || fitsEntries(symbols, shiftOf(kernel, symbols), recordedHost.kernelEntries())) return undefined;
  return mismatch("it is another kernel's or another boot's: the recorded stacks do not start in its entry code");
}
