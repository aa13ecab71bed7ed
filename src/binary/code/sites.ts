import { basename } from "node:path";
import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { CallInstruction } from "../arch/arch.ts";
import { type Row, RuleKind, ruleFor } from "../formats/rules/row.ts";
import { type FrameId, type FrameTable, type Image, Role } from "../frames.ts";
import type { Binaries } from "./binaries.ts";
import { cloneBefore } from "./clone.ts";
import { FrameState } from "./frame-state.ts";
import { isLentFrame } from "./go-runtime.ts";
import { builtinsOf } from "./jit/builtins.ts";
import { type JitSite, JitSites, stateOf } from "./jit/jit-sites.ts";
import { KernelSites } from "./kernel/sites.ts";
import type { ModuleCode } from "./module-code.ts";
import { isRootName, type Roots } from "./roots.ts";
import type { Routine } from "./routine.ts";
import { wasWritable } from "./writable.ts";

export const SiteKind = {
  /** In a binary that we have. */
  Code: 0,
  /** In code made at run time. */
  Jit: 1,
  /** In a vdso whose image is not at hand. */
  BlindVdso: 2,
  /** In a page that the kernel provides: `[uprobes]`, `[vsyscall]`. */
  Trampoline: 3,
  Kernel: 4,
  MissingBinary: 5,
  WrongBinary: 6,
  Foreign: 7,
  /** Text did not say where it is. */
  Unplaced: 8,
  /** Below the lowest address that can be mapped. */
  Zero: 9,
  /** In no executable mapping. */
  Unmapped: 10,
} as const;
export type SiteKind = (typeof SiteKind)[keyof typeof SiteKind];

export const DEFAULT_MIN_ADDRESS = 4096;
const SIGNAL_RETURN_BYTES = 12;

/** What the machine code says of one frame. */
export class Site {
  code: ModuleCode | undefined = undefined;
  roots: Roots | undefined = undefined;
  /** Link-time. For a caller, the return address. */
  address: Address = 0;
  routine: Routine | undefined = undefined;
  row: Row | undefined = undefined;
  /** The call that a return address follows. */
  call: CallInstruction | undefined = undefined;
  jit: JitSite | undefined = undefined;
  /** A return address in Go code that follows no call. It is real only above a call that the runtime injected. */
  isUncalled = false;
  /** Where a signal handler returns to. */
  isSignalReturn = false;
  /** Where a fiber's or a goroutine's function returns to. */
  isPlantedRoot = false;
  /** Just after the system call in `clone`, where the parent has its caller and the new thread has none. */
  isAfterClone = false;
  /** No real frame can have this address. */
  isJunk = false;
  /** Decided on first use, when it is not known at the outset. */
  root: boolean | undefined = undefined;
  private main: boolean | undefined = undefined;
  private ends: boolean | undefined = undefined;
  private knownState: FrameState | undefined = undefined;

  constructor(
    readonly frame: FrameId,
    readonly image: Image,
    readonly role: Role,
    readonly kind: SiteKind,
  ) {}

  get state(): FrameState {
    this.knownState ??= isLentFrame(this.routine)
      ? FrameState.Framed
      : (this.routine?.stateAt(this.address - this.role) ?? FrameState.Unknown);
    return this.knownState;
  }

  set state(state: FrameState) {
    this.knownState = state;
  }

  /** Start-up code, which is a root wherever it is seen. */
  get isRoot(): boolean {
    this.root ??= this.hasNoCaller || this.isStartUp();
    return this.root;
  }

  private isStartUp(): boolean {
    const { roots, routine, call } = this;
    if (!roots) return false;
    return Boolean(
      (routine && roots.isStartUp(routine)) || (call && roots.isStartingCall(this.address, call, routine)),
    );
  }

  /** The last frame of any true stack that has it. */
  get hasNoCaller(): boolean {
    return this.isPlantedRoot || this.isOutermost || this.roots?.isEntry(this.address, this.routine) === true;
  }

  get isMain(): boolean {
    this.main ??= this.routine !== undefined && this.roots?.isMain(this.routine) === true;
    return this.main;
  }

  get mayBeRoot(): boolean {
    return this.isRoot || this.isMain;
  }

  /** In a `main` that the program has no use for. */
  get isOnlyStarted(): boolean {
    return this.routine !== undefined && this.roots?.isOnlyStarted(this.routine) === true;
  }

  /** In a stub that zeroes the frame pointer. */
  get endsChain(): boolean {
    const { code, row, call } = this;
    // A function that has saved it has a caller to save it for.
    if (!code || !call || (row && ruleFor(row, code.arch.fp))) return false;
    this.ends ??= this.roots?.endsChain(this.address, call, this.routine) === true;
    return this.ends;
  }

  /** The unwind tables say that there is no caller. */
  get isOutermost(): boolean {
    return this.row !== undefined && ruleFor(this.row, this.row.returnRegister)?.kind === RuleKind.Undefined;
  }

  /** What it saved of its caller may already be an exception handler's. */
  get isOverwritten(): boolean {
    return this.routine?.overwritesFrameAt(this.address - this.role) === true;
  }

  get wasWritable(): boolean {
    return wasWritable(this.image, this.routine);
  }

  /** In the page through which a 32-bit x86 process makes its system calls. */
  get isCompatVdso(): boolean {
    const { kind, path, mapping } = this.image.module;
    return kind === "vdso" && (path === "[vdso32]" || (mapping?.start ?? 2 ** 32) < 2 ** 32);
  }
}

/** Looks at each distinct frame once. */
export class Sites {
  private sites: (Site | undefined)[] = [];
  readonly jit: JitSites;
  private readonly codeOfImage = new Map<Image, { code: ModuleCode; roots: Roots }>();

  constructor(
    private readonly frames: FrameTable,
    readonly binaries: Binaries,
    private readonly minAddress = DEFAULT_MIN_ADDRESS,
  ) {
    this.jit = new JitSites(binaries);
  }

  /** Undefined without the kernel's code. */
  readonly kernel = lazy((): KernelSites | undefined => {
    const code = this.binaries.kernel().code();
    return code && new KernelSites(this.frames, code);
  });

  of(frame: FrameId): Site {
    return (frame < this.sites.length ? this.sites[frame] : undefined) ?? this.add(frame);
  }

  /** For when a binary has been rejected. */
  forget(): void {
    this.sites = [];
    this.codeOfImage.clear();
  }

  private add(frame: FrameId): Site {
    while (this.sites.length <= frame) this.sites.push(undefined);
    this.sites[frame] = this.examine(frame);
    return this.sites[frame];
  }

  private examine(frame: FrameId): Site {
    const { frames } = this;
    const image = frames.image(frame);
    const known = frames.printed.size === 0 ? this.codeOfImage.get(image) : undefined;
    const site = new Site(frame, image, frames.role(frame), known ? SiteKind.Code : this.kindOf(frame));
    if (site.kind === SiteKind.Code) {
      const { code, roots } = known ?? this.openImage(image);
      this.readCode(site, code, roots, frames.offset(frame));
    } else if (site.kind === SiteKind.Jit) {
      site.jit = this.jit.read(image, frames.offset(frame), site.role, frames.printed.get(frame));
      site.row = site.jit.row;
      site.state = site.jit.state;
      site.isJunk = site.jit.isJunk;
      site.root = site.jit.name?.isRoot ?? false;
    } else {
      const name = frames.printed.get(frame)?.symbol;
      site.isJunk = site.kind === SiteKind.Zero || site.kind === SiteKind.Unmapped;
      site.root =
        !site.isJunk && name !== undefined && isRootName(name, isLibc(image.module.path), site.role === Role.Return);
    }
    return site;
  }

  private openImage(image: Image): { code: ModuleCode; roots: Roots } {
    return remember(this.codeOfImage, image, () => {
      const code = this.binaries.of(image.module).code as ModuleCode;
      code.symbols.fromProcess ??= builtinsOf(image, code, this.binaries.locator);
      return { code, roots: this.binaries.rootsOf(image, code) };
    });
  }

  private kindOf(frame: FrameId): SiteKind {
    const module = this.frames.module(frame);
    const placing = this.frames.printed.get(frame)?.address ?? "placed";
    if (module.kind === "kernel") return SiteKind.Kernel;
    if (module.kind === "jit") return SiteKind.Jit;
    if (module.kind === "file" || module.kind === "vdso") {
      const { status } = this.binaries.of(module);
      if (status === "found") return placing === "placed" || placing === "assumed" ? SiteKind.Code : SiteKind.Unplaced;
      if (status === "foreign") return SiteKind.Foreign;
      if (module.kind === "vdso") return SiteKind.BlindVdso;
      return status === "wrong" ? SiteKind.WrongBinary : SiteKind.MissingBinary;
    }
    if (placing === "none") return SiteKind.Unplaced;
    const address = this.frames.offset(frame);
    if (module.kind === "unmapped" && address >= 0 && address < this.minAddress) return SiteKind.Zero;
    if (placing === "unplaced") return SiteKind.Unplaced;
    return module.kind === "special" ? SiteKind.Trampoline : SiteKind.Unmapped;
  }

  private readCode(site: Site, code: ModuleCode, roots: Roots, offset: number): void {
    const inside = code.elf.addressOfOffset(offset - site.role);
    if (inside === undefined || !code.isCode(inside)) {
      site.isJunk = true;
      return;
    }
    site.code = code;
    site.roots = roots;
    site.address = inside + site.role;
    site.routine = code.routineAt(inside);
    const clone = site.role === Role.Instruction && !site.routine?.entry ? cloneBefore(code, inside) : undefined;
    if (clone) [site.routine, site.isAfterClone] = [clone, true];
    site.row = (site.routine ?? code.tables).rowAt(inside);
    if (!site.row && site.routine) this.readTableless(site, code, site.routine);
    site.call = site.role === Role.Return ? code.callEndingAt(site.address) : undefined;
    site.isSignalReturn = site.row?.signalFrame ?? false;
    if (site.role === Role.Return && !site.call) this.readPlantedReturn(site, code, roots);
  }

  private readTableless(site: Site, code: ModuleCode, routine: Routine): void {
    const rules = this.jit.tablelessRules(site.image, code, routine);
    site.row = rules?.rowAt(site.address - site.role);
    if (site.row) site.state = stateOf(site.row, code.arch);
    // Such code has frameless switches, so what no branch reaches may not have the frame that it seems to.
    else if (rules && site.role === Role.Instruction && site.state === FrameState.Framed)
      site.state = FrameState.Unknown;
  }

  /** A return address that follows no call is junk, unless a runtime plants it to catch the return. */
  private readPlantedReturn(site: Site, code: ModuleCode, roots: Roots): void {
    const names = [...code.namesAt(site.address), ...code.namesAt(site.address - 1)];
    site.isPlantedRoot =
      roots.isFiberExit(site.address) || names.some((name) => /^(runtime\.goexit|make_fcontext)/.test(name));
    site.isSignalReturn ||= code.arch.isSignalReturn(code.range(site.address, SIGNAL_RETURN_BYTES).bytes);
    site.isUncalled =
      code.isGo && !site.isPlantedRoot && !site.isSignalReturn && site.routine?.contains(site.address) === true;
    site.isJunk = !site.isPlantedRoot && !site.isSignalReturn && !site.isUncalled;
  }
}

export function isLibc(path: string): boolean {
  return /^(libc|libpthread|ld-musl)[-.]/.test(basename(path));
}
