import { statSync } from "node:fs";
import { basename, join } from "node:path";
import type { MappingRecord } from "../../profile/recording-info.ts";
import type { Address } from "../../util/address.ts";
import { type FileSource, namesIn, smallFile, unlessFileProblem } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type JitCode, type JitFunction, parseJitDump, parsePerfMap } from "../formats/jit-code.ts";
import type { Module } from "../module.ts";
import { isPrecompiled, isReadFromMemory, readCodeName } from "../runtimes/index.ts";
import { InjectedFiles } from "./injected.ts";
import { isKept } from "./kept.ts";
import { under } from "./manifest.ts";
import { type RecordedHost, withoutDeleted } from "./recorded-host.ts";
import { type Attempt, type CandidateTest, mismatch, Search, used } from "./search.ts";
import { SourceMapFiles } from "./source-maps.ts";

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

/** The function at an address, and the file that says so. */
export interface Occupant {
  file: JitCode;
  code: JitFunction;
  /** Other functions that held the address at some time. If there are any, nothing tells which of them ran. */
  rivals: JitFunction[];
}

/** Finds the files in which runtimes name their code. */
export class JitFiles {
  /** By pid: the jitdump that the process wrote. */
  readonly markers = new Map<number, string>();
  /** By pid: executable memory with no file, by which a map is known to be that process's. */
  private readonly regions = new Map<number, Map<number, number>>();
  private readonly dumps = new Map<Module, LocatedJit>();
  private readonly maps = new Map<Module, LocatedJit>();

  private readonly injected = new InjectedFiles((module, path) => [
    ...this.inRoots(module, path),
    ...this.recordedHost.places.withName(basename(path)),
  ]);

  /** A script that was written after the recording is not the one that ran. */
  readonly sourceMaps = new SourceMapFiles((recorded) => {
    const { places, clock } = this.recordedHost;
    const [path = recorded] = places.inSymfs(recorded);
    const writtenAt = unlessFileProblem(() => statSync(path).mtimeMs) ?? Infinity;
    return writtenAt <= clock().endedBy() ? smallFile(path) : undefined;
  }, "files");

  constructor(private readonly recordedHost: RecordedHost) {}

  noteMapping(record: MappingRecord): void {
    const { pid, path, start, end, executable } = record;
    this.injected.noteMapping(record);
    // A runtime maps its jitdump file only so that the recording names it.
    if (DUMP_NAME.test(withoutDeleted(path))) this.markers.set(pid, withoutDeleted(path));
    else if (executable && (FILELESS.test(path) || isPrecompiled(path))) {
      const regions = remember(this.regions, pid, () => new Map<number, number>());
      if (regions.size < MAX_REMEMBERED_REGIONS) regions.set(start, Math.max(end, regions.get(start) ?? 0));
    }
  }

  /** Whether the process's files can tell which function held an address at a given time. */
  isDated(pid: number): boolean {
    return this.injected.has(pid) || (this.markers.has(pid) && this.sharesClock());
  }

  hasNames(module: Module): boolean {
    return this.injected.anyFound(module) || (this.dump(module).code ?? this.map(module).code) !== undefined;
  }

  /** Picks among the functions that held an address in turn. Undefined if there was never more than one. */
  epochAt(module: Module, address: Address, timeNs: number): number | undefined {
    if (this.injected.has(module.pid)) return this.injected.epochAt(module, address);
    const functions = this.dump(module).code?.functions.at(address) ?? [];
    if (functions.length < 2) return undefined;
    const then = functions.findLastIndex(({ time }) => time <= timeNs);
    return functions.length - 1 - Math.max(then, 0);
  }

  /** `epoch` is what `epochAt` gave, or 0. */
  occupantOf(module: Module, address: Address, epoch: number): Occupant | undefined {
    if (this.injected.has(module.pid)) return onlyOccupant(this.injected.codeOf(module, epoch), address);
    const [dump, map] = [this.dump(module).code, this.map(module).code];
    const dumped = dump?.functions.at(address) ?? [];
    const isDated = this.sharesClock() && dumped.every(({ time }) => time > 0);
    const code = isDated ? dumped.at(-1 - epoch) : undefined;
    const found = dump && code ? { file: dump, code, rivals: [] } : onlyOccupant(dump, address);
    if (found && epoch > 0) return found;
    // A process that is still running, or was killed, has not written the end of its jitdump.
    const latest = map?.functions.lastAt(address);
    const isCurrent = found && (!latest || dumped.some((code) => isSameFunction(code, latest)));
    return isCurrent ? found : onlyOccupant(map, address);
  }

  dump(module: Module): LocatedJit {
    return remember(this.dumps, module, () => {
      const marker = this.markers.get(module.pid ?? -1);
      if (!marker) return { attempts: [] };
      const { places } = this.recordedHost;
      const judge: CandidateTest<JitCode> = (code) => this.judge(module, code);
      const search = new Search(places.opened, parseJitDump)
        .try(() => this.withArchived(module, "jit.dump", this.inRoots(module, marker)), judge)
        .try(() => places.withName(basename(marker)), judge);
      return this.result(search);
    });
  }

  map(module: Module): LocatedJit {
    return remember(this.maps, module, () => {
      if (isReadFromMemory(module)) return { attempts: [] };
      const { places } = this.recordedHost;
      const judge: CandidateTest<JitCode> = (code) => this.judge(module, code);
      const names = this.pidsOf(module).map((pid) => `/tmp/perf-${pid}.map`);
      const search = new Search(places.opened, (file) => parsePerfMap(file.readAll(MAX_MAP_BYTES)))
        .try(
          () =>
            this.withArchived(
              module,
              "perf.map",
              names.flatMap((name) => this.inRoots(module, name)),
            ),
          judge,
        )
        .try(() => names.flatMap((name) => places.withName(basename(name))), judge);
      // The pid that a process had inside its container died with it, but its addresses still tell which map is its.
      if (this.regions.has(module.pid ?? -1)) search.try(() => places.inSymfs("/tmp").flatMap(mapsIn), judge);
      return this.result(search);
    });
  }

  /** An archive's copy comes first. The one that `record` kept comes last, since the process may have written more. */
  private withArchived(module: Module, name: string, originals: string[]): string[] {
    const copies = this.recordedHost.archivedFile(module, name);
    return copies.some(isKept) ? [...originals, ...copies] : [...copies, ...originals];
  }

  private sharesClock(): boolean {
    return this.recordedHost.info.events.some(({ monotonic }) => monotonic);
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
  private judge(module: Module, code: JitCode): ReturnType<CandidateTest<JitCode>> {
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

/** Without times, the last function to hold an address counts only if all those before it were the same one. */
function onlyOccupant(file: JitCode | undefined, address: Address): Occupant | undefined {
  const all = file?.functions.at(address) ?? [];
  const code = all.at(-1);
  return file && code && { file, code, rivals: all.filter((other) => !isSameFunction(other, code)) };
}

/** Tiers of one function are the same, and so are a runtime's stubs, which it may list singly and in blocks. */
function isSameFunction(one: JitFunction, other: JitFunction): boolean {
  if (one.name === other.name) return true;
  const [a, b] = [readCodeName(one.name), readCodeName(other.name)];
  if (!a || !b) return false;
  return a.kind === "stub"
    ? b.kind === "stub"
    : a.name === b.name &&
        a.file === b.file &&
        a.definedAt?.line === b.definedAt?.line &&
        a.definedAt?.column === b.definedAt?.column;
}

function mapsIn(folder: string): string[] {
  return namesIn(folder)
    .filter((name) => /^perf-\d+\.map$/.test(name))
    .map((name) => join(folder, name));
}
