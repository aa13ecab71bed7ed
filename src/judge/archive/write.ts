import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import type { TarPackController } from "modern-tar";
import { MANIFEST_PATH } from "../../binary/locate/manifest.ts";
import { type ByteSource, sourceOfBytes } from "../../util/byte-source.ts";
import { InputError } from "../../util/errors.ts";
import { chunksOf } from "../../util/files.ts";
import { printable } from "../../util/text.ts";
import type { ArchiveContents } from "./contents.ts";

/** Higher levels take twice as long on debug information, for a few percent. */
const GZIP_LEVEL = 3;

/** Streams the contents as a tar file. */
export async function writeArchive(
  contents: ArchiveContents,
  compress: boolean,
  write: (bytes: Uint8Array) => void,
): Promise<void> {
  const { readable, controller } = (await import("modern-tar")).createTarPacker();
  const drain = async (chunks: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const chunk of chunks) write(chunk);
  };
  const writing = compress
    ? pipeline(readable, createGzip({ level: GZIP_LEVEL, chunkSize: 1 << 18 }), drain)
    : drain(readable);
  await Promise.all([writing, pack(contents, controller).catch((error) => controller.error(error))]);
}

async function pack({ manifest, files, links }: ArchiveContents, tar: TarPackController): Promise<void> {
  const manifestText = Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`);
  await packFile(tar, MANIFEST_PATH, sourceOfBytes(manifestText), 0o644);
  for (const [name, source] of files) {
    const isRecording = manifest.recording !== undefined && name.startsWith(manifest.recording);
    await packFile(tar, name, source, isRecording ? 0o600 : 0o644);
  }
  for (const [name, linkname] of links)
    await tar.add({ name, linkname, type: "symlink", size: 0, mode: 0o777 }).close();
  tar.finalize();
}

async function packFile(tar: TarPackController, name: string, source: ByteSource, mode: number): Promise<void> {
  const body = tar.add({ name, type: "file", size: source.size, mode }).getWriter();
  let written = 0;
  for (const chunk of chunksOf(source)) {
    await body.write(chunk);
    written += chunk.length;
  }
  if (written < source.size) throw new InputError(`${printable(name)} shrank while it was being archived`);
  await body.close();
}
