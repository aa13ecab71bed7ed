import { kindOfPath } from "../../../profile/machine.ts";
import { KERNEL_PATH, type Module, type ModuleKind } from "../../../profile/module.ts";
import type { Profile } from "../../../profile/profile.ts";
import { Column } from "../../../util/column.ts";
import { remember } from "../../../util/memo.ts";
import { type PrintedFrame, UNKNOWN } from "../parse/printed.ts";

const KERNEL_MODULE = /^\[(?:guest\.)?kernel|(?:^|\/)vmlinu[xz][^/]*$|\.ko(?:\.\w+)?$|^\/proc\/kcore$/;
const USER_PAGES = /^\[(?:vdso|vsyscall|vvar|vectors|sigpage|uprobes|heap|stack|anon|JIT|unknown)/;
const JIT_MAP = /\/perf-\d+\.map$|^\[JIT\]/;
/** perf calls such memory `/tmp/perf-PID.map` when it is executable. */
const DATA = /^(?:\/\/anon$|\[(?:heap|stack|anon|vvar))/;
/** Where the kernel is entered: in text with no modules, nothing else shows where its frames end. */
const KERNEL_ENTRY = new RegExp(
  "^(?:entry_(?:SYS|INT80)\\w+|asm_(?:exc|sysvec|common|int80)_\\w+|sysret32_\\w+|sysenter_\\w+|ia32_sys\\w+|" +
    "system_call\\w*|syscall_call|tracesys|(?:async_)?page_fault|apic_timer_interrupt|ret_from_\\w+|" +
    "el0t?_(?:64_|32_)?(?:sync|irq|svc)\\w*|\\w+_startup_64\\w*|__\\w+_switched)$",
);

const ANSWERS = [true, false, undefined];

/** Undefined where the line does not show. */
function isKernel({ kernel, module, symbol, hasAddress, high, low }: PrintedFrame): boolean | undefined {
  if (kernel) return true;
  if (module !== undefined && module !== UNKNOWN) {
    return KERNEL_MODULE.test(module) || (module.startsWith("[") && !USER_PAGES.test(module));
  }
  if (hasAddress) {
    const isMarker = high === -1 && low < 0 && low > -4096;
    // Where the kernel's own addresses are shown as offsets, so are those of its inlined functions.
    if (high >> 24 === -1 && !isMarker) return true;
    return module === UNKNOWN ? false : undefined;
  }
  return KERNEL_ENTRY.test(symbol ?? "") || undefined;
}

/** The profile's modules, by the paths that text gives them. */
export class TextModules {
  private readonly user = new Map<string, Module>();
  private readonly kernel = new Map<string, Module>();
  /** By line: an index into `ANSWERS`, plus one. */
  private readonly spaces = new Column(Uint8Array);

  constructor(private readonly profile: Profile) {
    for (const module of profile.modules.toReversed()) if (module.mapping) this.user.set(module.path, module);
  }

  /** How many of a chain's lines, leaf first, are the kernel's. */
  kernelLength(lines: PrintedFrame[]): number {
    let length = 0;
    for (let at = 0; at < lines.length; at++) {
      const inKernel = this.isKernel(lines[at]);
      if (inKernel === false) break;
      if (inKernel) length = at + 1;
    }
    return length;
  }

  isKernel(line: PrintedFrame): boolean | undefined {
    if (line.slot < 0) return isKernel(line);
    if (this.spaces.get(line.slot) === 0) this.spaces.set(line.slot, ANSWERS.indexOf(isKernel(line)) + 1);
    return ANSWERS[this.spaces.get(line.slot) - 1];
  }

  ofKernel(path: string | undefined): Module {
    const named = path === undefined || path === UNKNOWN ? KERNEL_PATH : path;
    return remember(this.kernel, named, () => this.profile.addModule({ kind: "kernel", path: named }));
  }

  /** A path that the text does not give is `[unknown]`, but unlike perf's `[unknown]` it may well be code. */
  ofUser(path: string | undefined, isCaller: boolean): Module {
    if (path === UNKNOWN || (isCaller && DATA.test(path ?? ""))) return this.profile.unmapped.module;
    const named = path ?? UNKNOWN;
    return remember(this.user, named, () => this.profile.addModule({ kind: kindOf(named), path: named }));
  }
}

function kindOf(path: string): ModuleKind {
  if (JIT_MAP.test(path)) return "jit";
  const kind = kindOfPath(path);
  // perf report gives base names, which lead to no file.
  return kind === "file" && !path.startsWith("/") ? "special" : kind;
}
