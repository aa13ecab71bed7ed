/** What could fill a gap in a frame-pointer chain besides the paths of direct calls. */
import { OpKind } from "../arch/arch.ts";
import { lazy, remember } from "../util/memo.ts";
import type { Reach } from "./call-graph.ts";
import type { OutgoingCall, OutgoingCalls } from "./outgoing-calls.ts";
import { referencesIn } from "./references.ts";
import type { Code, Routine } from "./routine.ts";
import { callersOf, callsToNamed, holdsOrImports, isAddressTaken, isSharedLibc } from "./uses.ts";

/** These take a function that will start with the frame pointer of whatever code it interrupts or follows. */
const INSTALLERS = [
  ...["signal", "sigaction", "__sigaction", "sigset", "ssignal", "bsd_signal", "sysv_signal", "__sysv_signal"],
  "makecontext",
];
/** A handler may be passed down through this many wrappers, or lie this far into a table. */
const WRAPPERS = 2;
const TABLE_BYTES = 512;
const MOST_ROUTINES = 500;

export class Rivals {
  private readonly pointerCallers = new Map<Reach, boolean>();
  private readonly pointerGoals = new Map<Routine, boolean>();

  constructor(private readonly calls: OutgoingCalls) {}

  /** Whether `goal` can be running under the frame of one of `starts` by way of a pointer or a signal. */
  exist(starts: Routine[], goal: Routine): boolean {
    const isForeign = starts.some(({ code }) => code !== goal.code);
    // A library that is not at hand may have put a function of its own in the way.
    if (isForeign && this.calls.graph.lacksCode()) return true;
    const losesTrack = starts.some((start) => this.calls.framed(start).some((call) => this.meetsPointer(call)));
    if (losesTrack && (isForeign || this.pointerLeadsTo(goal))) return true;
    const { routines, open } = this.handlers();
    return routines.has(goal) || (open && this.pointerLeadsTo(goal));
  }

  /** Whether a call goes through a pointer, or leads to a frameless function that makes such a call. */
  meetsPointer({ callees }: OutgoingCall): boolean {
    return callees.open || remember(this.pointerCallers, callees, () => this.spread([callees], true).open);
  }

  /** All that these can lead to while the frame pointer stays as it is. */
  private spread(first: Reach[], stopsIfOpen: boolean): Reach {
    const routines = new Set(first.flatMap((reach) => [...reach.routines]));
    let open = first.some((reach) => reach.open);
    for (const routine of routines) {
      if (routines.size > MOST_ROUTINES || (open && stopsIfOpen)) return { routines, open: true };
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
        for (const caller of callersOf(routine)) {
          if (!caller) return true;
          if (this.leadsFrameless(caller, routine)) leading.add(caller);
        }
      }
      return false;
    });
  }

  private leadsFrameless(caller: Routine, callee: Routine): boolean {
    const reaches = [...this.calls.frameless(caller).map(({ callees }) => callees), this.calls.graph.reach(caller)];
    return reaches.some(({ routines }) => routines.has(callee));
  }

  /** What can be running in a signal handler or a new fiber before any frame is made there. */
  private readonly handlers = lazy((): Reach => {
    const entered = this.calls.graph.codes().flatMap((code) => this.handlersIn(code));
    return this.spread(entered, false);
  });

  private handlersIn(code: Code): Reach[] {
    // The C library's own handlers serve only cancellation and changes of user id.
    const installers = isSharedLibc(code) ? [] : INSTALLERS.filter((name) => holdsOrImports(code, name));
    if (installers.length === 0) return [];
    const references = referencesIn(code);
    if (!references.isComplete) return [{ routines: new Set(), open: true }];
    const near = new Set(installers.flatMap((name) => callsToNamed(code, name)).map(({ caller }) => caller));
    for (let level = 0; level < WRAPPERS && near.size < MOST_ROUTINES; level++) {
      for (const caller of [...near].flatMap(callersOf)) if (caller) near.add(caller);
    }
    const addresses = [...near].flatMap(({ start, end, ops }) => {
      const tables = ops.filter(({ kind, target }) => kind === OpKind.TakeAddress && target && !code.isCode(target));
      const stored = tables.flatMap(({ target = 0 }) => references.stored().targetsIn(target, target + TABLE_BYTES));
      return [...references.takes.targetsIn(start, end), ...stored];
    });
    return [...new Set(addresses)].flatMap((address) => {
      const isImported = code.got.contains(address);
      if (!isImported && code.routineAt(address)?.start !== address) return [];
      const [target, slot] = isImported ? [undefined, address] : [address, undefined];
      const { routines, open } = this.calls.graph.callees(code, { target, slot, certain: true });
      // An import that leads to no function is a variable.
      return routines.size > 0 ? [{ routines, open }] : [];
    });
  }
}
