import { type Stats, statSync } from "node:fs";
import { basename } from "node:path";
import type { MappingRecord } from "../../profile/recording-info.ts";
import { sourceOfBytes } from "../../util/byte-source.ts";
import { type FileSource, smallFile, unlessFileProblem, withFile } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { ElfFile, SectionType, SegmentType } from "../formats/elf.ts";
import type { Module } from "../module.ts";
import type { Debuginfod } from "./debuginfod/client.ts";
import { under } from "./manifest.ts";
import { buildIdPath } from "./places.ts";
import { type RecordedHost, withoutDeleted } from "./recorded-host.ts";
import {
  type CandidateResult,
  type CandidateTest,
  ElfSearch,
  judgeBuildId,
  type Located,
  mismatch,
  sameBuildId,
  unreadable,
  used,
} from "./search.ts";

const PAGE_SIZES = [0x1000, 0x4000, 0x10000];
const MAX_WITNESSES = 32;

/** Finds the file that a process really mapped. */
export class BinaryFiles {
  private readonly ids = new Map<Module, string | undefined>();
  private readonly stats = new Map<string, Stats | undefined>();
  /** The first files that were mapped, by inode. */
  private readonly witnesses = new Map<string, MappingRecord>();

  constructor(
    private readonly recordedHost: RecordedHost,
    private readonly debuginfod: Debuginfod,
  ) {}

  noteMapping(record: MappingRecord): void {
    if (record.inode?.number && this.witnesses.size < MAX_WITNESSES)
      this.witnesses.set(`${record.inode.number}`, record);
  }

  /** The module's build id, where something that can be believed gives it. */
  expectedId(module: Module): string | undefined {
    return remember(this.ids, module, () => {
      const archived = this.recordedHost.archived(module);
      if (archived) return archived.buildId;
      const recorded = this.recordedHost.recordedBuildId(module);
      return recorded && !this.isHostFilesId(module, recorded) && !this.isLaterFilesId(module) ? recorded : undefined;
    });
  }

  /** Whether the file at a mapping's path was written between the mapping and the end of the recording. */
  wasRewritten(mapping: MappingRecord): boolean {
    return this.happenedWhileMapped(mapping, writtenAt);
  }

  /** The same for any change to it. A link or a chmod is one, and so is a copy over it that restores its date. */
  wasTouched(mapping: MappingRecord): boolean {
    return this.happenedWhileMapped(mapping, ({ ctimeMs }) => ctimeMs);
  }

  private happenedWhileMapped(mapping: MappingRecord, dateOf: typeof writtenAt): boolean {
    if (mapping.buildId || !mapping.inode?.number || !this.recordedHost.sameHost) return false;
    const stats = remember(this.stats, withoutDeleted(mapping.path), (path) => unlessFileProblem(() => statSync(path)));
    const clock = this.recordedHost.clock();
    const date = stats ? dateOf(stats, mapping) : 0;
    return date > clock.mappedBy(mapping) && date <= clock.endedBy();
  }

  /** perf reads build ids by path when the recording ends. */
  private isLaterFilesId({ mapping }: Module): boolean {
    const isDated = this.recordedHost.clock().endedBy() < Infinity;
    return mapping !== undefined && isDated && this.wasRewritten(mapping) && this.hasSameFiles();
  }

  find(module: Module): Located {
    if (module.kind === "vdso") return this.vdso(module);
    if (module.kind !== "file") return { attempts: [] };
    const id = this.expectedId(module);
    return id ? this.byBuildId(module, id) : this.byPath(module);
  }

  private byBuildId(module: Module, id: string): Located {
    const { places } = this.recordedHost;
    const path = withoutDeleted(module.path);
    const judge: CandidateTest<ElfFile> = (elf) =>
      sameBuildId(elf.buildId(), id) && !hasCode(elf) ? unreadable("it holds no code") : judgeBuildId(elf, id);
    return new ElfSearch(places.opened)
      .try(() => this.recordedHost.archivedFile(module, "elf"), judge)
      .try(() => [...places.inSymfs(path), path, ...this.inLiveProcess(module), ...places.cached(id, "elf")], judge)
      .try(() => places.debugDirs.map((folder) => under(folder, buildIdPath(id))), judge)
      .try(() => places.withBuildId(id), judge)
      .try(() => this.debuginfod.fetch(id, "executable"), judge)
      .result();
  }

  private byPath(module: Module): Located {
    const { places } = this.recordedHost;
    const sameHost = this.hasSameFiles();
    const path = withoutDeleted(module.path);
    const search = new ElfSearch(places.opened)
      .try(
        () => this.recordedHost.archivedFile(module, "elf"),
        () => used("the archive lists it for this recording"),
      )
      .try(
        () => places.inSymfs(path),
        (elf) => judgeLayout(elf, module.mapping),
      );
    const refusal = search.found ? undefined : this.recordedHost.refusedByArchive(module);
    if (refusal) return { attempts: [...search.attempts, refusal] };
    if (sameHost && module.mapping?.inode?.number) {
      const { mapping } = module;
      const judge: CandidateTest<ElfFile> = (elf, file) =>
        this.judgeInode(file, module) ?? judgeLayout(elf, mapping, true);
      const moved = (): string[] => places.withName(basename(path)).filter((other) => hasMappedInode(other, mapping));
      return search
        .try(() => [path, ...this.inLiveProcess(module)], judge)
        .try(moved, judge)
        .result();
    }
    // With --symfs, the user has said that this machine's own files are not the ones.
    if (places.options.symfs || search.found) return search.result();
    search.try(
      () => [path],
      (elf) => judgeLayout(elf, module.mapping),
    );
    if (search.found && this.recordedHost.info.hostname && !sameHost) {
      this.recordedHost.warn(
        `${printable(path)}: recorded on another host with no build id, so this may be another build`,
      );
    }
    return search.result();
  }

  private inLiveProcess({ pid, path, mapping }: Module): string[] {
    const process = this.recordedHost.liveProcess(pid ?? mapping?.pid);
    if (!process) return [];
    // map_files reaches a file that has been deleted, and needs privilege; exe needs none.
    const deleted = mapping ? [`${process}/map_files/${mapping.start.toString(16)}-${mapping.end.toString(16)}`] : [];
    const isProgram = hasMappedInode(`${process}/exe`, mapping);
    return [under(`${process}/root`, withoutDeleted(path)), ...deleted, ...(isProgram ? [`${process}/exe`] : [])];
  }

  private judgeInode(file: FileSource, module: Module): CandidateResult | undefined {
    if (!isMappedInode(file, module.mapping)) {
      const wrongId = this.recordedHost.recordedBuildId(module)
        ? ", and perf took its build id from this file instead"
        : "";
      return mismatch(
        `its inode is ${file.inode}, but the process mapped inode ${module.mapping?.inode?.number}${wrongId}`,
      );
    }
    // A rebuilt file often gets the inode number that the old one gave up.
    const { mapping } = module;
    if (!mapping || writtenAt(statSync(file.path), mapping) <= this.recordedHost.clock().mappedBy(mapping))
      return undefined;
    return mismatch(
      this.wasRewritten(mapping) && this.recordedHost.clock().endedBy() < Infinity
        ? "it was written during the recording, after the process had mapped it"
        : "it was written after the recording, which has no build id for it",
    );
  }

  /**
   * perf reads build ids by path when the recording ends, so for a container that has gone it reads the host's file.
   * That shows as a file that has the id and has not been touched since, yet is not the one that was mapped.
   */
  private isHostFilesId(module: Module, id: string): boolean {
    const { mapping } = module;
    const recordedAt = this.recordedHost.clock().endedBy();
    if (mapping?.buildId || !mapping?.inode?.number) return false;
    if (this.recordedHost.refusedByArchive(module)) return true;
    if (!this.recordedHost.sameHost || recordedAt === Infinity) return false;
    const isImpostor = (file: FileSource): boolean =>
      !isMappedInode(file, mapping) && file.changedAt <= recordedAt && sameBuildId(new ElfFile(file).buildId(), id);
    return !!unlessFileProblem(() => withFile(withoutDeleted(module.path), isImpostor)) && this.hasSameFiles();
  }

  /**
   * Whether inodes can be compared. Host names repeat: a twin of the host has the same builds on the same device, with
   * no inode in common, whereas a container's files lie on another device or are mapped beside some of the host's.
   */
  private hasSameFiles(): boolean {
    if (!this.recordedHost.sameHost) return false;
    const mappings = [...this.witnesses.values()];
    if (mappings.some((mapping) => hasMappedInode(mapping.path, mapping))) return true;
    return !mappings.some((mapping) =>
      unlessFileProblem(() => withFile(mapping.path, (file) => this.isTwin(file, mapping))),
    );
  }

  private isTwin(file: FileSource, mapping: MappingRecord): boolean {
    const { major = 0, minor = 0 } = mapping.inode ?? {};
    const device = (major << 8) + (minor & 0xff) + (minor >> 8) * 2 ** 20;
    const id = this.recordedHost.recordedBuildId({ id: -1, kind: "file", path: mapping.path });
    const elf = new ElfFile(file);
    return !!id && Number(file.device) === device && sameBuildId(elf.buildId(), id) && fitsLayout(elf, mapping);
  }

  private vdso(module: Module): Located {
    const { places } = this.recordedHost;
    const id = this.expectedId(module);
    const judge: CandidateTest<ElfFile> = (elf) => (id ? judgeBuildId(elf, id) : used("the archive lists it"));
    const search = new ElfSearch(places.opened).try(() => this.recordedHost.archivedFile(module, "vdso"), judge);
    if (id) search.try(() => [...places.cached(id, "vdso"), ...places.withBuildId(id)], judge);
    const elf = search.found || module.path !== "[vdso]" ? undefined : unlessFileProblem(ownVdso);
    if (!elf) return search.result();
    const attempt = {
      path: "the running kernel's vdso",
      ...(id ? judgeBuildId(elf, id) : this.recordedHost.judgeRunningKernel()),
    };
    const attempts = [...search.attempts, attempt];
    // Another kernel's vdso is no wrong copy of the recorded one: that one is simply not here.
    if (attempt.outcome === "mismatch") attempt.outcome = "absent";
    return attempt.outcome === "used" ? { elf, path: attempt.path, attempts } : { attempts };
  }
}

/**
 * When a file got its contents. A copy can keep an old date, but not its birth time. That in turn is no guide on overlayfs,
 * whose device has no major number, where a hard link makes the file anew; or where Node gives the change time for it.
 */
function writtenAt({ mtimeMs, ctimeMs, birthtimeMs }: Stats, { inode }: MappingRecord): number {
  const born = inode?.major && birthtimeMs !== ctimeMs ? birthtimeMs : 0;
  return Math.max(Math.min(mtimeMs, ctimeMs), born);
}

/** Devices are not compared, since btrfs and overlayfs report other ones to stat; overlayfs also sets high bits. */
function isMappedInode(file: FileSource, mapping: MappingRecord | undefined): boolean {
  return !!mapping?.inode && BigInt.asUintN(32, file.inode) === BigInt.asUintN(32, mapping.inode.number);
}

function hasMappedInode(path: string, mapping: MappingRecord | undefined): boolean {
  return unlessFileProblem(() => withFile(path, (file) => isMappedInode(file, mapping))) ?? false;
}

/** A debug file has its binary's build id and headers, but none of its code. */
function hasCode(elf: ElfFile): boolean {
  return !elf.sections.some((section) => section.name === ".text" && section.type === SectionType.NoBits);
}

/** With no build id, the mapping must at least have the offset and the size of an executable segment. */
function judgeLayout(elf: ElfFile, mapping: MappingRecord | undefined, sameInode = false): CandidateResult {
  if (!hasCode(elf)) return unreadable("it holds no code");
  if (sameInode) return used("its inode matches");
  if (!mapping) return used("there is no build id to check it by");
  if (fitsLayout(elf, mapping)) return used("there is no build id to check it by, but its layout fits the mapping");
  return mismatch("none of its executable segments has the mapping's offset and size");
}

function fitsLayout(elf: ElfFile, mapping: MappingRecord): boolean {
  const loads = elf.segments.filter((segment) => segment.type === SegmentType.Load);
  const top = Math.max(...loads.map((load) => load.address + load.memorySize));
  const fits = (page: number): boolean =>
    loads.some((load) => {
      const floor = (value: number): number => Math.floor(value / page) * page;
      const ceiling = (value: number): number => Math.ceil(value / page) * page;
      if (!load.executable || mapping.fileOffset !== floor(load.offset)) return false;
      // A loader first maps the whole span of the file with the first segment's protection.
      const ends = [load.address + load.fileSize, load.address + load.memorySize, ...(load === loads[0] ? [top] : [])];
      return ends.some((end) => mapping.end - mapping.start === ceiling(end) - floor(load.address));
    });
  return PAGE_SIZES.some(fits);
}

function ownVdso(): ElfFile | undefined {
  const range = smallFile("/proc/self/maps")
    ?.toString()
    .match(/^(\w+)-(\w+) .*\[vdso\]$/m);
  if (!range) return undefined;
  const [start, end] = [Number.parseInt(range[1], 16), Number.parseInt(range[2], 16)];
  return new ElfFile(sourceOfBytes(withFile("/proc/self/mem", (memory) => memory.readUnsized(start, end - start))));
}
