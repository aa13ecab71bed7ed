/** Unpacks our archives, and `perf archive`'s, into a temporary folder. */
import { closeSync, existsSync, linkSync, mkdirSync, mkdtempSync, openSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import type { ParsedTarEntry } from "modern-tar";
import { readManifest, under } from "../../binary/locate/manifest.ts";
import { writeFully } from "../../util/atomic-file.ts";
import { explained } from "../../util/data-file.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { namesIn, unlessFileProblem, withFile } from "../../util/files.ts";
import { temporary } from "../../util/temporary.ts";
import { printable } from "../../util/text.ts";
import { type OtherInput, openInput } from "../open.ts";
import { isPerfData } from "../perf-data/header.ts";
import { bunzip2, isBzip2 } from "./bzip2.ts";

export interface UnpackedArchive {
  /** For `LocateOptions.archiveDirs`. */
  folder: string;
  /** The recording's path, if the archive holds one. */
  recording?: string;
  /** Deletes the folder, as an exit or an interrupt also does. */
  remove(): void;
}

const MAX_ENTRIES = 100_000;
const MAX_DEPTH = 64;
const BUILD_ID_LINK = /^\.build-id\/[\da-f]{2}\/[\da-f]+$/;
/** `perf archive --all` puts its usual archive, under this name, into another with the recording. */
const INNER_ARCHIVE = "perf.symbols.tar.bz2";

/** `head` is the start of an input, after any gzip, xz or zstd is undone. */
export function looksLikeArchive(head: Uint8Array): boolean {
  return isBzip2(head) || Buffer.from(head.subarray(257, 262)).toString("latin1") === "ustar";
}

/** For `--archive FILE`. */
export async function openArchive(path: string, warn: Warn): Promise<UnpackedArchive> {
  return withArchiveInput(path, warn, (input) => unpackArchive(input, path, warn));
}

/** Reads `input` to its end; the caller closes it. `name` is for messages. */
export async function unpackArchive(input: OtherInput, name: string, warn: Warn): Promise<UnpackedArchive> {
  let remove = (): void => {};
  try {
    const folder = mkdtempSync(join(tmpdir(), "stackproof-"));
    remove = temporary(folder);
    const tree = new Tree(folder);
    await tree.extract(input, name);
    const inner = join(folder, INNER_ARCHIVE);
    if (existsSync(inner)) await withArchiveInput(inner, warn, (nested) => tree.extract(nested, name));
    tree.makeLinks();
    if (tree.skipped) warn(`${printable(name)}: links and special files that were left out: ${tree.skipped}`);
    return { folder, recording: recordingIn(folder), remove };
  } catch (error) {
    remove();
    const failure = explained(error, `unpack ${printable(name)} into ${printable(tmpdir())}`);
    if (failure !== error) throw failure;
    // The tar library reports damage with plain errors.
    const message = printable((error as Error).message);
    throw new InputError(message.startsWith(printable(name)) ? message : `${printable(name)}: ${message}`);
  }
}

async function withArchiveInput<T>(path: string, warn: Warn, use: (input: OtherInput) => Promise<T>): Promise<T> {
  const input = await openInput(path, warn);
  try {
    if (input.kind === "other" && looksLikeArchive(input.head)) return await use(input);
    throw new InputError(`${printable(path)} is not an archive from stackproof archive or perf archive`);
  } finally {
    input.close();
  }
}

function recordingIn(folder: string): string | undefined {
  const manifest = readManifest(folder);
  if (manifest) return manifest.recording === undefined ? undefined : under(folder, manifest.recording);
  const recordings = namesIn(folder)
    .map((name) => join(folder, name))
    .filter((path) => unlessFileProblem(() => withFile(path, (file) => isPerfData(file.read(0, 8)))));
  return recordings.length === 1 ? recordings[0] : undefined;
}

/** The folder being filled. It holds no symbolic link until every file is written, so no write can be led outside. */
class Tree {
  skipped = 0;
  private entries = 0;
  private readonly links = new Map<string, string>();

  constructor(private readonly root: string) {}

  async extract(input: OtherInput, name: string): Promise<void> {
    const { createTarDecoder } = await import("modern-tar");
    const chunks = (isBzip2(input.head) ? bunzip2(input.chunks(), name) : input.chunks())[Symbol.asyncIterator]();
    const source = new ReadableStream<Uint8Array>({
      async pull(controller): Promise<void> {
        const next = await chunks.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel: async () => void (await chunks.return?.()),
    });
    for await (const entry of source.pipeThrough(createTarDecoder({ strict: true }))) await this.add(entry);
  }

  /** Only the links of perf's cache are made. All are at one depth, so none is made through another. */
  makeLinks(): void {
    for (const [name, target] of this.links) {
      if (!existsSync(join(this.root, name))) symlinkSync(join(this.root, target), this.prepared(name));
    }
  }

  private async add({ header, body }: ParsedTarEntry): Promise<void> {
    if (++this.entries > MAX_ENTRIES) throw new InputError(`it has more than ${MAX_ENTRIES} entries`);
    const name = inside(header.name);
    if (name === undefined) throw new InputError(`the entry ${header.name} lies outside the archive's own folder`);
    if (header.type === "file") return this.write(name, body);
    await body.cancel();
    const linked = header.linkname ?? "/";
    const target = inside(
      header.type === "link" || linked.startsWith("/") ? linked : posix.join(dirname(name), linked),
    );
    if (header.type === "link" && target) linkSync(join(this.root, target), this.prepared(name));
    else if (header.type === "symlink" && target && BUILD_ID_LINK.test(name)) this.links.set(name, target);
    else if (header.type !== "directory") this.skipped++;
  }

  private async write(name: string, body: ReadableStream<Uint8Array>): Promise<void> {
    const descriptor = openSync(this.prepared(name), "wx", 0o600);
    try {
      for await (const chunk of body) writeFully(descriptor, chunk);
    } finally {
      closeSync(descriptor);
    }
  }

  /** A later entry replaces an earlier one of the same name, as in tar. */
  private prepared(name: string): string {
    const path = join(this.root, name);
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    return path;
  }
}

/** The name in its plain form, or undefined if it leads out of the folder that it is relative to. */
function inside(name: string): string | undefined {
  const parts = posix.normalize(name).split("/");
  if (parts.length > MAX_DEPTH) throw new InputError(`an entry lies more than ${MAX_DEPTH} folders deep`);
  return parts[0] === "" || parts[0] === ".." ? undefined : parts.join("/");
}
