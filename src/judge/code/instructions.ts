/** The instructions of the routines that a function's frames lie in. */
import { type Arch, type CodeRange, type Op, OpKind } from "../../binary/arch/arch.ts";
import type { FrameId } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import { displayName } from "../../binary/symbolize/names.ts";
import type { ListedInstruction } from "../../profile/function-code.ts";
import { hex } from "../../util/address.ts";
import { withoutCloneSuffix } from "../../util/clones.ts";
import type { Reopened } from "../reopen.ts";

/** One routine's machine code. */
export interface RoutineCode {
  arch: Arch;
  range: CodeRange;
  module: Module;
  /** Its offset, as a frame's, less its address. */
  shift: number;
  /** The function whose address a word in memory holds. */
  nameInSlot?(slot: number): string | undefined;
}

const MAX_BYTES = 1 << 20;

export function routineCodeAt({ sites, capture }: Reopened, frame: FrameId): RoutineCode | undefined {
  const module = capture.frames.module(frame);
  if (module.kind === "kernel") {
    const kernel = sites.kernel();
    const routine = kernel?.of(frame).routine;
    if (!kernel || !routine) return undefined;
    return { arch: kernel.code.arch, range: kernel.code.range(routine, routine.start, routine.end), module, shift: 0 };
  }
  const { code, routine, address } = sites.of(frame);
  if (!code || !routine) return undefined;
  const range = code.range(routine.start, Math.min(routine.end - routine.start, MAX_BYTES));
  const nameInSlot = (at: number): string | undefined => {
    const slot = code.got.slot(at);
    const name = slot?.kind === "symbol" ? slot.name : slot && code.namesAt(slot.address)[0];
    return name && displayName(name);
  };
  return { arch: code.arch, range, module, shift: capture.frames.offset(frame) - address, nameInSlot };
}

/** With `onlyOf`, just those that were inlined from the function of that name. */
export async function listInstructions(
  { symbolizer }: Reopened,
  { arch, range, module, shift, nameInSlot }: RoutineCode,
  onlyOf?: string,
): Promise<ListedInstruction[]> {
  const isTransfer = ({ kind }: Op): boolean => kind === OpKind.Call || kind === OpKind.Jump || kind === OpKind.Branch;
  const transfers = new Map(
    arch
      .scan(range)
      .filter(isTransfer)
      .map((op) => [op.start, op]),
  );
  const isInside = (address: number): boolean =>
    address >= range.address && address < range.address + range.bytes.length;
  const destinationOf = ({ kind, target, slot, certain }: Op): { jumpsTo?: string; name?: string } => {
    if (!certain) return {};
    if (target === undefined) return { name: slot === undefined ? undefined : nameInSlot?.(slot) };
    if (kind !== OpKind.Call && isInside(target)) return { jumpsTo: hex(target) };
    const symbol = symbolizer.symbol(module, target + shift);
    return { name: symbol && symbol.name + (symbol.distance ? `+${hex(symbol.distance)}` : "") };
  };
  return (await arch.disassemble(range)).flatMap(({ address, size, text }) => {
    const sources = symbolizer.frames(module, address + shift);
    if (onlyOf !== undefined && !sources.some(({ name }) => name && withoutCloneSuffix(name) === onlyOf)) return [];
    const [{ file = null, line = null, inlined, name: innermost }] = sources;
    const transfer = transfers.get(address);
    const { jumpsTo, name } = transfer ? destinationOf(transfer) : {};
    return {
      offset: address + shift,
      size,
      address: hex(address),
      text: name ? `${text} <${name}>` : text,
      file,
      line,
      ...(inlined && innermost && { inlined: innermost }),
      ...(jumpsTo && { jumpsTo }),
    };
  });
}
