/** Finds a kernel's code where it is installed for booting, which takes no debug package. */
import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ByteSource, sourceOfBytes } from "../../util/byte-source.ts";
import { cacheFolder } from "../../util/cache-folder.ts";
import { FileSource, namesIn, unlessFileProblem } from "../../util/files.ts";
import { isKernelImage, type KernelImage, MAX_IMAGE_BYTES, readKernelImage } from "../formats/kernel/image.ts";
import { unpackKernelFile } from "../formats/kernel/packed.ts";
import { under } from "./manifest.ts";
import type { Places } from "./places.ts";
import { type Attempt, type CandidateTest, mismatch, Search, sameBuildId, used } from "./search.ts";

const CACHED_IMAGES = 3;
const HEAD_BYTES = 64;

export interface LocatedKernelImage {
  image?: KernelImage;
  /** The file as it was found, which may be compressed. */
  file?: FileSource;
  attempts: Attempt[];
}

export interface WantedKernel {
  buildId: string | undefined;
  release: string | undefined;
  /** Files to try first: what the user gave, or an archive holds. By default, the one given with `--vmlinux`. */
  named?: string[];
}

/** Unless it is given by name or archived, only its build id can vouch for an image. */
export function findKernelImage(places: Places, { buildId, release, named }: WantedKernel): LocatedKernelImage {
  const judge: CandidateTest<KernelImage> = (image) => {
    if (!buildId) return used("there is no build id to check it by");
    if (sameBuildId(image.buildId(), buildId)) return used("its build id matches");
    return mismatch(`its build id is ${image.buildId() ?? "missing"}, not ${buildId}`);
  };
  const search = new Search(places.opened, (file) => readKernelImage(unpacked(file, places)));
  search.try(() => named ?? [places.options.vmlinux ?? []].flat(), judge);
  if (buildId && release) {
    const installed = [
      under("/boot", `vmlinuz-${release}`),
      under("/lib/modules", release, "vmlinuz"),
      under("/boot", `Image-${release}`),
    ];
    search.try(() => installed.flatMap((path) => [...places.inSymfs(path), path]), judge);
    search.try(() => places.withName(`vmlinuz-${release}`), judge);
  }
  return { image: search.found?.value, file: search.found?.file, attempts: search.attempts };
}

/** Unpacking takes longer than all else that a small recording needs, so its result is kept between runs. */
function unpacked(file: FileSource, places: Places): ByteSource {
  if (isKernelImage(file.read(0, HEAD_BYTES))) return file;
  const packed = file.readAll(MAX_IMAGE_BYTES);
  const folder = join(cacheFolder(), "kernels");
  const path = join(folder, createHash("sha1").update(packed).digest("hex"));
  const cached = unlessFileProblem(() => new FileSource(path));
  if (cached) return places.opened.keep(cached, cached);
  const bytes = unpackKernelFile(packed);
  if (isKernelImage(bytes)) unlessFileProblem(() => store(folder, path, bytes));
  return sourceOfBytes(bytes);
}

function store(folder: string, path: string, bytes: Uint8Array): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const newestFirst = namesIn(folder)
    .map((name) => join(folder, name))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  for (const old of newestFirst.slice(CACHED_IMAGES - 1)) rmSync(old, { force: true });
  const temporary = `${path}.${randomUUID()}`;
  try {
    writeFileSync(temporary, bytes, { flush: true });
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}
