import { Role } from "../../../binary/frames.ts";
import { remember } from "../../../util/memo.ts";
import { Step } from "../../capture/stacks.ts";
import { ELIDED, type PrintedFrame } from "../printed.ts";
import { type Convention, isMisaligned } from "./conventions.ts";
import type { InlineConvention, InlineGroups } from "./inline-groups.ts";
import type { PlacedMapping, Placement } from "./placement.ts";

/** The lines of one real frame, innermost first, with what has been worked out about them. */
export interface Group {
  lines: PrintedFrame[];
  inKernel: boolean;
  role: Role;
  /** What to add to the printed address. */
  shift: number;
  place: PlacedMapping | undefined;
  /** How the next frame out was found. */
  step: Step;
}

const SIGNAL_RETURN_BYTES = 12;
const AS_RECORDED: InlineConvention = { unwound: false, callers: "exact", marksInlined: false };

/** Reads a chain of lines, leaf first, as real frames. */
export class ChainReader {
  private readonly signalShifts = new Map<PrintedFrame, number | undefined>();

  constructor(
    private readonly placement: Placement,
    private readonly inlines: InlineGroups,
  ) {}

  kernel(lines: PrintedFrame[]): Group[] {
    const groups: Group[] = [];
    for (let start = 0; start < lines.length; start += groups[groups.length - 1].lines.length) {
      const part = lines.slice(start, start + this.inlines.lengthAt(lines, start, false, AS_RECORDED));
      const role = start === 0 ? Role.Instruction : Role.Return;
      groups.push({ lines: part, inKernel: true, role, shift: 0, place: undefined, step: Step.Walk });
    }
    return groups;
  }

  user(lines: PrintedFrame[], convention: Convention, isProbe: boolean): Group[] {
    const groups: Group[] = [];
    const step = convention.unwound ? Step.Given : Step.Walk;
    let isCaller = false;
    for (let start = 0; start < lines.length; start += groups[groups.length - 1].lines.length) {
      const part = lines.slice(start, start + this.inlines.lengthAt(lines, start, !isCaller, convention));
      const line = part[part.length - 1];
      const place: PlacedMapping | undefined =
        line.slot < 0 || (isCaller && convention.callers === "call") ? undefined : this.placement.of(line);
      const signalShift: number | undefined =
        isCaller && place && convention.unwound ? this.shiftToSignalReturn(line, place) : undefined;
      const isShort = place?.candidate.code.arch.hasFixedWidth
        ? isMisaligned(line)
        : convention.callers === "minus-one";
      const shift = signalShift ?? Number(isCaller && isShort && !line.derived);
      groups.push({
        lines: part,
        inKernel: false,
        role: isCaller ? Role.Return : Role.Instruction,
        shift,
        place,
        step,
      });
      // An unwinder goes on from a signal frame to the interrupted instruction. A leading gap may hide only the kernel.
      if (line !== ELIDED) isCaller = signalShift === undefined;
    }
    if (convention.unwound || groups.length === 0) return groups;
    // On aarch64 perf adds a frameless leaf's caller from the link register, and prints that one minus one.
    if (groups[1]?.shift) groups[0].step = Step.Unwind;
    else if (isProbe || convention.atEntries) groups[0].step = Step.WalkFromProbe;
    return groups;
  }

  /** libdw leaves the address of the signal trampoline as it is, and libunwind subtracts one. */
  private shiftToSignalReturn(line: PrintedFrame, place: PlacedMapping): number | undefined {
    return remember(this.signalShifts, line, () => {
      const { code } = place.candidate;
      const address = place.candidate.addressOf(line, place.bias) ?? 0;
      return [0, 1].find((shift) => code.arch.isSignalReturn(code.range(address + shift, SIGNAL_RETURN_BYTES).bytes));
    });
  }
}
