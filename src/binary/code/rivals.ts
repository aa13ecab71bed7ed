/** What could fill a gap in a frame-pointer chain besides the paths of direct calls. */

import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import { OpKind, throughSlot } from "../arch/arch.ts";
import type { Reach } from "./call-graph.ts";
import { FrameState } from "./frame-state.ts";
import type { OutgoingCall, OutgoingCalls } from "./outgoing-calls.ts";
import { referencesIn } from "./references.ts";
import type { Code, Routine } from "./routine.ts";
import { callsToNamed, holdsOrImports, isAddressTaken, isSharedLibc, isStatic, transfersInto } from "./uses.ts";

/** These take a function that will start with the frame pointer of whatever code it interrupts or follows. */
const INSTALLERS = [
  ...["signal", "sigaction", "__sigaction", "sigset", "ssignal", "bsd_signal", "sysv_signal", "__sysv_signal"],
  "makecontext",
];
const RUST_RUNTIME = /^_(ZN|R.*)3std(3sys|2rt)/;
const MOST_ROUTINES = 500;
/** A larger binary takes the addresses of more functions than that, so it is not searched for them. */
const MOST_CODE_WITH_FEW_POINTERS = 1 << 20;

export class Rivals {
  private readonly pointerCallers = new Map<Reach, boolean>();
  private readonly pointerGoals = new Map<Routine, boolean>();

  constructor(private readonly calls: OutgoingCalls) {}

  /** Whether `goal` can be running under the frame of one of `starts` by way of a pointer or a signal. */
  exist(starts: Routine[], goal: Routine): boolean {
    const isForeign = starts.some(({ code, isStub }) => !isStub && code !== goal.code);
    // A library that is not at hand may have put a function of its own in the way.
    if (starts.some(({ code }) => code !== goal.code) && this.calls.graph.lacksCode()) return true;
    const losesTrack = starts.some((start) => this.calls.framed(start).some((call) => this.meetsPointer(call)));
    if (losesTrack && (isForeign || this.pointerLeadsTo(goal))) return true;
    const { routines, open } = this.handlers();
    return open ? isForeign || this.pointerLeadsTo(goal) : routines.has(goal);
  }

  /** Whether a call goes through a pointer, or leads to a frameless function that makes such a call. */
  meetsPointer({ callees }: OutgoingCall): boolean {
    return callees.open || remember(this.pointerCallers, callees, () => this.spread([callees]).open);
  }

  /** All that these can lead to while the frame pointer stays as it is, or as much as shows that there is no telling. */
  private spread(first: Reach[]): Reach {
    const routines = new Set(first.flatMap((reach) => [...reach.routines]));
    let open = first.some((reach) => reach.open);
    for (const routine of routines) {
      if (routines.size > MOST_ROUTINES || open) return { routines, open: true };
      for (const { callees } of this.calls.frameless(routine)) {
        open ||= callees.open;
        for (const callee of callees.routines) routines.add(callee);
      }
    }
    return { routines, open };
  }

  /** Whether a pointer can hold the goal, or a function that gets there without touching the frame pointer. */
  private pointerLeadsTo(goal: Routine): boolean {
    return remember(this.pointerGoals, goal, () => {
      const leading = new Set([goal]);
      for (const routine of leading) {
        // A cold part is entered anywhere, so its callers cannot be looked up.
        if (leading.size > MOST_ROUTINES || routine.isColdPart || isAddressTaken(routine)) return true;
        for (const place of transfersInto(routine)) {
          const caller = routine.code.routineAt(place);
          if (!caller) return true;
          const state = caller.stateAt(place);
          if (state !== FrameState.Framed && state !== FrameState.Reused) leading.add(caller);
        }
        // Assembly can run off its end into the next function.
        const before = routine.code.routineAt(routine.start - 1);
        if (before && this.calls.graph.reach(before).routines.has(routine)) leading.add(before);
      }
      return false;
    });
  }

  /** What can be running in a signal handler or a new fiber before any frame is made there. */
  private readonly handlers = lazy((): Reach => {
    const entered = this.calls.graph.codes().flatMap((code) => this.handlersIn(code));
    return this.spread(entered);
  });

  /** A handler can reach its installer by any route, so every function whose address the binary takes may be one. */
  private handlersIn(code: Code): Reach[] {
    // The C library's own handlers serve only cancellation and changes of user id.
    const installers = isSharedLibc(code) ? [] : INSTALLERS.filter((name) => holdsOrImports(code, name));
    const { graph } = this.calls;
    const hidesThem = code === graph.codes()[0] && isStatic(code) && !code.symbols.own();
    if (installers.length === 0 && !hidesThem) return [];
    if (onlyRustInstalls(code, installers)) return [];
    const references = referencesIn(code);
    const isSmall = references.isComplete && (code.elf.section(".text")?.size ?? 0) < MOST_CODE_WITH_FEW_POINTERS;
    const taken = isSmall ? new Set([...references.takes.targets, ...references.stored().targets]) : [];
    const own = [...taken].flatMap((address) => {
      const routine = code.isCode(address) ? code.routineAt(address) : undefined;
      return routine?.start === address ? [routine] : [];
    });
    if (!isSmall || own.length > MOST_ROUTINES) return [{ routines: new Set(), open: true }];
    const imported = installers
      .flatMap((name) => callsToNamed(code, name))
      .flatMap(({ caller }) => caller.ops.filter(({ kind, slot }) => kind === OpKind.TakeAddress && slot !== undefined))
      .map(({ slot }) => graph.callees(code, throughSlot(slot as Address)));
    // A slot that leads to no function holds a variable.
    return [...own.map((routine) => graph.reach(routine)), ...imported.filter(({ routines }) => routines.size > 0)];
  }
}

/** Every Rust program has these calls, for a handler that only reports a stack overflow. */
function onlyRustInstalls(code: Code, installers: string[]): boolean {
  if (code.functionsNamed("rust_eh_personality").length === 0 || !referencesIn(code).isComplete) return false;
  const isRuntime = ({ start }: Routine): boolean => code.namesAt(start).some((name) => RUST_RUNTIME.test(name));
  return installers.flatMap((name) => callsToNamed(code, name)).every(({ caller }) => isRuntime(caller));
}
