/** A kernel rewrites its own code, so what was linked is not quite what runs. */

import type { Address } from "../../../util/address.ts";
import { type Arch, type CodeRange, INDIRECT, type Op, OpKind, op, toAddress } from "../../arch/arch.ts";
import type { Alternative } from "../../formats/kernel/alternatives.ts";

const TRACING_HOOK = /^(__fentry__|_?mcount)$/;
const RETURN_THUNK = /^__x86_return_thunk$/;
/** `BUG_func` stands in for whatever a paravirtual hook points at, and `ftrace_stub` for the current tracer. */
const POINTER_THUNK = /^(__x86_indirect_\w*thunk_\w+|BUG_func|ftrace_stub(_graph)?)$/;
const STATIC_CALL = /^__SCT__/;
const LONGEST_JUMP = 5;

interface Stretch {
  names: readonly string[];
  start: Address;
  end: Address;
}

interface LinkedCode<Routine> {
  arch: Arch;
  functionAt(address: Address): Routine | undefined;
  range(routine: Routine, start: Address, end: Address): CodeRange;
}

/**
 * - A call or jump through a retpoline is indirect, a jump to the return thunk is a return, and ftrace's hook is gone.
 * - A static call has its initial target, if any, and is not `certain`.
 * - The calls and jumps of every alternative are there beside the original's, and those jumps count as branches.
 */
export function opsAsRun<Routine extends Stretch>(
  code: LinkedCode<Routine>,
  routine: Routine,
  alternatives: Alternative[],
): Op[] {
  const scan = (start: Address, length: number): Op[] => code.arch.scan(code.range(routine, start, start + length));
  const isReplaceable = ({ start }: Op): boolean =>
    alternatives.some(({ site, siteLength }) => start >= site && start < site + siteLength);
  const isLocal = ({ target }: Op): boolean => target !== undefined && target >= routine.start && target < routine.end;
  const linked = scan(routine.start, routine.end - routine.start);
  const replacements = alternatives.flatMap((alternative) =>
    scan(alternative.replacement, alternative.replacementLength).flatMap((one) => moved(one, alternative)),
  );
  return [...linked, ...replacements]
    .flatMap((one) => (isLocal(one) ? one : withoutThunk(code, one)))
    .flatMap((one) => (one.kind === OpKind.Jump && isReplaceable(one) ? asBranch(code, one) : one))
    .sort((a, b) => a.end - b.end);
}

function moved(one: Op, { site, replacement, replacementLength }: Alternative): Op | [] {
  const { kind, start, end, target } = one;
  const staysInside = target !== undefined && target >= replacement && target <= replacement + replacementLength;
  if (kind > OpKind.Branch || staysInside) return [];
  return op(kind, start + site - replacement, end + site - replacement, one);
}

/** A jump to code that is freed after boot tests the processor until the alternatives are in place. */
function asBranch<Routine>(code: LinkedCode<Routine>, one: Op): Op | [] {
  const isForBoot = one.target !== undefined && !code.functionAt(one.target);
  return isForBoot ? [] : op(OpKind.Branch, one.start, one.end, one);
}

function withoutThunk<Routine extends Stretch>(code: LinkedCode<Routine>, one: Op): Op | [] {
  const { kind, start, end, target } = one;
  const callee = kind <= OpKind.Branch && target !== undefined ? code.functionAt(target) : undefined;
  if (!callee || callee.start !== target) return one;
  const is = (pattern: RegExp): boolean => callee.names.some((name) => pattern.test(name));
  if (kind === OpKind.Call && is(TRACING_HOOK)) return [];
  if (is(RETURN_THUNK)) return kind === OpKind.Jump ? op(OpKind.Return, start, end) : [];
  if (is(POINTER_THUNK)) return op(kind, start, end);
  if (!is(STATIC_CALL)) return one;
  const [jump] = code.arch.scan(code.range(callee, target, target + LONGEST_JUMP + 4));
  const initial = jump?.kind === OpKind.Jump ? withoutThunk(code, jump) : [];
  const to = "target" in initial && initial.target !== undefined ? toAddress(initial.target, false) : INDIRECT;
  return op(kind, start, end, to);
}
