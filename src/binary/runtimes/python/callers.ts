/**
 * Finds the callers of the frame that a sample shows. Frames follow each other on the thread's data stack, so an
 * address fixes the total size of the callers:
 *
 *     base                               address
 *     │ main: 120 bytes │ parse: 96 bytes │ the sampled function
 */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { PythonCode } from "./code-objects.ts";
import type { Call, History, Neighbours, Sighting } from "./history.ts";
import { lineAt } from "./line-table.ts";

/** What is known of one call of the evaluator. */
export interface Surroundings extends Neighbours {
  mark: Address | undefined;
  /** Where the sample has it in its function. */
  offset: number | undefined;
  /** Its top frame as read after the sample. */
  after: Call | undefined;
  /** The innermost frame that was there both before and after. */
  lasting: Call | undefined;
  /** Outermost first, the frames of `after` whose calls last long enough for the sample to have had them too. */
  firm: Call[];
  /** Whether `after` was read within a small part of the time between samples. */
  isPrompt: boolean;
  /** Where its first frame on the data stack must be. */
  base: Address | undefined;
}

/** Older frames may be those of another part of the program. */
const RECENT_READINGS = 50;
const MAX_STEPS = 256;
/** Of the sightings that fit a sample, the share that must have the same callers for those to be believed. */
const AGREEING = 0.93;
/** So many sightings on the sample's line settle it, whatever those on other lines show. */
const ENOUGH_ON_LINE = 6;

export function findCall(call: Call | undefined, isWanted: (call: Call) => boolean): Call | undefined {
  let at = call;
  while (at && !isWanted(at)) at = at.caller;
  return at;
}

export function outermostFirst(top: Call | undefined): Call[] {
  const calls: Call[] = [];
  for (let call = top; call; call = call.caller) calls.push(call);
  return calls.reverse();
}

export class CallerSearch {
  private steps = 0;

  constructor(
    private readonly history: History,
    private readonly around: Surroundings,
  ) {}

  /** A function's frame, with its callers, by the likeliest of some addresses that makes sense. */
  frameOf(code: PythonCode, addresses: readonly Address[]): Call | undefined {
    for (const address of addresses) {
      const found = this.seenAt(code, address) ?? this.seenBeside(code, address) ?? this.byKnownCalls(code, address);
      if (found) return found;
    }
    return this.byFrameBeside(code, addresses[0]) ?? this.byAddressAlone(code, addresses[0]);
  }

  /** The call that makes a generator has its frame on the data stack, and may have another caller than the generator. */
  makingOf(code: PythonCode, addresses: readonly Address[]): Call | undefined {
    const address = addresses.find((each) => this.history.lastSeen(code, each));
    return address === undefined ? undefined : this.seenAt(code, address);
  }

  /** The frames that have had an address lately, without those that the sample cannot have had. */
  latelyAt(address: Address): Sighting[] {
    const { outer } = this.around;
    const fitting = this.history
      .latelyAt(address)
      .filter(({ call }) => (!outer || call.outer === outer) && this.fitsFirm(call.caller ?? call));
    // Where one was seen only once, others may have been missed.
    return fitting.every(({ count }) => count > 1) ? fitting : [];
  }

  /**
   * Callers with frames of one size leave the same address. Readings meet each as often as samples do, so taking the
   * latest that looks like the sample gives each its share, though not its own samples.
   */
  private seenAt(code: PythonCode, place: Address): Call | undefined {
    const { history, around } = this;
    const live = findCall(around.after, (call) => call.code === code && call.address === place);
    const isAlike = !around.inner || live?.inner === around.inner;
    if (live && (!live.caller || (isAlike && around.firm.includes(live.caller)))) return live;
    const fits = new Map<number, boolean>();
    const fitting = history
      .sightingsOf(code, place, around)
      .filter(({ call, callers }) => remember(fits, callers, () => this.fitsFirm(call.caller)));
    const latest = fitting.at(-1);
    if (!latest) return live && { ...live, isInDoubt: true };
    const liveCaller =
      history.ageOf(latest) > RECENT_READINGS && code.frameBytes > 0 && this.callerOf(code, place, true);
    if (liveCaller) return { ...latest.call, caller: liveCaller };
    if (fitting.every(({ callers }) => callers === latest.callers)) return latest.call;
    const isRecentEnough = around.isPrompt || findCall(around.lasting, (call) => call === live?.caller);
    if (live === latest.call && isRecentEnough && comeInRuns(fitting)) return live;
    const lineOf = (offset: number | undefined): number | undefined =>
      offset === undefined ? undefined : lineAt(code.lineTable, code.firstLine, code.minor, offset);
    const line = lineOf(around.offset);
    const onLine = fitting.filter(({ call }) => lineOf(call.offset) === line);
    const chosen = onLine.at(-1) ?? latest;
    const witnesses = onLine.length >= ENOUGH_ON_LINE ? onLine : fitting;
    const agreeing = witnesses.filter(({ distinctCallers }) => distinctCallers === chosen.distinctCallers);
    return { ...chosen.call, isInDoubt: agreeing.length < AGREEING * witnesses.length };
  }

  private fitsFirm(top: Call | undefined): boolean {
    const { firm } = this.around;
    return outermostFirst(top).every(({ code }, depth) => depth >= firm.length || code === firm[depth].code);
  }

  /** During a call or a return, the evaluator has moved to the other frame while its instruction pointer has not. */
  private seenBeside(code: PythonCode, address: Address): Call | undefined {
    const returnedTo = this.history.framesAt(address).map(endOf);
    const isRecent = (place: Address): boolean =>
      (this.history.lastSeen(code, place)?.age ?? Infinity) <= RECENT_READINGS;
    const place = [address - code.frameBytes, ...returnedTo].find(isRecent);
    return place === undefined ? undefined : this.seenAt(code, place);
  }

  /** The same, where the other frame is a generator's, and so does not touch this one. */
  private byFrameBeside(code: PythonCode, address: Address): Call | undefined {
    const beside = this.latelyAt(address).flatMap(({ call }): Call | Call[] => {
      if (call.code.frameBytes > 0) return [];
      if (call.caller?.code === code) return call.caller;
      const site = this.history.callersOf(code).find((each) => each.code === call.code);
      return site
        ? { address: topOf(call) ?? 0, code, offset: undefined, caller: { ...call, offset: site.offset } }
        : [];
    });
    return beside.length === 1 ? beside[0] : undefined;
  }

  private byKnownCalls(code: PythonCode, address: Address): Call | undefined {
    const caller = this.callerOf(code, address, true) ?? this.callerOf(code, address, false);
    return caller && { address, code, offset: undefined, caller };
  }

  /** A call that no reading has caught: the evaluator's first, or one from a frame that has been there all along. */
  private byAddressAlone(code: PythonCode, address: Address): Call | undefined {
    const { after, lasting, base } = this.around;
    // A generator takes no room on the data stack, so one may lie between two frames that touch.
    const isOnHeap = (frame: { code: PythonCode }): boolean => frame.code.frameBytes === 0;
    if (this.history.callersOf(code).some(isOnHeap) || findCall(after, isOnHeap)) return undefined;
    if (findCall(lasting, (call) => call.address === address || call.code === code)) return undefined;
    // The address may be that of its caller, which the evaluator has just left.
    if (findCall(after, (call) => call.address === address && this.history.intervals.lasts(call.code)))
      return undefined;
    const below = findCall(lasting, (call) => endOf(call) === address);
    if (!below && address !== base) return undefined;
    return { address, code, offset: undefined, caller: below && { ...below, offset: undefined } };
  }

  /** A generator's frame, or any in 3.10, is on the heap, where its address says little. */
  heapFrameOf(code: PythonCode, address?: Address): Call | undefined {
    const { after, mark } = this.around;
    const { history } = this;
    // Until 3.12, only native code resumes one.
    if (code.minor < 12) return findCall(after, (call) => call.code === code && !call.caller) ?? entryOf(code);
    // The allocator tends to give the same memory to the same part of a program.
    const isRecent = address && (history.lastSeen(code, address)?.age ?? Infinity) <= RECENT_READINGS;
    const known =
      (isRecent && this.seenAt(code, address)) ||
      (mark && this.seenAt(code, mark)) ||
      findCall(after, (call) => call.code === code);
    if (known) return known;
    for (const site of history.callersOf(code)) {
      const caller = findCall(after, (call) => call.code === site.code);
      if (caller) return { address: 0, code, offset: undefined, caller: { ...caller, offset: site.offset } };
    }
    return history.isEntry(code) && history.callersOf(code).length === 0 ? entryOf(code) : undefined;
  }

  /** By the calls that readings have shown. */
  private callerOf(code: PythonCode, address: Address, mustBeLive: boolean): Call | undefined {
    const { after, base } = this.around;
    for (const site of this.history.callersOf(code)) {
      if (this.steps++ > MAX_STEPS) return undefined;
      const at = address - site.code.frameBytes;
      if (at < (base ?? 0)) continue;
      const isOnHeap = site.code.frameBytes === 0;
      const live = findCall(after, (call) => call.code === site.code && (isOnHeap || call.address === at));
      const caller =
        live ?? (mustBeLive ? undefined : isOnHeap ? this.heapFrameOf(site.code) : this.known(site.code, at));
      if (caller && (!isOnHeap || (topOf(caller) ?? base) === address)) return { ...caller, offset: site.offset };
    }
    return undefined;
  }

  private known(code: PythonCode, address: Address): Call | undefined {
    const seen = this.history
      .sightingsOf(code, address, this.around)
      .findLast(({ call }) => this.fitsFirm(call.caller))?.call;
    const caller = seen ? seen.caller : this.callerOf(code, address, false);
    const isEntry = address === this.around.base && this.history.isEntry(code);
    return seen ?? (caller || isEntry ? { address, code, offset: undefined, caller } : undefined);
  }
}

/** Whether the callers change far less often than chance would have it, so that each call spans several samples. */
function comeInRuns(sightings: readonly Sighting[]): boolean {
  const latest = sightings[sightings.length - 1].callers;
  const isSame = sightings.filter(({ isPrompt }) => isPrompt).map(({ callers }) => callers === latest);
  const same = isSame.filter(Boolean).length;
  const changes = isSame.filter((value, at) => at > 0 && value !== isSame[at - 1]).length;
  // By chance, there would be twice as many.
  return changes * isSame.length < same * (isSame.length - same);
}

function entryOf(code: PythonCode): Call {
  return { address: 0, code, offset: undefined, caller: undefined };
}

function endOf({ address, code }: Call): Address {
  return address + code.frameBytes;
}

/** Where the next frame goes on the data stack. */
export function topOf(call: Call | undefined): Address | undefined {
  const last = findCall(call, ({ code }) => code.frameBytes > 0);
  return last && endOf(last);
}
