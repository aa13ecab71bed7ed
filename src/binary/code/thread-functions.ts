/** The functions that a program passes to `pthread_create`, and whether it has any other way into them. */

import { lazy, remember } from "../../util/memo.ts";
import type { Op } from "../arch/arch.ts";
import type { CallGraph } from "./call-graph.ts";
import type { Code, Routine } from "./routine.ts";
import {
  callsToNamed,
  constantOf,
  holdsOrImports,
  isExported,
  isOnlyPassedIn,
  isOnlyTaken,
  isSharedLibc,
} from "./uses.ts";

const FUNCTION_ARGUMENT = 2;
/** These start threads too, in a function that they are given some other way. */
const OTHER_STARTERS = ["thrd_create", "clone", "timer_create", "mq_notify", "aio_read", "aio_write", "getaddrinfo_a"];
const MOST_ROUTINES = 100;

interface Creation {
  call: Op;
  /** Undefined if it is not a constant. */
  started: Routine | undefined;
}

export class ThreadFunctions {
  private readonly creations = new Map<Code, Creation[]>();
  private readonly known = new Map<Routine, boolean>();

  constructor(private readonly graph: CallGraph) {}

  /** Whether the routine is passed to `pthread_create`, and has no other use. */
  isOnlyStarted(routine: Routine): boolean {
    return remember(this.known, routine, () => {
      const calls = this.creationsIn(routine.code).flatMap(({ call, started }) => (started === routine ? [call] : []));
      return calls.length > 0 && isOnlyTaken(routine) && !isExported(routine) && isOnlyPassedIn(routine, calls);
    });
  }

  /** Whether it is passed to `pthread_create`, and any other use is on the main thread. */
  isCalledByNoThread(routine: Routine): boolean {
    const isStarted = this.creationsIn(routine.code).some(({ started }) => started === routine);
    return isStarted && this.calledOnThreads()?.has(routine) === false;
  }

  /** All that spawned threads can call, if the code says. */
  private readonly calledOnThreads = lazy((): Set<Routine> | undefined => {
    const codes = this.graph.codes().filter((code) => !isSharedLibc(code));
    const startsOthers = (code: Code): boolean => OTHER_STARTERS.some((name) => code.got.slotsOf(name).length > 0);
    const creators = codes.filter((code) => holdsOrImports(code, "pthread_create"));
    if (this.graph.lacksCode() || creators.length > 1 || codes.some(startsOthers)) return undefined;
    const running = new Set<Routine>();
    for (const { started } of this.creationsIn(creators[0])) {
      const reach = started && this.graph.reach(started);
      if (!reach || reach.open) return undefined;
      for (const routine of reach.routines) running.add(routine);
    }
    const called = new Set<Routine>();
    for (const routine of running) {
      for (const call of routine.calls()) {
        const { routines, open } = this.graph.callees(routine.code, call);
        if (open || running.size > MOST_ROUTINES) return undefined;
        for (const callee of routines) {
          called.add(callee);
          running.add(callee);
        }
      }
    }
    return called;
  });

  private creationsIn(code: Code): Creation[] {
    return remember(this.creations, code, () =>
      (isSharedLibc(code) ? [] : callsToNamed(code, "pthread_create")).map(({ op }) => {
        const address = constantOf(code, op.args?.[FUNCTION_ARGUMENT]);
        const routine = address === undefined ? undefined : code.routineAt(address);
        return { call: op, started: routine?.start === address ? routine : undefined };
      }),
    );
  }
}
