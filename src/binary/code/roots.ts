/** The code where stacks begin. Each rule works on stripped files too, from exported names and the code. */

import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import { type CallInstruction, type Op, OpKind } from "../arch/arch.ts";
import { endsBlock } from "./frame-state.ts";
import type { ModuleCode } from "./module-code.ts";
import { referencesIn } from "./references.ts";
import type { Routine } from "./routine.ts";
import { constantOf, isOnlyTaken, isSharedLibc, isStatic, transfersTo } from "./uses.ts";

/** Start-up code, which nothing but more of the same ever calls. */
const START_NAMES = new RegExp(
  [
    "^(_dl_start_user|__libc_start_main(_impl)?|__libc_start_call_main|libc_start_main_stage2)$",
    "^(execute_native_thread_routine(_compat)?|__start_?context)$",
    "^runtime\\.(goexit|mstart|rt0_go)(\\.abi0)?$",
    "^_(ZN|R.*)3std3sys.*6Thread3new12thread_start",
    "^<?std::sys::.*Thread>?::new::thread_start",
  ].join("|"),
);
/** Go calls these like any functions. They then leave their callers' stack for good, and call out from another. */
const STACK_LEAVING_NAMES = /^runtime\.(mcall|morestack|clone)(\.abi0)?$/;
/** Programs have functions of their own under these names, so they are roots only in the C library. */
const LIBC_START_NAMES = /^(start_thread|thread_start|(__GI_)?_*clone3?)$/;

/** Whether a name as perf prints it is that of a root, as far as a name can tell. */
export function isRootName(name: string, inLibc: boolean, isCaller: boolean): boolean {
  if (/^(main|_start|make_fcontext)$/.test(name) || START_NAMES.test(name)) return true;
  return (inLibc && LIBC_START_NAMES.test(name)) || (isCaller && STACK_LEAVING_NAMES.test(name));
}

/** ld.so's entry code may have neither a symbol nor unwind rows, and is at most this long. */
const ENTRY_BYTES = 128;
/** How far to look on each side of a call in a stub. */
const STUB_BYTES = 32;

export class Roots {
  private readonly known = new Map<Routine, boolean>();
  private readonly byName = new Map<string, Routine[]>();
  private readonly mains = new Map<Routine, boolean>();

  /** `isProgram`: the kernel starts this file at its entry point. A library's entry point means nothing. */
  constructor(
    private readonly code: ModuleCode,
    private readonly isProgram: boolean,
  ) {}

  /** Whether an address is in the code that the kernel starts. */
  isEntry(address: Address, routine: Routine | undefined): boolean {
    const { entry } = this.code.elf;
    return this.isProgram && (routine ? routine.contains(entry) : address >= entry && address <= this.entryEnd());
  }

  private readonly entryEnd = lazy((): Address => {
    const { arch, elf } = this.code;
    return arch.scan(this.code.range(elf.entry, ENTRY_BYTES)).find(endsBlock)?.start ?? elf.entry;
  });

  /** Whether it is a runtime's start-up code. */
  isStartUp(routine: Routine): boolean {
    return this.known.get(routine) ?? remember(this.known, routine, (routine) => this.decide(routine));
  }

  private decide(routine: Routine): boolean {
    const names = this.code.namesAt(routine.start);
    if (names.some((name) => START_NAMES.test(name))) return true;
    if (routine.isStub || !this.holdsLibc()) return false;
    if (names.length === 0) return this.startsProcess(routine) || startsThread(routine);
    // Most of clone runs in the parent; its unwind rows mark the child's part as outermost.
    const isNamedSo = names.some((name) => LIBC_START_NAMES.test(name) && !name.includes("clone"));
    return isNamedSo && (this.isSharedLibc() || startsThread(routine));
  }

  /**
   * Whether this is where the C library calls a program's or a thread's function through a pointer, and hands the result
   * to `exit` or `pthread_exit`. That is all there is to know musl by, which has neither tables nor local symbols.
   */
  isStartingCall(address: Address, call: CallInstruction, routine: Routine | undefined): boolean {
    if (routine && this.leavesStack(routine)) return true;
    // Boost's holds the code that starts a fiber.
    if (call.target === undefined && routine && this.named("make_fcontext").includes(routine)) return true;
    if (call.target !== undefined || !this.holdsLibc() || this.named("pthread_exit").length === 0) return false;
    const [next] = this.code.arch.scan(this.code.range(address, STUB_BYTES));
    const isCallTo = (name: string): boolean =>
      next?.kind === OpKind.Call && this.named(name).some(({ start }) => start === next.target);
    if (this.isSharedLibc()) return isCallTo("exit") || isCallTo("pthread_exit");
    // In a static program, its own code could do the same.
    const isTaken = ({ kind, target }: Op): boolean => kind === OpKind.TakeAddress && target === routine?.start;
    return isCallTo("pthread_exit") && this.named("pthread_create").some(({ ops }) => ops.some(isTaken));
  }

  private leavesStack({ start }: Routine): boolean {
    return this.code.isGo && this.code.namesAt(start).some((name) => STACK_LEAVING_NAMES.test(name));
  }

  /**
   * Whether the code zeroes the frame pointer, makes this call, and can only trap afterwards. The zero is then of no use
   * but to end the chain, as a fiber's or a thread's first function does.
   */
  endsChain(address: Address, call: CallInstruction, routine: Routine | undefined): boolean {
    const { code } = this;
    const { arch } = code;
    const end = Math.min(address + STUB_BYTES, routine?.end ?? Infinity);
    const stop = arch.scan(code.range(address, end - address)).find(({ kind }) => !GOES_ON.includes(kind));
    if (stop ? stop.kind !== OpKind.Trap : end !== routine?.end) return false;
    for (let back = 0; back <= Math.min(STUB_BYTES, call.start - (routine?.start ?? 0)); back++) {
      const start = call.start - back;
      if (!arch.clearsFramePointer(code.range(start, STUB_BYTES).bytes)) continue;
      const [, ...ops] = arch.scan(code.range(start, address - start));
      if (ops.at(-1)?.end === address && ops.every(({ kind }) => GOES_ON.includes(kind))) return true;
    }
    return false;
  }

  /** Whether `makecontext` plants this as the return address of a fiber's function. */
  isFiberExit(address: Address): boolean {
    const takesIt = ({ kind, target }: Op): boolean => kind === OpKind.TakeAddress && target === address;
    // On i386 it lies inside that symbol, but past the end of its unwind entry.
    const holdsIt = this.code
      .functionsNamed("makecontext")
      .some((maker) => address > maker.address && address < maker.address + maker.size);
    return holdsIt || this.named("makecontext").some((maker) => maker.ops.some(takesIt));
  }

  /** The entry code passes `main` to the C library. */
  readonly main = lazy((): Routine | undefined => {
    const start = this.isProgram ? this.code.routineAt(this.code.elf.entry) : undefined;
    const address = constantOf(this.code, start?.calls().find((call) => call.args?.[0])?.args?.[0]);
    const routine = address === undefined ? undefined : this.code.routineAt(address);
    return routine && routine.start === address ? routine : undefined;
  });

  isMain(routine: Routine): boolean {
    return routine === this.main() || this.named("main").includes(routine);
  }

  /** Whether the entry code's is the only use of a `main`. Ask only when it matters: the search reads the whole file. */
  isOnlyStarted(main: Routine): boolean {
    return remember(this.mains, main, () => {
      const references = referencesIn(this.code);
      if (!references.isComplete) return this.isProgram && !transfersTo(main, main.start);
      return isOnlyTaken(main) && references.takes.placesOf(main.start).length === 1;
    });
  }

  /** Whether the routine's one call through a pointer is the call to `main`. */
  callsMain(routine: Routine): boolean {
    return this.holdsLibc() && this.startsProcess(routine);
  }

  /** glibc calls `main` from a local function that `__libc_start_main` calls, and that ends by calling `exit`. */
  private startsProcess(routine: Routine): boolean {
    return (
      this.named("__libc_start_main").some((start) => transfersTo(start, routine.start)) &&
      this.named("exit").some((exit) => transfersTo(routine, exit.start))
    );
  }

  private readonly isSharedLibc = lazy((): boolean => isSharedLibc(this.code));

  private readonly holdsLibc = lazy((): boolean => (this.isProgram && isStatic(this.code)) || this.isSharedLibc());

  private named(name: string): Routine[] {
    return remember(this.byName, name, () =>
      this.code.functionsNamed(name).flatMap(({ address }) => this.code.routineAt(address) ?? []),
    );
  }
}

const GOES_ON: OpKind[] = [OpKind.Call, OpKind.SystemCall, OpKind.TakeAddress, OpKind.StoreAddress];

/** libc's thread start calls the thread's function through a pointer, never returns, and repeats the exit system call. */
function startsThread(routine: Routine): boolean {
  const { ops } = routine;
  const loopsOnSystemCall = (call: Op, index: number): boolean =>
    call.kind === OpKind.SystemCall &&
    ops
      .slice(index + 1, index + 3)
      .some(({ kind, target = 0 }) => kind === OpKind.Jump && target <= call.start && call.start - target < 32);
  return (
    !ops.some(({ kind }) => kind === OpKind.Return) &&
    ops.some(loopsOnSystemCall) &&
    routine.calls().some(({ target, certain }) => target === undefined || !certain)
  );
}
