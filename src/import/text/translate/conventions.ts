/** Text does not say how its chains were made, or what a caller's address points at. The code does. */
import { FrameState } from "../../../binary/code/frame-state.ts";
import type { ModuleCode } from "../../../binary/code/module-code.ts";
import { referencesIn } from "../../../binary/code/references.ts";
import type { EventInfo, RecordingInfo } from "../../../profile/recording-info.ts";
import { NO_STACK } from "../../capture/stacks.ts";
import type { PrintedFrame } from "../printed.ts";
import type { Collector } from "./collector.ts";
import type { TextModules } from "./modules.ts";
import { type Placement, sameAddress, wasAdded } from "./placement.ts";

export interface Convention {
  /** The chain is no frame-pointer walk, so functions that keep no frame are in it too. */
  unwound: boolean;
  /** `call`: the call instruction itself, as the CPU's branch records give it. */
  callers: "exact" | "minus-one" | "call";
  /** perf printed a line for each inlined function. */
  marksInlined: boolean;
  /** Each user stack is one frame deep. */
  onlyLeaves: boolean;
  /** Each user stack starts at a function's first instruction, as under a probe. */
  atEntries: boolean;
}

class Votes {
  pairs = 0;
  readonly callers = { exact: 0, "minus-one": 0, call: 0 };
  /** Callers of frameless code that do call it, which a walk would have skipped, and those that call something else. */
  direct = 0;
  indirect = 0;
  inlined = false;
  allOnes = false;
  repaired = false;
  /** Of the distinct chains. */
  readonly leaves = new Set<PrintedFrame>();
  onlyLeaves = true;
  atEntries = true;
}

type Way = Pick<Convention, "unwound" | "callers">;

const WALKED: Way = { unwound: false, callers: "exact" };
const ENOUGH_LEAVES = 8;
const ENOUGH_PAIRS = 2000;
const CALL_LENGTHS = [2, 3, 4, 5, 6];

export const isMisaligned = ({ low }: PrintedFrame): boolean => (low & 3) === 3;

const isAllOnes = ({ hasAddress, low, high }: PrintedFrame): boolean => hasAddress && low === -1 && high === -1;

/** By event. */
export function findConventions(
  { events, printed }: RecordingInfo,
  { chains, stacks, lines }: Collector,
  modules: TextModules,
  placement: Placement,
): Convention[] {
  const votes = events.map(() => new Votes());
  const visitedFor = new Int32Array(stacks.size).fill(-1);
  for (let chain = 0; chain < chains.size; chain++) {
    const event = chains.second(chain);
    let leaf = chains.first(chain);
    while (leaf !== NO_STACK && modules.isKernel(lines.get(stacks.frame(leaf)))) leaf = stacks.parent(leaf);
    if (leaf !== NO_STACK && chains.third(chain))
      noteLeaf(votes[event], lines.get(stacks.frame(leaf)), stacks.parent(leaf) === NO_STACK);
    for (let at = chains.first(chain); at !== NO_STACK && visitedFor[at] !== event; at = stacks.parent(at)) {
      visitedFor[at] = event;
      const [lower, parent] = [lines.get(stacks.frame(at)), stacks.parent(at)];
      if (modules.isKernel(lower)) continue;
      votes[event].repaired ||= wasAdded(lower);
      votes[event].inlined ||= lower.inlined;
      if (parent === NO_STACK) votes[event].allOnes ||= isAllOnes(lower);
      else if (votes[event].pairs < ENOUGH_PAIRS) vote(votes[event], lower, lines.get(stacks.frame(parent)), placement);
    }
  }
  const isTracer = printed?.tool === "bpftrace" || printed?.tool === "bcc";
  return votes.map((votes, index) => {
    const { inlined: marksInlined, atEntries, leaves } = votes;
    const onlyLeaves = votes.onlyLeaves && leaves.size > 0;
    const way = isTracer ? WALKED : decide(events[index], votes);
    const wouldWalkOn = !isTracer && onlyLeaves && [...leaves].some((line) => hasSoundFramePointer(line, placement));
    return { ...way, unwound: way.unwound || wouldWalkOn, marksInlined, onlyLeaves, atEntries };
  });
}

function noteLeaf(votes: Votes, line: PrintedFrame, isAlone: boolean): void {
  votes.onlyLeaves &&= isAlone;
  votes.atEntries &&= line.symbolOffset === 0;
  if (votes.leaves.size < ENOUGH_LEAVES) votes.leaves.add(line);
}

/** If so, a walk from there would have found a caller. */
function hasSoundFramePointer(line: PrintedFrame, placement: Placement): boolean {
  const { code, address = 0 } = placement.codeAt(line) ?? {};
  const routine = code?.routineAt(address);
  const state = routine?.stateAt(address);
  if (!code || !routine || state !== FrameState.Untouched) return state === FrameState.Framed;
  const calls = referencesIn(code).transfers.placesOf(routine.start);
  const states = calls.map((place) => code.routineAt(place)?.stateAt(place));
  return states.length > 0 && states.every((state) => state === FrameState.Framed);
}

function vote(votes: Votes, lower: PrintedFrame, upper: PrintedFrame, placement: Placement): void {
  const caller = sameAddress(lower, upper) ? undefined : placement.codeAt(upper);
  if (!caller?.code.isCode(caller.address)) return;
  const { code, address } = caller;
  const call = code.callEndingAt(address);
  votes.pairs++;
  if (call) votes.callers.exact++;
  // On aarch64 the first caller in a walk is printed minus one too.
  if (code.callEndingAt(address + 1) && (!code.arch.hasFixedWidth || isMisaligned(lower))) votes.callers["minus-one"]++;
  if (!call && startsCall(code, address)) votes.callers.call++;

  const callee = placement.codeAt(lower);
  // A stand-in for a name was chosen as a call to the callee if there is one, and that may go through a stub.
  const routine = callee?.code === code || upper.derived ? callee?.code.routineAt(callee.address) : undefined;
  if (!callee || !routine || call?.target === undefined || (callee.code === code && routine.contains(address))) return;
  if (
    routine.stateAt(callee.address - 1) === FrameState.Framed ||
    routine.stateAt(callee.address) === FrameState.Framed
  )
    return;
  if (upper.derived ? placement.graph().callees(code, call).routines.has(routine) : routine.contains(call.target))
    votes.direct++;
  else votes.indirect++;
}

function startsCall(code: ModuleCode, address: number): boolean {
  return CALL_LENGTHS.some((length) => code.callEndingAt(address + length)?.start === address);
}

function decide({ userStacks }: EventInfo, votes: Votes): Way {
  const { exact, "minus-one": minusOne, call } = votes.callers;
  if (userStacks === "lbr" || call > exact + minusOne) return { unwound: true, callers: "call" };
  // Only perf's DWARF unwinding subtracts one, and old versions of it do not.
  const looksUnwound = userStacks === "dwarf" || votes.inlined || votes.allOnes;
  if (exact === minusOne ? looksUnwound : minusOne > exact) return { unwound: true, callers: "minus-one" };
  return { unwound: userStacks === "dwarf" || votes.repaired || votes.direct > votes.indirect, callers: "exact" };
}
