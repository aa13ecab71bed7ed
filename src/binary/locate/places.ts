import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { lazy, remember } from "../../util/memo.ts";
import { ElfFile } from "../formats/elf.ts";
import { cachesToRead } from "./kept.ts";
import { under } from "./manifest.ts";
import { comparableBuildId, type HeldFile, type LocateOptions, OpenFiles } from "./search.ts";

export const SYSTEM_DEBUG_DIR = "/usr/lib/debug";
const MAX_INDEXED_ENTRIES = 500_000;

/** `.build-id/ab/cdef`, as perf's cache and debug directories both name things. */
export function buildIdPath(id: string): string {
  return `.build-id/${id.slice(0, 2)}/${id.slice(2)}`;
}

/** The folders in which files are looked for. */
export class Places {
  readonly opened = new OpenFiles();
  readonly debugDirs: string[];
  /** Archives, then perf's build-id cache. */
  readonly caches: string[];
  private readonly heldIds = new Map<string, string | undefined>();

  constructor(readonly options: LocateOptions) {
    this.debugDirs = options.debugDirs ?? [];
    this.caches = [...(options.archiveDirs ?? []), ...cachesToRead(options.buildIdDir)];
  }

  /** Old versions of perf link straight to the file; newer ones link to a folder. */
  cached(id: string, name: string): string[] {
    // An MD5 id is 16 bytes, which old recordings pad to 20.
    const ids = new Set([id, id.replace(/^(.{16}|.{32})0+$/, "$1"), id.slice(0, 40)]);
    return this.caches.flatMap((cache) => {
      const links = [...ids].map((id) => under(cache, buildIdPath(id)));
      const link = links.find(existsSync) ?? links[0];
      return unlessFileProblem(() => statSync(link).isFile()) ? link : join(link, name);
    });
  }

  /** A recorded path under `--symfs`, if that was given. */
  inSymfs(path: string): string[] {
    return this.options.symfs ? [under(this.options.symfs, path)] : [];
  }

  /** Files anywhere under `--debug-dir` with this build id. */
  withBuildId(id: string): string[] {
    const held = this.held(({ path }) => remember(this.heldIds, path, () => buildIdAt(path)) === comparableBuildId(id));
    return [...(this.byBuildId().get(comparableBuildId(id)) ?? []), ...held];
  }

  /** Files anywhere under `--debug-dir` with this name. */
  withName(name: string): string[] {
    return [
      ...this.debugDirFiles().filter((path) => path.endsWith(`/${name}`)),
      ...this.held((file) => file.name === name),
    ];
  }

  close(): void {
    this.opened.close();
  }

  private held(isWanted: (file: HeldFile) => boolean): string[] {
    return (this.options.heldFiles?.() ?? []).filter(isWanted).map(({ path }) => path);
  }

  private readonly debugDirFiles = lazy((): string[] => {
    const files: string[] = [];
    const folders = [...this.debugDirs];
    // Links to folders are not followed: a container's root links back to the host's.
    for (const folder of folders) {
      if (files.length + folders.length > MAX_INDEXED_ENTRIES) break;
      for (const entry of unlessFileProblem(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
        const path = join(folder, entry.name);
        if (!entry.isDirectory()) files.push(path);
        else if (!isKernelFolder(path)) folders.push(path);
      }
    }
    return files;
  });

  private readonly byBuildId = lazy((): Map<string, string[]> => {
    const index = new Map<string, string[]>();
    for (const path of this.debugDirFiles()) {
      const id = buildIdAt(path);
      if (id) remember(index, id, () => []).push(path);
    }
    return index;
  });
}

function buildIdAt(path: string): string | undefined {
  const id = unlessFileProblem(() => withFile(path, (file) => new ElfFile(file).buildId()));
  return id && comparableBuildId(id);
}

/** A mounted /proc or /sys, as a live container's root holds. */
function isKernelFolder(path: string): boolean {
  if (path.endsWith("/proc")) return existsSync(`${path}/self`);
  return path.endsWith("/sys") && existsSync(`${path}/kernel`);
}
