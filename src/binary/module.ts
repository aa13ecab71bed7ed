import type { Address } from "../util/address.ts";

export const KERNEL_PATH = "[kernel.kallsyms]";
/** The module of addresses that perf could not look up because of their pointer authentication bits. */
export const SIGNED = "[signed address]";

export interface MappingRecord {
  /** -1 for the kernel and its modules. */
  pid: number;
  kernel: boolean;
  start: Address;
  /** Exclusive. Old kernels' mappings that run to the top of memory end at 0. */
  end: Address;
  fileOffset: number;
  executable: boolean;
  writable?: boolean;
  path: string;
  buildId?: string;
  /** MMAP2's file identity, when it has that instead of a build id. */
  inode?: { major: number; minor: number; number: bigint };
  /** Tells the files apart that have had one inode number. 0 where the file system or perf does not say. */
  generation?: number;
  /** By the recording's clock, and not exact beyond 2^53. */
  timeNs?: number;
}

/**
 * - `file`: a mapped file; a frame's offset is a file offset.
 * - `vdso`: the same, with no file on disk.
 * - `jit`: executable memory with no ELF file behind it, one module for each process; offsets are addresses.
 * - `kernel`: the kernel, one of its modules, or code that it made; offsets are addresses.
 * - `special`: pages that the kernel maps into a process, such as `[vsyscall]` and `[uprobes]`.
 * - `unmapped`: stands for every address that lies in no executable mapping; offsets are addresses.
 */
export type ModuleKind = "file" | "vdso" | "jit" | "kernel" | "special" | "unmapped";

/** A body of code as the recording describes it, shared by every process that maps it. */
export interface Module {
  /** Its index in `Capture.modules`. */
  readonly id: number;
  readonly kind: ModuleKind;
  /** As recorded. A 32-bit process's vdso is `[vdso32]`, the kernel `[kernel.kallsyms]`, JIT code `/tmp/perf-PID.map`. */
  readonly path: string;
  /** The first mapping of it that was seen, with its pid, inode and any build id. Text may have none. */
  readonly mapping?: MappingRecord;
  /** The process to ask, should it still be alive, for its root directory and its pid inside a namespace. */
  readonly pid?: number;
  /** Another file that later took its path. */
  successor?: Module;
  /** A process put anonymous memory over its code, which is taken for a copy of that code. */
  isRemapped?: boolean;
}

/** The kernel's mapping names a symbol, as in `[kernel.kallsyms]_text`, and gives its address as the file offset. */
export function anchorOf({ mapping }: Module): { name: string; address: Address } | undefined {
  const name = mapping?.path.replace(/^.*\]/, "");
  return name && mapping?.fileOffset ? { name, address: mapping.fileOffset } : undefined;
}

/** A loadable module's name as the kernel spells it. Its path is a file's, or that name in brackets. */
export function moduleNameOf({ path }: Module): string {
  return path.replace(/^.*\/|^\[|\]$|\.ko(\.\w+)?$/g, "").replaceAll("-", "_");
}
