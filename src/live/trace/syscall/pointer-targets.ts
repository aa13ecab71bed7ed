/** Where a call through a pointer may go: to the functions of that pointer's type. */
import { ARGUMENT_REGISTERS, AX, type Effect, MEMORY, SCRATCH_REGISTERS } from "../../../binary/arch/effect.ts";
import { type Btf, BtfKind } from "../../../binary/formats/btf.ts";
import { lazy, remember } from "../../../util/memo.ts";
import type { KernelFunction, Routines } from "./kernel-function.ts";

/** What a register or a slot points to. */
interface Pointer {
  /** 0 where it is not known. */
  type: number;
  offset: number;
  /** The offset, in a structure of unknown type, from which it was loaded. */
  loadedFrom?: number;
}

type Pointers = (Pointer | undefined)[];

interface Prototype {
  btf: Btf;
  id: number;
}

const MAX_NESTING = 2;

export class PointerTargets {
  private readonly atCalls = new Map<KernelFunction, Map<Effect, Pointers>>();

  constructor(private readonly routines: Routines) {}

  /** The shapes of the prototypes that the pointer may have. */
  shapesAt(routine: KernelFunction, step: Effect): number[] {
    const { btf } = routine;
    const pointers = btf && remember(this.atCalls, routine, () => this.followTypes(routine, btf)).get(step);
    if (!pointers) return [];
    const callee = read(btf, pointers, step);
    const args = ARGUMENT_REGISTERS.map((register) => {
      const { type = 0, offset = 0 } = pointers[register] ?? {};
      return offset === 0 && btf.kind(type) === BtfKind.Struct ? btf.shape(type) : undefined;
    });
    if (callee && btf.kind(callee.type) === BtfKind.Prototype && agreement({ btf, id: callee.type }, args) >= 0)
      return [btf.shape(callee.type)];
    // The type was lost in a global, a `void *` or a list. Members at that offset which take these arguments remain.
    const members = [...(this.members().get(callee?.loadedFrom) ?? [])];
    const scores = members.map(([, prototype]) => agreement(prototype, args));
    const best = Math.max(1, ...scores);
    return members.filter((_, at) => scores[at] === best).map(([shape]) => shape);
  }

  namesOf(shape: number): string[] {
    return this.namesByShape().get(shape) ?? [];
  }

  private readonly namesByShape = lazy(() => {
    const names = new Map<number, string[]>();
    for (const btf of this.routines.kernel.types.values()) {
      for (const [name, prototype] of btf.functions()) remember(names, btf.shape(prototype), () => []).push(name);
    }
    return names;
  });

  /** The prototypes of structures' function pointers, by offset and shape. Undefined stands for any offset. */
  private readonly members = lazy(() => {
    const members = new Map<number | undefined, Map<number, Prototype>>();
    const visit = (btf: Btf, structure: number, base: number, depth: number): void => {
      for (const { type, offset } of btf.members(structure)) {
        const kind = btf.kind(type);
        if (kind === BtfKind.Pointer && btf.kind(btf.target(type)) === BtfKind.Prototype) {
          const id = btf.target(type);
          for (const key of [base + offset, undefined])
            remember(members, key, () => new Map()).set(btf.shape(id), { btf, id });
        } else if (kind === BtfKind.Union && depth < MAX_NESTING) visit(btf, type, base + offset, depth + 1);
      }
    };
    for (const btf of this.routines.kernel.types.values()) {
      for (const structure of btf.idsOf(BtfKind.Struct)) visit(btf, structure, 0, 0);
    }
    return members;
  });

  /** Carries the parameters' types forwards. A place has one type wherever it is used, so one way there is enough. */
  private followTypes(routine: KernelFunction, btf: Btf): Map<Effect, Pointers> {
    const { steps, successors } = routine.body();
    const first: Pointers = [];
    for (const [at, type] of (routine.prototype ? btf.parameters(routine.prototype) : []).entries()) {
      if (at < ARGUMENT_REGISTERS.length) first[ARGUMENT_REGISTERS[at]] = pointerOf(btf, type);
    }
    const atCalls = new Map<Effect, Pointers>();
    const visited = new Uint8Array(steps.length);
    const waiting: [number, Pointers][] = [[0, first]];
    for (const [start, pointers] of waiting) {
      for (let index: number | undefined = start; index !== undefined && !visited[index]; ) {
        const [step, next]: [Effect, number[]] = [steps[index], successors[index]];
        visited[index] = 1;
        if ((step.action === "call" || step.action === "jump") && step.target === undefined)
          atCalls.set(step, pointers.slice());
        this.apply(btf, pointers, step);
        for (let at = 0; at < next.length - 1; at++) waiting.push([next[at], pointers.slice()]);
        index = next.at(-1);
      }
    }
    return atCalls;
  }

  private apply(btf: Btf, pointers: Pointers, step: Effect): void {
    const { action, to } = step;
    if (action === "call") {
      const prototype = this.prototypeOf(btf, pointers, step);
      if (prototype) learnTypes(btf, pointers, prototype);
      for (const register of SCRATCH_REGISTERS) pointers[register] = undefined;
      pointers[AX] = (prototype && pointerOf(btf, btf.target(prototype))) || { type: 0, offset: 0 };
    } else if (to < 0 || to === MEMORY || action === "cmp" || action === "test" || action === "moveIf") return;
    else if (action === "move") pointers[to] = step.width === 8 ? read(btf, pointers, step) : undefined;
    else if (action === "address") pointers[to] = moved(pointers[step.base], step.offset);
    else if (action === "add") pointers[to] = moved(pointers[to], step.immediate);
    // A mask takes flags out of a pointer's low bits.
    else if (action !== "and") pointers[to] = undefined;
  }

  private prototypeOf(btf: Btf, pointers: Pointers, step: Effect): number | undefined {
    const callee = this.routines.startingAt(step.target);
    const isInView = callee?.btf === btf || callee?.btf === btf.base;
    const prototype = callee ? isInView && callee.prototype : read(btf, pointers, step)?.type;
    return prototype && btf.kind(prototype) === BtfKind.Prototype ? prototype : undefined;
  }
}

function pointerOf(btf: Btf, type: number): Pointer | undefined {
  return btf.kind(type) === BtfKind.Pointer ? { type: btf.target(type), offset: 0 } : undefined;
}

/** A pointer of unknown type has that of the parameter which it is passed as. Its copies share the object. */
function learnTypes(btf: Btf, pointers: Pointers, prototype: number): void {
  for (const [at, type] of btf.parameters(prototype).entries()) {
    const argument = pointers[ARGUMENT_REGISTERS[at]];
    if (argument?.type === 0) Object.assign(argument, pointerOf(btf, type));
  }
}

function moved(pointer: Pointer | undefined, distance: number): Pointer | undefined {
  return pointer && { type: pointer.type, offset: pointer.offset + distance };
}

/** The value of a step's source. */
function read(btf: Btf, pointers: Pointers, { from, base, offset }: Effect): Pointer | undefined {
  if (from !== MEMORY) return pointers[from];
  const holder = pointers[base];
  const member = holder ? btf.pointerAt(holder.type, holder.offset + offset) : 0;
  return pointerOf(btf, member) ?? { type: 0, offset: 0, loadedFrom: base < 0 ? undefined : offset };
}

/** How many arguments point to the structures that a prototype asks for; -1 if one points to another. */
function agreement({ btf, id }: Prototype, args: (number | undefined)[]): number {
  let agreeing = 0;
  for (const [at, type] of btf.parameters(id).entries()) {
    const wanted = pointerOf(btf, type)?.type ?? 0;
    if (args[at] === undefined || btf.kind(wanted) !== BtfKind.Struct) continue;
    if (btf.shape(wanted) === args[at]) agreeing++;
    else return -1;
  }
  return agreeing;
}
