/** What a compiled method's x86-64 instructions say of a sample that falls between its described places. */
import type { Address } from "../../../util/address.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type Op, OpKind } from "../../arch/arch.ts";
import { archOfProcess } from "../../arch/select.ts";
import type { Memory } from "../memory/memory.ts";
import type { Blob } from "./code-cache.ts";

/** Where the return address is, in bytes above the stack pointer. */
export interface FrameShape {
  depth: number;
  hasSavedFramePointer: boolean;
}

const LONGEST_PROLOGUE = 96;
/** The instructions that make a frame, in hex. */
const PROLOGUE_STEP =
  /^(?:898424.{8}|(?<push>55)|488bec|4889e5|4883ec(?<small>..)|4881ec(?<large>.{8})|(?<save>48896c24..|4889ac24.{8})|0f1f440000|6690|90)/;
/** After its frame is gone: perhaps `pop rbp`, a poll that compares rsp and branches, and `ret`. */
const EPILOGUE = /^(5d)?(c5f877)?(493b67..|493ba7.{8})?(0f87.{8})?c3/;

export function shapeAt(
  memory: Memory,
  { compiled, start, frameBytes }: Blob,
  pc: Address,
): FrameShape & { isInBody: boolean } {
  const entry = compiled?.entry ?? start;
  // Before the entry is a check of the receiver's class.
  const isBeforeEntry = pc < entry && entry - start < LONGEST_PROLOGUE;
  const shape = { depth: 0, hasSavedFramePointer: false, isInBody: false };
  if (isBeforeEntry) return shape;
  if (pc >= entry && pc - entry < LONGEST_PROLOGUE) {
    let done = memory.bytes(entry, pc - entry).toString("hex");
    for (let step = PROLOGUE_STEP.exec(done); step; step = PROLOGUE_STEP.exec(done)) {
      const { push, small = "00", large = "00000000", save } = step.groups ?? {};
      shape.depth += (push ? 8 : 0) + Number.parseInt(small, 16) + Buffer.from(large, "hex").readInt32LE();
      shape.hasSavedFramePointer ||= Boolean(push ?? save);
      done = done.slice(step[0].length);
    }
    if (done === "") return shape;
  }
  const ending = EPILOGUE.exec(memory.bytes(pc, 20).toString("hex"));
  if (ending) return { depth: ending[1] ? 8 : 0, hasSavedFramePointer: Boolean(ending[1]), isInBody: false };
  return { depth: frameBytes - 8, hasSavedFramePointer: true, isInBody: true };
}

const MAX_STRETCHES = 16;
const LONGEST_TRAP = 128;
const LONGEST_LOOP = 4096;

/** A compiled method's instructions, and what the compiler has said of them. */
export interface Described {
  memory: Memory;
  blob: Blob;
  offsets: number[];
  isTrap(place: Address): boolean;
}

function opsFrom({ memory, blob }: Described, address: Address, length: number): readonly Op[] {
  const bytes = memory.bytes(address, Math.min(blob.end - address, length));
  return archOfProcess("x86_64", false)?.scan({ bytes, address, gotBase: 0 }) ?? [];
}

function placeFrom({ blob: { start }, offsets }: Described, address: Address): Address {
  return start + (offsets[lastAtMost(offsets, address - 1 - start) + 1] ?? Number.POSITIVE_INFINITY);
}

/** A check is described by the trap that it branches to. */
function trapOf(code: Described, { kind, target, start }: Op): Address | undefined {
  if (kind !== OpKind.Branch || target === undefined || target <= start) return undefined;
  const place = placeFrom(code, target + 1);
  if (place - target > LONGEST_TRAP || !code.isTrap(place)) return undefined;
  return opsFrom(code, target, place - target).some(isTurn) ? undefined : place;
}

function isTurn({ kind }: Op): boolean {
  return kind === OpKind.Branch || kind === OpKind.Jump || kind === OpKind.Return;
}

/** Whether an instruction is in a loop of which nothing is described. Loops that count need no poll. */
export function isInBareLoop(code: Described, pc: Address): boolean {
  const length = Math.min(placeFrom(code, pc + 1) - pc, LONGEST_LOOP);
  const last = opsFrom(code, pc, length).find(({ kind, target = pc }) =>
    kind === OpKind.Branch ? target <= pc : kind === OpKind.Return,
  );
  if (last?.target === undefined || last.target < code.blob.start) return false;
  const ops = opsFrom(code, last.target, last.end - last.target);
  return placeFrom(code, last.target + 1) >= last.end && !ops.some((op) => trapOf(code, op));
}

/**
 * The described place that stands for an instruction: the next that would be reached from it. Rare paths are laid out
 * last, so the next by address may belong to any part of the method. Undefined if the method returns first.
 */
export function nextDescribed(code: Described, pc: Address, countsChecks: boolean): Address | undefined {
  const { start, end } = code.blob;
  const visited = new Set<Address>();
  // A place is described by the address after its instruction, except that a poll is described by its own.
  for (let at = pc, after = pc + 1; at >= start && at < end && visited.size < MAX_STRETCHES; after = at) {
    if (visited.has(at)) return undefined;
    visited.add(at);
    const next = placeFrom(code, after);
    const ops = opsFrom(code, at, Math.min(next - at, LONGEST_LOOP));
    const turn = ops.find((op) => {
      const { kind, target = end, start } = op;
      if (kind !== OpKind.Branch) return isTurn(op);
      return target <= start ? !visited.has(target) : countsChecks && trapOf(code, op);
    });
    if (!turn) return next < end ? next : undefined;
    const trap = trapOf(code, turn);
    if (trap || turn.target === undefined) return trap;
    at = turn.target;
  }
  return undefined;
}
