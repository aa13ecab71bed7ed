import type { Address } from "../../util/address.ts";
import { OpKind } from "../arch/arch.ts";
import { endsBlock } from "./frame-state.ts";
import type { Code, Routine } from "./routine.ts";

/** The system call, a test of its result, two branches and a return. */
const TAIL_BYTES = 16;

/**
 * glibc's `clone` ends its unwind entry just before the system call, since no rule is true of both threads after it.
 * Gives that routine for an address in the stretch that follows, where its last row still holds for the parent.
 */
export function cloneBefore(code: Code, address: Address): Routine | undefined {
  const { arch, tables } = code;
  let back = 1;
  while (back < TAIL_BYTES && !tables.functionAt(address - back)) back++;
  const entry = tables.functionAt(address - back);
  const row = entry?.rows().at(-1);
  if (!entry || !row) return undefined;
  const [call, ...rest] = arch.scan(code.range(entry.end, TAIL_BYTES));
  if (call?.kind !== OpKind.SystemCall || call.start !== entry.end) return undefined;
  const hasLeft = rest.some((op) => op.end <= address && endsBlock(op));
  // What the function has pushed, it pops straight after the call.
  const hasPopped = address > call.end && row.cfaOffset !== arch.pushedByCall;
  return hasLeft || hasPopped ? undefined : code.routineAt(entry.start);
}
