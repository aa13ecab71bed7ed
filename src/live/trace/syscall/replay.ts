/** Runs a function on from one of its calls, with the result that the call gave, to see what it can then return. */
import { ARGUMENT_REGISTERS, AX, type Effect, MEMORY, SCRATCH_REGISTERS } from "../../../binary/arch/effect.ts";
import { FIRST_SLOT } from "./body.ts";
import { Chance, type Failures } from "./failures.ts";
import type { KernelFunction } from "./kernel-function.ts";
import { Registers, type Value } from "./registers.ts";

/** What the probes saw of the rest of the function's run. */
export interface Sightings {
  /** The calls that are known to have followed, in order. */
  later: { index: number; result: Value }[];
  /** Had this call failed, it would be among those. */
  isWatched(step: Effect, callee: KernelFunction | undefined): boolean;
}

/** A stretch of steps that is run in one state, up to where the flow may part. */
export interface Stretch {
  /** The stretches that can follow, each with the step that leads there. */
  next: { from: number; stretch: Stretch }[];
  /** `fits`: the way here passed all the calls that were seen. */
  results: { value: Value; fits: boolean }[];
}

export interface Replay {
  /** One for each way that the function can go. Undefined also stands for the ways that were not followed. */
  results: Value[];
  /** The calls that get the traced value as an argument. */
  handedTo: Set<number>;
  /** The first is the start. None if some ways were not followed. */
  stretches: Stretch[];
}

interface State {
  index: number;
  registers: Registers;
  /** How many of the later calls have been passed. */
  passed: number;
  stretch: Stretch;
}

const MAX_STRETCHES = 20_000;
const NO_SIGHTINGS: Sightings = { later: [], isWatched: () => false };

/** With no call, from the function's start. */
export function replay(
  failures: Failures,
  routine: KernelFunction,
  call: { index: number; result: Value } | undefined,
  sightings = NO_SIGHTINGS,
): Replay {
  return new Replayer(failures, routine, sightings).run(call);
}

class Replayer {
  private readonly results: Value[] = [];
  private readonly handedTo = new Set<number>();
  private readonly waiting: State[] = [];
  private readonly stretches = new Map<string, Stretch>();

  constructor(
    private readonly failures: Failures,
    private readonly routine: KernelFunction,
    private readonly sightings: Sightings,
  ) {}

  run(call: { index: number; result: Value } | undefined): Replay {
    const values = new Array<Value>(FIRST_SLOT + this.routine.body().slotCount).fill("earlier");
    const registers = new Registers(values.fill(undefined, MEMORY, FIRST_SLOT));
    const start: State = { index: call?.index ?? 0, registers, passed: 0, stretch: { next: [], results: [] } };
    if (call) this.returnFromCall(start, call.result);
    else this.goTo(0, start);
    while (this.waiting.length && this.stretches.size < MAX_STRETCHES) this.runStraight(this.waiting.pop() as State);
    const { results, handedTo } = this;
    if (this.waiting.length) return { results: [...results, undefined], handedTo, stretches: [] };
    return { results, handedTo, stretches: [start.stretch, ...this.stretches.values()] };
  }

  private goTo(index: number | undefined, { index: from, registers: all, passed, stretch: before }: State): void {
    if (index === undefined) return;
    // Values that nothing will read would only make equal states look different.
    const { isLive } = this.failures.flowOf(this.routine);
    const registers = all.copy((operand) => isLive(index, operand));
    const key = `${index} ${passed} ${registers.key()}`;
    const stretch = this.stretches.get(key) ?? { next: [], results: [] };
    before.next.push({ from, stretch });
    if (!this.stretches.has(key)) this.waiting.push({ index, registers, passed, stretch });
    this.stretches.set(key, stretch);
  }

  private runStraight(state: State): void {
    const { steps, successors } = this.routine.body();
    for (; state.index !== undefined; state.index = successors[state.index][0]) {
      if (!this.goesOn(state, steps[state.index], successors[state.index])) return;
    }
  }

  /** Runs one step. False if that ends the stretch. */
  private goesOn(state: State, step: Effect, next: number[]): boolean {
    const { action } = step;
    const holds = action === "branch" || action === "moveIf" ? state.registers.holds(step.condition) : true;
    if (action === "return") this.finish(state);
    else if (action === "call" || (action === "jump" && next.length === 0)) this.call(state, step);
    else if (action === "jump") for (const index of next) this.goTo(index, state);
    else if (action === "branch") {
      if (holds !== true) this.goTo(next[1], state);
      if (holds !== false) this.goTo(next[0], state);
    } else if (holds === undefined) {
      this.goTo(next[0], state);
      state.registers.run(step);
      this.goTo(next[0], state);
    } else {
      if (holds) state.registers.run(step);
      return true;
    }
    return false;
  }

  private call(state: State, step: Effect): void {
    const { later, isWatched } = this.sightings;
    const callee = this.failures.routines.startingAt(step.target);
    const count = callee?.prototype ? callee.btf?.parameters(callee.prototype).length : 0;
    const args = ARGUMENT_REGISTERS.slice(0, count).map((register) => state.registers.values[register]);
    const handed = args.find((value) => typeof value === "object" && value.traced);
    if (handed) this.handedTo.add(state.index);
    const next = later[state.passed];
    if (next?.index === state.index) this.returnFromCall({ ...state, passed: state.passed + 1 }, next.result);
    const holdsErrors = callee?.result !== "none" && callee?.result !== "boolean";
    const succeeds =
      isWatched(step, callee) || (callee && holdsErrors && this.failures.chanceOf(callee) === Chance.None);
    this.returnFromCall(state, succeeds ? "success" : undefined);
    // A function with no error of its own, and so no probe, can still give back the one that it got.
    if (handed && holdsErrors && !isWatched(step, callee)) this.returnFromCall(state, handed);
  }

  private returnFromCall(before: State, result: Value): void {
    const { steps, successors, sharedSlots } = this.routine.body();
    const state = { ...before, registers: before.registers.copy() };
    for (const operand of [...SCRATCH_REGISTERS, ...sharedSlots]) state.registers.values[operand] = undefined;
    state.registers.values[AX] = result;
    state.registers.forgetFlags();
    if (steps[state.index].action === "jump") this.finish(state);
    else this.goTo(successors[state.index][0], state);
  }

  private finish({ registers, passed, stretch }: State): void {
    const [value, fits] = [registers.values[AX], passed === this.sightings.later.length];
    stretch.results.push({ value, fits });
    if (fits) this.results.push(value);
  }
}

/** The steps after which the function can only return a value that `isFailure` takes, and before which it need not. */
export function pointsOfNoReturn({ stretches }: Replay, isFailure: (value: Value) => boolean): number[] {
  const leadingTo = (isWanted: (result: Stretch["results"][number]) => boolean): Set<Stretch> => {
    const found = new Set(stretches.filter(({ results }) => results.some(isWanted)));
    for (let size = 0; size < found.size; ) {
      size = found.size;
      for (const one of stretches.toReversed()) if (one.next.some(({ stretch }) => found.has(stretch))) found.add(one);
    }
    return found;
  };
  const maySucceed = leadingTo(({ value }) => !isFailure(value));
  const mayFail = leadingTo(({ value, fits }) => fits && isFailure(value));
  const turns = [...maySucceed].flatMap(({ next }) =>
    next.filter(({ stretch }) => mayFail.has(stretch) && !maySucceed.has(stretch)),
  );
  return [...new Set(turns.map(({ from }) => from))];
}
