/** Where Go's runtime departs from the usual rules of calls and frames. */
import type { Code, Routine } from "./routine.ts";
import { takenFunctions } from "./uses.ts";

function isGoFunction(routine: Routine | undefined, pattern: RegExp): boolean {
  return routine?.code.isGo === true && routine.code.namesAt(routine.start).some((name) => pattern.test(name));
}

/** It runs its callee on the thread's own stack, while its caller's frames stay on the goroutine's. */
export function switchesStacks(routine: Routine | undefined): boolean {
  return isGoFunction(routine, /^runtime\.(systemstack|asmcgocall)(\.abi0)?$/);
}

export function callsC(routine: Routine | undefined): boolean {
  return isGoFunction(routine, /^runtime\.asmcgocall(\.abi0)?$/);
}

const wrappers = new WeakMap<Code, Routine[]>();

/** What `asmcgocall` can call: cgo writes a wrapper in C for each function that Go uses, and stores its address. */
export function cgoWrappersIn(code: Code): Routine[] {
  if (!wrappers.has(code))
    wrappers.set(
      code,
      takenFunctions(code).filter(({ isGo }) => !isGo),
    );
  return wrappers.get(code) as Routine[];
}

/** It has no frame of its own, but its caller builds a frame record for it. */
export function isLentFrame(routine: Routine | undefined): boolean {
  return isGoFunction(routine, /^runtime\.duff(zero|copy)/);
}

/** A signal handler makes it look called from whichever instruction was interrupted. */
export function isInjectedCall(routine: Routine | undefined): boolean {
  return isGoFunction(routine, /^runtime\.(asyncPreempt|sigpanic0?|debugCallV2)(\.abi0)?$/);
}

/** An injected call calls it, so a walk from its prologue goes straight to the interrupted instruction. */
export function servesInjectedCall(routine: Routine | undefined): boolean {
  return isGoFunction(routine, /^runtime\.(asyncPreempt2|sigpanic)$/);
}

/** Whether the next frame out can be an interrupted instruction, which follows no call. */
export function mayBeInjected(routine: Routine | undefined): boolean {
  return isInjectedCall(routine) || servesInjectedCall(routine);
}
