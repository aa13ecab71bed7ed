import { KERNEL_PATH, type Module } from "../../../binary/module.ts";
import { runtimeReadAt } from "../../../binary/runtimes/index.ts";
import type { ModuleKind } from "../../../profile/profile.ts";
import { Column } from "../../../util/column.ts";
import { remember } from "../../../util/memo.ts";
import type { Capture } from "../../capture/capture.ts";
import { kindOfPath } from "../../capture/machine.ts";
import { KERNEL_NAME } from "../kernel-names.ts";
import { type PrintedFrame, UNKNOWN } from "../printed.ts";

const KERNEL_MODULE = /^\[(?:guest\.)?kernel|(?:^|\/)vmlinu[xz][^/]*$|\.ko(?:\.\w+)?$|^\/proc\/kcore$/;
const USER_PAGES = /^\[(?:vdso|vsyscall|vvar|vectors|sigpage|uprobes|heap|stack|anon|JIT|unknown)/;
const JIT_MAP = /\/perf-\d+\.map$|^\[JIT\]/;
/** perf calls such memory `/tmp/perf-PID.map` when it is executable, but Android's does not. */
const DATA = /^(?:\/\/anon$|\[(?:heap|stack|anon|vvar))/;

const ANSWERS = [true, false, undefined];

/** Undefined where the line does not show. */
function isKernel({ kernel, user, module, symbol, hasAddress, high, low }: PrintedFrame): boolean | undefined {
  if (kernel || user) return kernel;
  if (module !== undefined && module !== UNKNOWN) {
    return KERNEL_MODULE.test(module) || (module.startsWith("[") && !USER_PAGES.test(module) && !runtimeReadAt(module));
  }
  if (hasAddress) {
    const isMarker = high === -1 && low < 0 && low > -4096;
    // Where the kernel's own addresses are shown as offsets, so are those of its inlined functions.
    if (high >> 24 === -1 && !isMarker) return true;
    return module === UNKNOWN ? false : undefined;
  }
  return KERNEL_NAME.test(symbol ?? "") || undefined;
}

/** The profile's modules, by the paths that text gives them. */
export class TextModules {
  private readonly user = new Map<string, Module>();
  private readonly kernel = new Map<string, Module>();
  /** By line: an index into `ANSWERS`, plus one. */
  private readonly spaces = new Column(Uint8Array);

  constructor(private readonly capture: Capture) {}

  /** Once the text is read: the modules that its mapping lines made know more than a path. */
  preferMapped(): void {
    for (const module of this.capture.modules.toReversed()) if (module.mapping) this.user.set(module.path, module);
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
    return remember(this.kernel, named, () => this.capture.addModule({ kind: "kernel", path: named }));
  }

  /** A path that the text does not give is `[unknown]`, but unlike perf's `[unknown]` it may well be code. */
  ofUser(path: string | undefined, isCallerWithoutName: boolean): Module {
    if (path === UNKNOWN || (isCallerWithoutName && DATA.test(path ?? ""))) return this.capture.unmapped.module;
    const named = path ?? UNKNOWN;
    return remember(this.user, named, () => this.capture.addModule({ kind: kindOf(named), path: named }));
  }
}

function kindOf(path: string): ModuleKind {
  if (JIT_MAP.test(path) || runtimeReadAt(path)) return "jit";
  const kind = kindOfPath(path);
  // perf report gives base names, which lead to no file.
  return kind === "file" && !path.startsWith("/") ? "special" : kind;
}
