import { existsSync } from "node:fs";
import { hostname, release } from "node:os";
import type { RecordingInfo } from "../../profile/recording-info.ts";
import { InputError, unlessDamaged, type Warn } from "../../util/errors.ts";
import { smallFile } from "../../util/files.ts";
import { lazy } from "../../util/memo.ts";
import { buildIdInNotes } from "../formats/elf.ts";
import { KERNEL_PATH, type Module } from "../module.ts";
import type { KernelEntry } from "./kernel-fit.ts";
import { describesHost, keyOf, type Manifest, readManifest, sameKey, under } from "./manifest.ts";
import type { Places } from "./places.ts";
import { RecordingClock } from "./recording-clock.ts";
import { type Attempt, type CandidateResult, mismatch, sameBuildId, used } from "./search.ts";

export function withoutDeleted(path: string): string {
  return path.replace(/ \(deleted\)$/, "");
}

/** What the recording and its archives say about where it was made, and how that compares with this machine. */
export class RecordedHost {
  /** What the recording's kernel stacks show, once it has been read. */
  kernelEntries = (): KernelEntry[] => [];

  constructor(
    readonly info: RecordingInfo,
    readonly places: Places,
    readonly warn: Warn,
  ) {}

  readonly clock = lazy(() => new RecordingClock(this.info, this.places.options));

  get sameHost(): boolean {
    return this.info.hostname === this.hostname();
  }

  /** The id that the recording gives. Two builds under one path cannot be told apart, so they count as none. */
  recordedBuildId(module: Module): string | undefined {
    if (module.mapping?.buildId) return module.mapping.buildId;
    if (module.path.startsWith(KERNEL_PATH)) return this.kernelBuildId();
    const paths = [module.path, withoutDeleted(module.path)];
    const ids = new Set(this.info.buildIds.filter((entry) => paths.includes(entry.path)).map((entry) => entry.buildId));
    return ids.size === 1 ? [...ids][0] : undefined;
  }

  kernelBuildId(): string | undefined {
    const isKernel = (path: string): boolean => path.startsWith(KERNEL_PATH) || /(^|\/)vmlinux[^/]*$/.test(path);
    return this.info.buildIds.find((entry) => entry.kernel && isKernel(entry.path))?.buildId;
  }

  readonly runningKernelId = lazy(() => {
    const notes = smallFile("/sys/kernel/notes");
    return notes && unlessDamaged(() => buildIdInNotes(notes));
  });

  /** Whether the kernel that runs now is the build that was recorded. */
  judgeRunningKernel(recorded = this.kernelBuildId()): CandidateResult {
    const running = this.runningKernelId();
    if (recorded && running) {
      if (sameBuildId(running, recorded)) return used("the running kernel's build id matches");
      return mismatch(`the running kernel's build id is ${running}, not ${recorded}`);
    }
    if (this.sameHost && this.info.kernelRelease === release()) return used("the host and the kernel release match");
    return mismatch("nothing shows that the running kernel is the one that was recorded");
  }

  /** The /proc folder of the module's process. The pid may have been reused, so verify whatever is found there. */
  liveProcess(pid: number | undefined): string | undefined {
    return pid !== undefined && pid > 0 && this.sameHost && existsSync(`/proc/${pid}`) ? `/proc/${pid}` : undefined;
  }

  /** Where an archive keeps a module's files. */
  archived(module: Module): { folder: string; buildId?: string } | undefined {
    // A file that was overwritten while recording has one key for both of its contents.
    if (this.refusedByArchive(module)) return undefined;
    const key = keyOf(module, this.recordedBuildId(module));
    for (const { root, manifest } of this.manifests()) {
      const entry = manifest.modules.find((entry) => sameKey(entry, key));
      if (entry) return { folder: under(root, entry.folder), buildId: entry.buildId };
    }
    return undefined;
  }

  archivedFile(module: Module, name: string): string[] {
    const folder = this.archived(module)?.folder;
    return folder ? [`${folder}/${name}`] : [];
  }

  /** The machine that made an archive may have known that the recording's build id is another file's. */
  refusedByArchive(module: Module): Attempt | undefined {
    const key = keyOf(module, this.recordedBuildId(module));
    const entry = this.manifests()
      .flatMap(({ manifest }) => manifest.refused)
      .find((entry) => sameKey(entry, key));
    return entry && { path: module.path, ...mismatch(`when the archive was made, ${entry.reason}`) };
  }

  private readonly hostname = lazy(hostname);

  private readonly manifests = lazy((): { root: string; manifest: Manifest }[] =>
    this.places.caches.flatMap((root) => {
      try {
        const manifest = readManifest(root);
        return manifest && describesHost(manifest, this.info) ? [{ root, manifest }] : [];
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        this.warn(`${root}: ${error.message}`);
        return [];
      }
    }),
  );
}
