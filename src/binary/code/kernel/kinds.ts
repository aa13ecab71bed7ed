/** Kernel code that is no ordinary function. Only its name tells. */

interface Named {
  readonly names: readonly string[];
}

/** Stands for the jumps that aarch64's loader writes after a module's code, to reach distant functions. */
export const VENEERS = "[veneers]";

const named =
  (...patterns: RegExp[]) =>
  (routine: Named | undefined): boolean =>
    routine?.names.some((name) => patterns.some((pattern) => pattern.test(name))) ?? false;

/** Where a program enters the kernel, or a kernel thread or a processor starts. */
export const isRoot = named(
  /^entry_(SYSCALL|SYSENTER|INT80)/,
  /^el0t?_(32|64)_(sync|irq|fiq|error)$/,
  /^ret_from_fork_asm$/,
  /^__(primary|secondary)_switched$/,
  /^(secondary|common)_startup_64/,
);

/** Before Linux 6.2 it jumped to C code with a return address that it had pushed. */
export const isProcessorStart = named(/^secondary_startup_64/);

/** Control passes through these between any caller and any callee, by jumps that boot writes. */
export const isThunk = named(
  /^__x86_\w*thunk/,
  /_(return_thunk|safe_ret|untrain_ret)$/,
  /^__SCT__/,
  /^__(pfx|cfi)_/,
  /^\[veneers\]$/,
);

/** Tracers put these in place of a return address, to see the function return. */
export const isReturnHook = named(/^(return_to_handler|arch_rethook_trampoline|_*kretprobe_trampoline)$/);

/** What ftrace calls at a function's entry, unless it has made a trampoline. */
export const isTracer = named(
  /^ftrace_(regs_|graph_)?call(er)?(_|$)/,
  /^ftrace_(common|epilogue|stub)/,
  /^__fentry__$/,
);

/** The name of the function that a cold part was moved out of. */
export function ownerOfColdPart({ names }: Named): string | undefined {
  return names.map((name) => /^(.*)\.cold(\.\d+)?$/.exec(name)?.[1]).find(Boolean);
}
