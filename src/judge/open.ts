import { statSync } from "node:fs";
import { keptFolders } from "../binary/locate/kept.ts";
import type { LocateOptions } from "../binary/locate/locator.ts";
import { looksLikeArchive, openArchive, unpackArchive } from "../import/archive/unpack.ts";
import { type Input, openInput } from "../import/open.ts";
import type { WorkspaceOptions } from "../import/workspace.ts";
import { InputError, type Warn } from "../util/errors.ts";
import { printable } from "../util/text.ts";

/** Which samples to read, and where their binaries are. */
export interface OpenOptions
  extends Omit<WorkspaceOptions, "archiveDirs" | "recordedAt" | "createdAt" | "knownWrong" | "keepSamples"> {
  /** Archives to take binaries and debug files from. */
  archives?: string[];
  /** For text that names no binary: the programs that ran. */
  exes?: string[];
  /** A range such as `1.5-2`, as `--time` takes it. */
  time?: string;
  onWarning?: Warn;
  onProgress?: (bytesDone: number, bytesTotal: number | undefined) => void;
}

export interface OpenRecording {
  /** As the user named it, and as messages do. */
  file: string;
  name: string;
  input: Input;
  /** Where the input itself says that its binaries are. */
  places: LocateOptions;
  warn: Warn;
  onClose(cleanUp: () => void): void;
  close(): void;
}

/** Opens a recording, text or an archive that holds one. `-` is standard input. The caller closes the result. */
export async function openRecording(file: string, options: OpenOptions): Promise<OpenRecording> {
  const warn = withoutRepeats(options.onWarning);
  const name = file === "-" ? "standard input" : printable(file);
  const cleanUps: (() => void)[] = [];
  const close = (): void => {
    for (const cleanUp of cleanUps.splice(0).reverse()) cleanUp();
  };
  try {
    const { input, places } = await openWithArchives(file, name, options.archives ?? [], cleanUps, warn);
    places.archiveDirs?.push(...keptFolders(file, options.buildIdDir));
    return { file, name, input, places, warn, onClose: (cleanUp) => cleanUps.push(cleanUp), close };
  } catch (error) {
    close();
    throw error;
  }
}

/** A second reading comes upon the same trouble. */
function withoutRepeats(warn: Warn | undefined): Warn {
  const given = new Set<string>();
  return (message) => {
    if (!given.has(message)) warn?.(message);
    given.add(message);
  };
}

async function openWithArchives(
  file: string,
  name: string,
  archives: string[],
  cleanUps: (() => void)[],
  warn: Warn,
): Promise<{ input: Input; places: LocateOptions }> {
  const open = async (path: string): Promise<Input> => {
    const input = await openInput(path, warn);
    cleanUps.push(() => input.close());
    return input;
  };
  const archiveDirs: string[] = [];
  for (const path of archives) {
    const archive = await openArchive(path, warn);
    cleanUps.push(archive.remove);
    archiveDirs.push(archive.folder);
  }
  const input = await open(file);
  if (input.kind === "perf.data" || !looksLikeArchive(input.head)) {
    const stats = file === "-" ? undefined : statSync(file);
    const dates = stats && !stats.isFIFO() && { recordedAt: stats.mtimeMs, createdAt: stats.birthtimeMs };
    return { input, places: { archiveDirs, ...dates } };
  }
  const archive = await unpackArchive(input, name, warn);
  cleanUps.push(archive.remove);
  if (!archive.recording) throw new InputError(`${name} is an archive with no recording in it: pass it with --archive`);
  return { input: await open(archive.recording), places: { archiveDirs: [archive.folder, ...archiveDirs] } };
}
