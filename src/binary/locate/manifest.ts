/** An archive's table of contents. Users store archives, so a field's meaning never changes. */
import { join } from "node:path";
import type { MappingRecord, RecordingInfo } from "../../profile/recording-info.ts";
import { InputError } from "../../util/errors.ts";
import { smallFile } from "../../util/files.ts";

export const OWN_FOLDER = ".stackproof";
export const MANIFEST_PATH = `${OWN_FOLDER}/manifest.json`;
export const MANIFEST_VERSION = 1;

/** A module as the recording describes it. */
export interface ModuleKey {
  path: string;
  inode?: string;
  /** Left out where it is not known, and by the first release. */
  generation?: number;
  recordedBuildId?: string;
}

export interface ArchivedModule extends ModuleKey {
  /** Holds whichever of `elf`, `debug`, `dwp`, `vdso`, `kallsyms`, `code`, `perf.map` and `jit.dump` the module has. */
  folder: string;
  /** The true id, which the recording may lack or have wrong. */
  buildId?: string;
}

export interface Manifest {
  version: number;
  hostname?: string;
  kernelRelease?: string;
  /** The recording's place in the archive, when it is there. */
  recording?: string;
  modules: ArchivedModule[];
  /** Modules for which only another build was found. */
  refused: (ModuleKey & { reason: string })[];
}

export function keyOf(
  module: { path: string; mapping?: MappingRecord },
  recordedBuildId: string | undefined,
): ModuleKey {
  const { inode, generation } = module.mapping ?? {};
  return { path: module.path, inode: inode?.number.toString(), generation: generation || undefined, recordedBuildId };
}

export function sameKey(one: ModuleKey, other: ModuleKey): boolean {
  if (one.generation && other.generation && one.generation !== other.generation) return false;
  return one.path === other.path && one.inode === other.inode && one.recordedBuildId === other.recordedBuildId;
}

/** Text has no host name, and then nothing speaks against the manifest. */
export function describesHost(manifest: Manifest, info: RecordingInfo): boolean {
  return !info.hostname || (manifest.hostname === info.hostname && manifest.kernelRelease === info.kernelRelease);
}

/** Joins so that no `..` in `path` leads out of `root`. */
export function under(root: string, ...path: string[]): string {
  return join(root, join("/", ...path));
}

/** Undefined for a folder with no manifest, as perf's own archives are. */
export function readManifest(folder: string): Manifest | undefined {
  const text = smallFile(join(folder, MANIFEST_PATH))?.toString();
  if (text === undefined) return undefined;
  const manifest = parseJson(text);
  if (typeof manifest?.version === "number" && manifest.version > MANIFEST_VERSION) {
    throw new InputError(`the archive has format version ${manifest.version}, which needs a newer stackproof`);
  }
  if (!manifest || !isSound(manifest)) throw new InputError(`the archive's ${MANIFEST_PATH} is damaged`);
  return manifest;
}

function parseJson(text: string): Manifest | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function isSound({ version, recording, modules, refused }: Manifest): boolean {
  const isText = (value: unknown): boolean => typeof value === "string" && !value.includes("\0");
  return (
    version === MANIFEST_VERSION &&
    isText(recording ?? "") &&
    Array.isArray(modules) &&
    modules.every((module) => isText(module?.folder) && isText(module.buildId ?? "")) &&
    Array.isArray(refused) &&
    refused.every((module) => isText(module?.reason))
  );
}
