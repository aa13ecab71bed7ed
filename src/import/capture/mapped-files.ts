import type { Module } from "../../binary/module.ts";
import type { MappingRecord } from "../../profile/recording-info.ts";

/** Gives one module for each file that is mapped, where one path may be several files in turn. */
export class MappedFiles {
  private readonly byIdentity = new Map<string, Module>();
  private readonly latestAtPath = new Map<string, Module>();

  /** `wasRewritten` says whether the file system shows that the file changed after this mapping of it. */
  constructor(private readonly wasRewritten: (record: MappingRecord) => boolean) {}

  moduleOf(path: string, record: MappingRecord, add: () => Module): Module {
    const { inode } = record;
    const place = `${inode?.major}:${inode?.minor} ${path}`;
    const identity = record.buildId ? `${record.buildId} ${path}` : `${inode?.number} ${place}`;
    const known = this.byIdentity.get(identity);
    const module = known?.mapping && this.isSameFile(known.mapping, record) ? known : add();
    this.byIdentity.set(identity, module);
    if (!inode) return module;
    const latest = this.latestAtPath.get(place);
    // Two files that are mapped by turns both exist, under different roots.
    if (latest && latest !== module) latest.successor = module === known ? undefined : module;
    module.successor = undefined;
    this.latestAtPath.set(place, module);
    return module;
  }

  private isSameFile(earlier: MappingRecord, later: MappingRecord): boolean {
    if (earlier.generation && later.generation && earlier.generation !== later.generation) return false;
    return !this.wasRewritten(earlier) || this.wasRewritten(later);
  }
}
