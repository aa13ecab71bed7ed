import { basename, join } from "node:path";
import { type JitCode, parseJitDump, parsePerfMap } from "../binary/jit-code.ts";
import { under } from "../input/archive/manifest.ts";
import { type FileSource, namesIn, smallFile } from "../input/files.ts";
import type { MappingRecord } from "../input/records.ts";
import type { Module } from "../profile/module.ts";
import { remember } from "../util/memo.ts";
import { printable } from "../util/text.ts";
import { type RecordedHost, withoutDeleted } from "./recorded-host.ts";
import { type Attempt, type Judge, mismatch, Search, used } from "./search.ts";

const MAX_MAP_BYTES = 256 << 20;
const MAX_REMEMBERED_REGIONS = 4096;
const DUMP_NAME = /\/jit-(\d+)\.dump$/;
const FILELESS =
  /^(\/\/anon|\[anon|\[heap|\[stack|\/memfd:|\/dev\/zero|\/anon_hugepage|\/SYSV|\/tmp\/perf-\d+\.map$|$)/;

export interface LocatedJit {
  code?: JitCode;
  file?: FileSource;
  attempts: Attempt[];
}

/** Finds the files in which runtimes name their code. */
export class JitFiles {
  /** By pid: the jitdump that the process wrote. */
  readonly markers = new Map<number, string>();
  /** By pid: executable memory with no file, by which a map is known to be that process's. */
  private readonly regions = new Map<number, Map<number, number>>();
  private readonly dumps = new Map<Module, LocatedJit>();
  private readonly maps = new Map<Module, LocatedJit>();

  constructor(private readonly recordedHost: RecordedHost) {}

  noteMapping({ pid, path, start, end, executable }: MappingRecord): void {
    // A runtime maps its jitdump file only so that the recording names it.
    if (DUMP_NAME.test(withoutDeleted(path))) this.markers.set(pid, withoutDeleted(path));
    else if (executable && FILELESS.test(path)) {
      const regions = remember(this.regions, pid, () => new Map<number, number>());
      if (regions.size < MAX_REMEMBERED_REGIONS) regions.set(start, Math.max(end, regions.get(start) ?? 0));
    }
  }

  hasMarker(pid: number): boolean {
    return this.markers.has(pid);
  }

  dump(module: Module): LocatedJit {
    return remember(this.dumps, module, () => {
      const marker = this.markers.get(module.pid ?? -1);
      if (!marker) return { attempts: [] };
      const { places } = this.recordedHost;
      const judge: Judge<JitCode> = (code) => this.judge(module, code);
      const search = new Search(places.opened, parseJitDump)
        .try(() => [...this.recordedHost.archivedFile(module, "jit.dump"), ...this.inRoots(module, marker)], judge)
        .try(() => places.withName(basename(marker)), judge);
      return this.result(search);
    });
  }

  map(module: Module): LocatedJit {
    return remember(this.maps, module, () => {
      const { places } = this.recordedHost;
      const judge: Judge<JitCode> = (code) => this.judge(module, code);
      const names = this.pidsOf(module).map((pid) => `/tmp/perf-${pid}.map`);
      const search = new Search(places.opened, (file) => parsePerfMap(file.readAll(MAX_MAP_BYTES)))
        .try(() => this.recordedHost.archivedFile(module, "perf.map"), judge)
        .try(() => names.flatMap((name) => this.inRoots(module, name)), judge)
        .try(() => names.flatMap((name) => places.withName(basename(name))), judge);
      // The pid that a process had inside its container died with it, but its addresses still tell which map is its.
      if (this.regions.has(module.pid ?? -1)) search.try(() => places.inSymfs("/tmp").flatMap(mapsIn), judge);
      return this.result(search);
    });
  }

  /** The pid that the process saw for itself, then the recorded one. */
  private pidsOf({ pid, path }: Module): string[] {
    const process = this.recordedHost.liveProcess(pid);
    const status = process && smallFile(`${process}/status`)?.toString();
    const inner = status?.match(/^NSpid:.*\s(\d+)$/m)?.[1] ?? this.markers.get(pid ?? -1)?.match(DUMP_NAME)?.[1];
    return [inner ?? [], path.match(/perf-(\d+)\.map$/)?.[1] ?? String(pid)].flat();
  }

  private inRoots(module: Module, path: string): string[] {
    const process = this.recordedHost.liveProcess(module.pid);
    return [...this.recordedHost.places.inSymfs(path), ...(process ? [under(`${process}/root`, path)] : []), path];
  }

  /** Pids are reused, and nobody removes old maps from /tmp. */
  private judge(module: Module, code: JitCode): ReturnType<Judge<JitCode>> {
    const regions = this.regions.get(module.pid ?? -1);
    if (!regions) return used("it has the process's pid");
    const fits = [...regions].some(([start, end]) => code.functions.overlapping(start, end).length > 0);
    return fits ? used("it names code in this process") : mismatch("none of its addresses is JIT code of this process");
  }

  private result({ found, attempts }: Search<JitCode>): LocatedJit {
    if (found?.value.damage) this.recordedHost.warn(`${printable(found.file.path)}: ${found.value.damage}`);
    return { code: found?.value, file: found?.file, attempts };
  }
}

function mapsIn(folder: string): string[] {
  return namesIn(folder)
    .filter((name) => /^perf-\d+\.map$/.test(name))
    .map((name) => join(folder, name));
}
