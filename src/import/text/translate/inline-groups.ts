/** perf prints an inlined function as a line of its own, at the address of the frame that holds it. */
import { remember } from "../../../util/memo.ts";
import type { Workspace } from "../../workspace.ts";
import { ELIDED, type PrintedFrame } from "../printed.ts";
import { printedAddress } from "./candidate.ts";
import type { Convention } from "./conventions.ts";
import { type PlacedMapping, type Placement, sameAddress } from "./placement.ts";

export type InlineConvention = Pick<Convention, "unwound" | "callers" | "marksInlined">;

export class InlineGroups {
  private readonly sites = new Map<PrintedFrame, { depth: number | undefined; mayRecurse: boolean }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly placement: Placement,
  ) {}

  /** How many lines, from `start` on, make up one real frame. */
  lengthAt(lines: PrintedFrame[], start: number, isLeaf: boolean, convention: InlineConvention): number {
    const marked = markedLength(lines, start);
    const first = lines[start];
    const next = lines[start + marked];
    if (!next || !sameAddress(first, next) || !(convention.unwound || convention.marksInlined)) return marked;
    // perf marks a line by comparing names, so an inlined overload looks just like a recursive call.
    const line = lines[start + marked - 1];
    const place = this.placement.of(line);
    if (!place) return marked;
    const { depth, mayRecurse } = remember(this.sites, line, () => this.examine(line, place, convention));
    const cannotRepeat = isLeaf ? convention.callers === "minus-one" : !mayRecurse;
    if (depth === undefined) return cannotRepeat ? runLength(lines, start, lines.length) : marked;
    const isExpanded = depth > marked && runLength(lines, start, depth) === depth;
    return isExpanded && (cannotRepeat || convention.marksInlined) ? depth : marked;
  }

  private examine(
    line: PrintedFrame,
    place: PlacedMapping,
    { callers }: InlineConvention,
  ): { depth: number | undefined; mayRecurse: boolean } {
    // What was inlined at a call is found at the call's last byte.
    const functions = this.workspace.symbolizer.frames(
      place.module,
      printedAddress(line) - place.bias - Number(callers === "exact"),
    );
    const depth = functions.length > 1 || functions[0].file !== undefined ? functions.length : undefined;
    const { code } = place.candidate;
    const address = (place.candidate.addressOf(line, place.bias) ?? 0) + Number(callers === "minus-one");
    const [call, routine] = [code.callEndingAt(address), code.routineAt(address - 1)];
    const callees = call && this.placement.graph().callees(code, call);
    return { depth, mayRecurse: !callees || !routine || callees.open || callees.routines.has(routine) };
  }
}

/** Up to the first line that is not marked. Where the real function is marked too, its lines end or start over. */
function markedLength(lines: PrintedFrame[], start: number): number {
  const first = lines[start];
  let end = start + 1;
  for (; end < lines.length && lines[end - 1].inlined && lines[end] !== ELIDED; end++) {
    const isSameFrame = first.hasAddress ? sameAddress(first, lines[end]) : !lines[end].hasAddress;
    if (!isSameFrame || (lines[end] === first && first.hasAddress && startsOver(lines, start, end))) break;
  }
  return end - start;
}

/** A function can be inlined into itself, but then an unmarked line follows at the same address. */
function startsOver(lines: PrintedFrame[], start: number, end: number): boolean {
  const length = runLength(lines, end, 256);
  return lines.slice(end, end + length).every((line, at) => line === lines[start + (at % (end - start))]);
}

function runLength(lines: PrintedFrame[], start: number, most: number): number {
  let length = 1;
  while (length < most && start + length < lines.length && sameAddress(lines[start], lines[start + length])) length++;
  return length;
}
