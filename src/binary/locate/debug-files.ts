import { realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { crc32 } from "node:zlib";
import { sourceOfBytes } from "../../util/byte-source.ts";
import { bufferOf, Cursor } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { chunksOf, unlessFileProblem } from "../../util/files.ts";
import { xzDecompress } from "../../util/xz.ts";
import type { SplitUnitName } from "../formats/dwarf/dwarf.ts";
import { ElfFile } from "../formats/elf.ts";
import type { Debuginfod } from "./debuginfod/client.ts";
import { OWN_FOLDER, under } from "./manifest.ts";
import { buildIdPath, type Places, SYSTEM_DEBUG_DIR } from "./places.ts";
import { type CandidateTest, ElfSearch, judgeBuildId, type Located, mismatch, unreadable, used } from "./search.ts";

const MAX_MINI_DEBUG_BYTES = 128 << 20;
const NO_DWARF = "it has no DWARF";

/** A binary whose debug files are wanted. */
export interface Subject {
  binary: Located;
  buildId?: string;
  /** Its path when it ran. */
  path: string;
  /** The root directories that `path` may be relative to, besides `--symfs` and this machine's. */
  roots: string[];
  /** Its folder in an archive. */
  archived?: string;
}

/** Where an archive keeps the `.dwo` file of a unit. */
export const archivedDwoPath = (id: string): string => `${OWN_FOLDER}/dwo/${id}.dwo`;

export function hasDwarf(elf: ElfFile): boolean {
  return elf.section(".debug_info") !== undefined;
}

/** Finds the files that hold a binary's debug information. */
export class DebugFiles {
  constructor(
    private readonly places: Places,
    private readonly debuginfod: Debuginfod,
  ) {}

  /** The binary itself if it has DWARF; else a separate file with DWARF; else one with symbols only. */
  main(subject: Subject): Located {
    const { elf, path } = subject.binary;
    if (elf && path && hasDwarf(elf)) return { elf, path, attempts: [{ path, ...used("the binary has its own") }] };
    const full = this.separate(subject, hasDwarf, true);
    const onlySymbols = full.attempts.some((attempt) => attempt.reason === NO_DWARF);
    if (full.elf || elf?.section(".symtab")) return full;
    const symbols = onlySymbols ? this.separate(subject, (debug) => !!debug.section(".symtab"), false) : undefined;
    return symbols?.elf ? symbols : withMiniDebugInfo(subject.binary, full);
  }

  /** The file into which dwz moved what several debug files share. */
  supplement(subject: Subject, debug: Located, { name, id }: { name: string; id: string }): Located {
    const judge: CandidateTest<ElfFile> = (elf) =>
      supplementId(elf) === id ? used("its checksum matches") : judgeBuildId(elf, id);
    // A relative name starts from the debug file's real place, which a link under .build-id hides.
    const holders = [unlessFileProblem(() => realpathSync(debug.path ?? "")), debug.path, subject.path];
    const named = isAbsolute(name)
      ? this.inRoots(subject, name)
      : holders.flatMap((holder) => (holder ? join(dirname(holder), name) : []));
    return new ElfSearch(this.places.opened)
      .try(() => [...this.places.cached(id, "debug"), ...named, ...this.byBuildId(subject, id)], judge)
      .try(() => [...this.places.withBuildId(id), ...this.places.withName(basename(name))], judge)
      .try(() => this.debuginfod.fetch(id, "debuginfo"), judge)
      .result();
  }

  /** The `.dwp` or `.dwo` file for which `holdsUnit` is true. */
  split(subject: Subject, debug: Located, unit: SplitUnitName, holdsUnit: (elf: ElfFile) => boolean): Located {
    const judge: CandidateTest<ElfFile> = (elf) =>
      holdsUnit(elf) ? used(`it holds unit ${unit.id}`) : mismatch(`it does not hold unit ${unit.id}`);
    const binaries = this.placesOfBinary(subject);
    const archives = this.places.caches.map((cache) => under(cache, archivedDwoPath(unit.id)));
    const packages = [...binaries, ...(debug.path ? [debug.path] : [])].map((path) => `${path}.dwp`);
    const built = this.inRoots(subject, isAbsolute(unit.name) ? unit.name : join(unit.directory, unit.name));
    const beside = binaries.flatMap((path) => [unit.name, basename(unit.name)].map((n) => join(dirname(path), n)));
    return new ElfSearch(this.places.opened)
      .try(() => (subject.archived ? [`${subject.archived}/dwp`, ...archives] : []), judge)
      .try(() => [...packages, ...built, ...beside, ...archives], judge)
      .try(() => [basename(unit.name), `${basename(subject.path)}.dwp`].flatMap((n) => this.places.withName(n)), judge)
      .result();
  }

  private separate(subject: Subject, isUseful: (elf: ElfFile) => boolean, download: boolean): Located {
    const { buildId: id, binary } = subject;
    const link = binary.elf && unlessDamaged(() => debugLink(binary.elf as ElfFile));
    const judge: CandidateTest<ElfFile> = (elf) => {
      const judgement = link && !(id && elf.buildId()) ? judgeCrc(elf, link.crc) : judgeBuildId(elf, id ?? "none");
      return judgement.outcome === "used" && !isUseful(elf) ? unreadable(NO_DWARF) : judgement;
    };
    // A file that only the link leads to must have the link's CRC, even when its build id is right.
    const judgeLinked: CandidateTest<ElfFile> = (elf, file) => {
      const judgement = judge(elf, file);
      const isIndexed = this.places.debugDirs.some((folder) => file.path.startsWith(join(folder, "/")));
      const wentById = judgement.outcome === "used" && id && elf.buildId();
      return link && wentById && !isIndexed ? judgeCrc(elf, link.crc) : judgement;
    };
    const search = new ElfSearch(this.places.opened);
    if (subject.archived) search.try(() => [`${subject.archived}/debug`], judge);
    if (id) search.try(() => [...this.byBuildId(subject, id), ...this.places.cached(id, "debug")], judge);
    if (link) search.try(() => this.byLink(subject, link.name), judgeLinked);
    if (id) search.try(() => this.places.withBuildId(id), judge);
    if (link) search.try(() => this.places.withName(link.name), judge);
    // The file at the path may have been stripped since perf cached it.
    if (id) search.try(() => this.places.cached(id, "elf"), judge);
    if (id && download) search.try(() => this.debuginfod.fetch(id, "debuginfo"), judge);
    return search.result();
  }

  private byBuildId(subject: Subject, id: string): string[] {
    return this.debugDirs(subject).map((folder) => under(folder, `${buildIdPath(id)}.debug`));
  }

  private byLink(subject: Subject, name: string): string[] {
    const folders = this.placesOfBinary(subject).map(dirname);
    return [
      ...folders.flatMap((folder) => [under(folder, name), under(folder, ".debug", name)]),
      ...this.debugDirs(subject).map((folder) => under(folder, dirname(subject.path), name)),
    ].filter((path) => path !== subject.binary.path);
  }

  /** Where it ran from, and where it was found. */
  private placesOfBinary(subject: Subject): string[] {
    const found = subject.binary.path;
    const isCached = found === undefined || this.places.caches.some((cache) => found.startsWith(cache));
    return [...this.inRoots(subject, subject.path), ...(isCached ? [] : [found])];
  }

  private debugDirs(subject: Subject): string[] {
    return [...this.places.debugDirs, ...this.inRoots(subject, SYSTEM_DEBUG_DIR)];
  }

  private inRoots(subject: Subject, path: string): string[] {
    return [...this.places.inSymfs(path), path, ...subject.roots.map((root) => under(root, path))];
  }
}

function contents(elf: ElfFile, name: string): Cursor | undefined {
  const section = elf.section(name);
  return section && new Cursor(elf.sectionBytes(section));
}

function debugLink(elf: ElfFile): { name: string; crc: number } | undefined {
  const cursor = contents(elf, ".gnu_debuglink");
  if (!cursor) return undefined;
  const name = cursor.string();
  cursor.at = Math.ceil(cursor.at / 4) * 4;
  return { name, crc: cursor.u32() };
}

function judgeCrc(elf: ElfFile, wanted: number): ReturnType<CandidateTest<ElfFile>> {
  let crc = 0;
  for (const chunk of chunksOf(elf.source)) crc = crc32(chunk, crc);
  if (crc === wanted) return used("its CRC matches the debuglink");
  return mismatch(`its CRC is ${crc.toString(16)}, not the debuglink's ${wanted.toString(16)}`);
}

/** The name and id of a debug file's supplement, from GNU's section or DWARF 5's. */
export function supplementLink(elf: ElfFile): { name: string; id: string } | undefined {
  const gnu = contents(elf, ".gnu_debugaltlink");
  if (gnu) return { name: gnu.string(), id: bufferOf(gnu.bytes.subarray(gnu.at)).toString("hex") };
  const standard = debugSup(elf);
  return standard?.isSupplement ? undefined : standard;
}

function supplementId(elf: ElfFile): string | undefined {
  const standard = debugSup(elf);
  return standard?.isSupplement ? standard.id : undefined;
}

function debugSup(elf: ElfFile): { isSupplement: boolean; name: string; id: string } | undefined {
  const cursor = contents(elf, ".debug_sup");
  if (!cursor) return undefined;
  cursor.at = 2;
  const [isSupplement, name] = [cursor.u8() !== 0, cursor.string()];
  return { isSupplement, name, id: bufferOf(cursor.take(cursor.uleb())).toString("hex") };
}

/** Fedora's stripped binaries carry their local symbols as a small xz-compressed ELF file. */
function withMiniDebugInfo({ elf: binary, path: binaryPath }: Located, { attempts }: Located): Located {
  const section = binary?.section(".gnu_debugdata");
  if (!binary || !section) return { attempts };
  const path = `${binaryPath} (.gnu_debugdata)`;
  const elf = unlessDamaged(
    () => new ElfFile(sourceOfBytes(xzDecompress(binary.sectionBytes(section), MAX_MINI_DEBUG_BYTES))),
  );
  if (!elf) return { attempts: [...attempts, { path, ...unreadable("its MiniDebugInfo is damaged") }] };
  return { elf, path, attempts: [...attempts, { path, ...used("MiniDebugInfo, which has symbols only") }] };
}
