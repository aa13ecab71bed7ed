/** The ways into a function, within its own binary. */

import type { Address } from "../../util/address.ts";
import { type Destination, type Op, OpKind } from "../arch/arch.ts";
import { SegmentType } from "../formats/elf.ts";
import { referencesIn } from "./references.ts";
import type { Code, Routine } from "./routine.ts";

/** How far a short jump goes. */
const NEARBY = 130;

/** Where calls and jumps to a routine seem to be. */
export function transfersInto({ code, start }: Routine): Address[] {
  const first = Math.max(start - NEARBY, code.elf.segmentAt(start)?.address ?? start);
  const near = code.arch.shortJumpsTo(code.range(first, start + NEARBY - first), start);
  return [...referencesIn(code).transfers.placesOf(start), ...near];
}

/** The routines that hold those. Undefined stands for code that is in no routine. */
export function callersOf(routine: Routine): (Routine | undefined)[] {
  return [...new Set(transfersInto(routine).map((place) => routine.code.routineAt(place)))];
}

export function transfersTo({ ops }: Routine, address: Address): boolean {
  return ops.some((op) => op.target === address && isTransfer(op));
}

function isTransfer({ kind }: Op): boolean {
  return kind === OpKind.Call || kind === OpKind.Jump || kind === OpKind.Branch;
}

/** Whether another binary can ask for it by name. */
export function isExported({ code, start }: Routine): boolean {
  return (code.symbols.dynamic()?.covering(start).length ?? 0) > 0;
}

/** Whether a pointer may hold it. In a binary that is too large to search, any function may be in one. */
export function isAddressTaken(routine: Routine): boolean {
  const references = referencesIn(routine.code);
  if (!references.isComplete || isExported(routine)) return true;
  return references.stored().placesOf(routine.start).length + references.takes.placesOf(routine.start).length > 0;
}

/** The functions whose addresses the binary's own code or data holds. */
export function takenFunctions(code: Code): Routine[] {
  const references = referencesIn(code);
  return [...new Set([...references.takes.targets, ...references.stored().targets])].flatMap((address) => {
    const routine = code.isCode(address) ? code.routineAt(address) : undefined;
    return routine?.start === address ? [routine] : [];
  });
}

export function holdsOrImports(code: Code, name: string): boolean {
  return code.got.slotsOf(name).length > 0 || code.functionsNamed(name).length > 0;
}

/** The calls and jumps to a function of this name, whether the binary holds it or imports it. */
export function callsToNamed(code: Code, name: string): { caller: Routine; op: Op }[] {
  const slots = code.got.slotsOf(name);
  const entries = new Set([...slots, ...code.functionsNamed(name).map(({ address }) => address)]);
  for (const stub of slots.length > 0 ? code.stubs.all() : []) {
    if (slots.includes(stub.slot ?? Number.NaN)) entries.add(stub.start);
  }
  const places = [...entries].flatMap((entry) => referencesIn(code).transfers.placesOf(entry));
  const callers = new Set(places.flatMap((place) => code.routineAt(place) ?? []));
  return [...callers].flatMap((caller) => {
    const ops = caller.isStub ? [] : caller.ops.filter(isTransfer);
    return ops.filter(({ target, slot }) => entries.has(target ?? slot ?? Number.NaN)).map((op) => ({ caller, op }));
  });
}

/** The address that an argument is, or that its slot of the GOT holds. */
export function constantOf(code: Code, value: Destination | undefined): Address | undefined {
  if (value?.slot === undefined) return value?.target;
  const content = code.got.slot(value.slot);
  return content?.kind === "symbol" ? code.exported(content.name)[0]?.address : content?.address;
}

/** Whether nothing calls the routine or jumps to it, and no data holds it. */
export function isOnlyTaken(routine: Routine): boolean {
  const { code, start } = routine;
  if (!referencesIn(code).isComplete || referencesIn(code).stored().placesOf(start).length > 0) return false;
  return callersOf(routine).every((caller) => caller && !transfersTo(caller, start));
}

/** Whether the code that takes the routine's address does nothing with it but pass it in these calls. */
export function isOnlyPassedIn({ code, start }: Routine, calls: readonly Op[]): boolean {
  const isIt = (value: Destination | undefined): boolean => constantOf(code, value) === start;
  return referencesIn(code)
    .takes.placesOf(start)
    .every((place) => {
      const ops = code.routineAt(place)?.ops ?? [];
      const uses = ops.filter((op) => (op.kind === OpKind.StoreAddress ? isIt(op) : op.args?.some(isIt)));
      const isLoad = ops.some((op) => op.kind === OpKind.TakeAddress && place >= op.start && place < op.end);
      return isLoad && uses.length > 0 && uses.every((op) => calls.includes(op));
    });
}

/** Or the libpthread of a glibc before 2.34. A sanitizer exports `pthread_create` too, but neither of these. */
export function isSharedLibc(code: Code): boolean {
  return ["__libc_start_main", "__pthread_unwind"].some((name) => code.exported(name).length > 0);
}

/** For a program: whether it holds its own C library. */
export function isStatic({ elf }: Code): boolean {
  return !elf.segments.some(({ type }) => type === SegmentType.Interpreter);
}
