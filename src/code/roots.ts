/** The functions where stacks begin. Each rule works on stripped files too, from exported names and the code. */
import { type Destination, type Op, OpKind } from "../arch/arch.ts";
import { SegmentType } from "../binary/elf.ts";
import type { Address } from "../util/address.ts";
import { lazy, remember } from "../util/memo.ts";
import type { ModuleCode } from "./module-code.ts";
import type { Routine } from "./routine.ts";

const ROOT_NAMES = new RegExp(
  [
    "^(main|_start|_dl_start_user|__libc_start_main(_impl)?|__libc_start_call_main|libc_start_main_stage2)$",
    "^(execute_native_thread_routine(_compat)?|__start_?context|make_fcontext)$",
    // Go clears the frame pointer when it moves to a thread's own stack.
    "^runtime\\.(goexit|mstart|rt0_go|mcall|morestack|clone)(\\.abi0)?$",
    "^_(ZN|R.*)3std3sys.*6Thread3new12thread_start",
    "^<?std::sys::.*Thread>?::new::thread_start",
  ].join("|"),
);
/** Programs have functions of their own under these names, so they are roots only in the C library. */
const LIBC_ROOT_NAMES = /^(start_thread|thread_start|(__GI_)?_*clone3?)$/;

/** Whether a name from a symbol table, or as perf prints it, is that of a root. */
export function isRootName(name: string, inLibc: boolean): boolean {
  return ROOT_NAMES.test(name) || (inLibc && LIBC_ROOT_NAMES.test(name));
}

/** ld.so's entry code may have neither a symbol nor unwind rows, and is about this long. */
const ENTRY_BYTES = 96;
const THREAD_FUNCTION_ARGUMENT = 2;
/** Searching a larger binary would double the time of a short check, to clear a frameless thread function at most. */
const MOST_CODE_TO_SEARCH = 16 << 20;

export class Roots {
  private readonly known = new Map<Routine, boolean>();
  private readonly threadRoots = new Map<Routine, boolean>();
  private readonly byName = new Map<string, Routine[]>();

  /** `isProgram`: the kernel starts this file at its entry point. A library's entry point means nothing. */
  constructor(
    private readonly code: ModuleCode,
    private readonly isProgram: boolean,
  ) {}

  isRoot(address: Address, routine: Routine | undefined): boolean {
    const { entry } = this.code.elf;
    if (!routine) return this.isProgram && address >= entry && address < entry + ENTRY_BYTES;
    return this.known.get(routine) ?? remember(this.known, routine, (routine) => this.decide(routine));
  }

  private decide(routine: Routine): boolean {
    if (this.isProgram && (routine.contains(this.code.elf.entry) || routine === this.main())) return true;
    const names = this.code.namesAt(routine.start);
    // Most of clone runs in the parent; its unwind rows mark the child's part as outermost.
    if (names.length > 0)
      return names.some((name) => !/^_*(GI_+)?clone/.test(name) && isRootName(name, this.holdsLibc()));
    return !routine.isStub && this.holdsLibc() && (this.startsProcess(routine) || startsThread(routine));
  }

  /** A function that is only ever started as a thread. Ask only when it matters: the search reads all the code. */
  isThreadFunction(routine: Routine): boolean {
    return remember(this.threadRoots, routine, () => {
      if (!this.threadFunctions().has(routine.start)) return false;
      return this.code.referrers(new Set([routine.start])).every((caller) => !callsOrJumpsTo(caller, routine.start));
    });
  }

  /** Whether `makecontext` plants this as the return address of a fiber's function. */
  isFiberExit(address: Address): boolean {
    const takesIt = ({ kind, target }: Op): boolean => kind === OpKind.TakeAddress && target === address;
    return this.named("makecontext").some((maker) => maker.contains(address) || maker.ops.some(takesIt));
  }

  /** The entry code passes `main` to the C library. */
  readonly main = lazy((): Routine | undefined => {
    const start = this.isProgram ? this.code.routineAt(this.code.elf.entry) : undefined;
    const address = this.constant(start?.calls().find((call) => call.args?.[0])?.args?.[0]);
    const routine = address === undefined ? undefined : this.code.routineAt(address);
    return routine && routine.start === address ? routine : undefined;
  });

  /** Whether the routine's one call through a pointer is the call to `main`. */
  callsMain(routine: Routine): boolean {
    return this.holdsLibc() && this.startsProcess(routine);
  }

  /** glibc calls `main` from a local function that `__libc_start_main` calls, and that ends by calling `exit`. */
  private startsProcess(routine: Routine): boolean {
    return (
      this.named("__libc_start_main").some((start) => callsOrJumpsTo(start, routine.start)) &&
      this.named("exit").some((exit) => callsOrJumpsTo(routine, exit.start))
    );
  }

  private readonly holdsLibc = lazy((): boolean => {
    const isStatic = this.isProgram && !this.code.elf.segments.some(({ type }) => type === SegmentType.Interpreter);
    return isStatic || this.code.exported("pthread_create").length > 0;
  });

  private readonly threadFunctions = lazy((): Set<Address | undefined> => {
    const { code } = this;
    const isSharedLibc = code.exported("pthread_create").length > 0;
    if (isSharedLibc || (code.elf.section(".text")?.size ?? 0) > MOST_CODE_TO_SEARCH) return new Set();
    const creators = new Set([
      ...code.got.slotsOf("pthread_create"),
      ...this.named("pthread_create").map((r) => r.start),
    ]);
    for (const stub of creators.size ? code.stubs.all() : []) {
      if (creators.has(stub.slot ?? Number.NaN)) creators.add(stub.start);
    }
    const calls = code.referrers(creators).flatMap((routine) => routine.calls());
    const creations = calls.filter(({ target, slot }) => creators.has(target ?? slot ?? Number.NaN));
    return new Set(creations.map(({ args }) => this.constant(args?.[THREAD_FUNCTION_ARGUMENT])));
  });

  private constant(value: Destination | undefined): Address | undefined {
    if (value?.slot === undefined) return value?.target;
    const content = this.code.got.slot(value.slot);
    return content?.kind === "symbol" ? this.code.exported(content.name)[0]?.address : content?.address;
  }

  private named(name: string): Routine[] {
    return remember(this.byName, name, () =>
      this.code.functionsNamed(name).flatMap(({ address }) => this.code.routineAt(address) ?? []),
    );
  }
}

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

function callsOrJumpsTo(routine: Routine, address: Address): boolean {
  return routine.ops.some(({ kind, target }) => target === address && kind !== OpKind.TakeAddress);
}
