import type { ModuleKind } from "../profile/profile.ts";
import type { MappingRecord } from "../profile/recording-info.ts";
import type { Address } from "../util/address.ts";

export const KERNEL_PATH = "[kernel.kallsyms]";
/** The module of addresses that perf could not look up because of their pointer authentication bits. */
export const SIGNED = "[signed address]";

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
