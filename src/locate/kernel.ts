import type { ElfFile } from "../binary/elf.ts";
import { Kallsyms } from "../binary/kallsyms.ts";
import { under } from "../input/archive/manifest.ts";
import type { Module } from "../profile/module.ts";
import { printable } from "../util/text.ts";
import { buildIdPath, SYSTEM_DEBUG_DIR } from "./places.ts";
import type { RecordedHost } from "./recorded-host.ts";
import { type Attempt, ElfSearch, type Judge, judgeBuildId, type Located, Search, used } from "./search.ts";

const MAX_KALLSYMS_BYTES = 128 << 20;

export interface LocatedKallsyms {
  table?: Kallsyms;
  bytes?: Uint8Array;
  attempts: Attempt[];
}

/** `kernel` is the kernel's own module, whose symbols also cover the loadable ones. */
export function findKallsyms(recordedHost: RecordedHost, kernel: Module): LocatedKallsyms {
  const { places } = recordedHost;
  const id = recordedHost.recordedBuildId(kernel);
  const search = new Search(places.opened, (file) => {
    const bytes = file.readAll(MAX_KALLSYMS_BYTES);
    return { bytes, table: new Kallsyms(bytes) };
  });
  const given = places.options.kallsyms;
  search.try(
    () => (given ? [given] : []),
    () => used("given with --kallsyms"),
  );
  if (given && !search.found) recordedHost.warn(`${printable(given)} is not used: ${search.attempts[0].reason}`);
  search.try(
    () => [...recordedHost.archivedFile(kernel, "kallsyms"), ...(id ? places.cached(id, "kallsyms") : [])],
    () => used("it was saved for this kernel"),
  );
  const running = recordedHost.judgeRunningKernel(id);
  if (running.outcome === "used") {
    search.try(
      () => ["/proc/kallsyms"],
      () => running,
    );
  } else if (!search.found) search.attempts.push({ path: "/proc/kallsyms", ...running });
  return { ...search.found?.value, attempts: search.attempts };
}

/** A vmlinux file. Unless it is given by name, only its build id can vouch for it. */
export function findVmlinux(recordedHost: RecordedHost, kernel: Module): Located {
  const { places } = recordedHost;
  const id = recordedHost.recordedBuildId(kernel);
  const judge: Judge<ElfFile> = (elf) => (id ? judgeBuildId(elf, id) : used("there is no build id to check it by"));
  const given = places.options.vmlinux;
  const search = new ElfSearch(places.opened).try(() => (given ? [given] : []), judge);
  if (given && !search.found) recordedHost.warn(`${printable(given)} is not used: ${search.attempts[0].reason}`);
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
