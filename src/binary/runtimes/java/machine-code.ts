/** What a compiled method's x86-64 instructions say of a sample that falls between its described places. */
import type { Address } from "../../../util/address.ts";
import { lastAtMost } from "../../../util/search.ts";
import { OpKind } from "../../arch/arch.ts";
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

const STRETCH_BYTES = 512;
const MAX_STRETCHES = 16;

/**
 * The described place that stands for an instruction: the next that would be reached from it. Rare paths are laid out
 * last, so the next by address may belong to any part of the method. Undefined if the method returns first.
 */
export function nextDescribed(
  memory: Memory,
  { start, end }: Blob,
  offsets: number[],
  pc: Address,
): Address | undefined {
  const arch = archOfProcess("x86_64", false);
  const visited = new Set<Address>();
  // A place is described by the address after its instruction, except that a poll is described by its own.
  for (let at = pc, after = pc + 1; arch && at >= start && at < end && visited.size < MAX_STRETCHES; after = at) {
    if (visited.has(at)) return undefined;
    visited.add(at);
    const next = start + (offsets[lastAtMost(offsets, after - 1 - start) + 1] ?? Number.POSITIVE_INFINITY);
    const bytes = memory.bytes(at, Math.min(end - at, STRETCH_BYTES));
    const turn = arch
      .scan({ bytes, address: at, gotBase: 0 })
      .find(({ kind, target = end, start }) =>
        kind === OpKind.Branch
          ? target <= start && !visited.has(target)
          : kind === OpKind.Jump || kind === OpKind.Return,
      );
    if (!turn) return next < end ? next : undefined;
    if (next <= turn.start) return next;
    if (turn.target === undefined) return undefined;
    at = turn.target;
  }
  return undefined;
}
