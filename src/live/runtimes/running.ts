/** Finds the runtime in a running process. */
import { ElfFile } from "../../binary/formats/elf.ts";
import { fileNameOf, RUNTIMES } from "../../binary/runtimes/index.ts";
import { examine, loadedBinary } from "../../binary/runtimes/memory/binary.ts";
import type { Memory } from "../../binary/runtimes/memory/memory.ts";
import type { RuntimeBinary } from "../../binary/runtimes/memory/reader.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { unlessFileProblem, withFile } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { mayReadMemoryOf } from "./process-memory.ts";

const FIRST_PAGE_OF_FILE = /^(\w+)-(\w+) .... 0+ \S+ (\d+) +(\/.*)$/gm;

export const NO_PERMISSION = "this user may not read it";

export function readableRuntimeAt(path: string): Runtime | undefined {
  const name = fileNameOf(path);
  return RUNTIMES.find(({ reading, binary }) => reading && binary?.test(name));
}

export interface RunningRuntime {
  runtime: Runtime;
  /** Why its frames cannot be read. */
  objection: string | undefined;
  /** Undefined if the file has gone since. */
  withBinary<T>(memory: Memory, use: (binary: RuntimeBinary) => T): T | undefined;
}

/** A program may embed another runtime, as when Python starts a JVM. */
export function runtimesRunningIn(task: number): RunningRuntime[] {
  const found = new Map<Runtime, RunningRuntime>();
  for (const [, from, to, inode, path] of (kernelText(`/proc/${task}/maps`) ?? "").matchAll(FIRST_PAGE_OF_FILE)) {
    const runtime = readableRuntimeAt(path);
    const reading = runtime?.reading;
    if (!runtime || !reading || found.has(runtime)) continue;
    const startedWith = (part: string): boolean =>
      reading.namesItself?.test(kernelText(`/proc/${task}/${part}`) ?? "") ?? false;
    if (["cmdline", "environ"].some(startedWith)) continue;
    const routes = [`map_files/${from.replace(/^0+/, "")}-${to.replace(/^0+/, "")}`, `root${path}`, "exe"];
    const withElf = <T>(use: (elf: ElfFile) => T): T | undefined => {
      const route = routes.find((route) => inodeAt(`/proc/${task}/${route}`) === BigInt(inode));
      const file = `/proc/${task}/${route ?? `root${path}`}`;
      return unlessFileProblem(() => withFile(file, (source) => use(new ElfFile(source))));
    };
    const examined = withElf((elf) => examine(elf, reading));
    if (!examined) continue;
    const refusal = mayReadMemoryOf(task) ? undefined : NO_PERMISSION;
    found.set(runtime, {
      runtime,
      objection: examined.objection ?? refusal,
      withBinary: (memory, use) =>
        withElf((elf) => use(loadedBinary(elf, memory, Number.parseInt(from, 16) - (elf.addressOfOffset(0) ?? 0)))),
    });
  }
  return [...found.values()];
}

/** On an overlay file system it can differ from the one in the list of mappings, and then the path has to serve. */
function inodeAt(path: string): bigint | undefined {
  return unlessFileProblem(() => withFile(path, ({ inode }) => inode));
}
