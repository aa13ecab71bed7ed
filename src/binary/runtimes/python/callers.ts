/**
 * Finds the callers of the frame that a sample shows. Frames follow each other on the thread's data stack, so an
 * address fixes the total size of the callers:
 *
 *     base                               address
 *     │ main: 120 bytes │ parse: 96 bytes │ the sampled function
 */
import type { Address } from "../../../util/address.ts";
import type { PythonCode } from "./code-objects.ts";
import type { Call, History } from "./history.ts";

/** What is known of one call of the evaluator. */
export interface Surroundings {
  mark: Address | undefined;
  /** The function that the sample has in the next evaluator out. */
  outer: PythonCode | undefined;
  /** Its top frame as read after the sample. */
  after: Call | undefined;
  /** The innermost frame that was there both before and after. */
  lasting: Call | undefined;
  /** Where its first frame on the data stack must be. */
  base: Address | undefined;
}

/** Older frames may be those of another part of the program. */
const RECENT_READINGS = 50;
const MAX_STEPS = 256;

export function findCall(call: Call | undefined, isWanted: (call: Call) => boolean): Call | undefined {
  let at = call;
  while (at && !isWanted(at)) at = at.caller;
  return at;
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
    return this.byAddressAlone(code, addresses[0]);
  }

  private seenAt(code: PythonCode, address: Address): Call | undefined {
    const live = findCall(this.around.after, (call) => call.code === code && call.address === address);
    const seen = this.history.lastSeen(code, address, this.around.outer);
    if (live || !seen || seen.age <= RECENT_READINGS) return live ?? seen?.call;
    return { ...seen.call, caller: this.callerOf(code, address, true) ?? seen.call.caller };
  }

  /** During a call or a return, the evaluator has moved to the other frame while its instruction pointer has not. */
  private seenBeside(code: PythonCode, address: Address): Call | undefined {
    const returnedTo = this.history.framesAt(address).map(endOf);
    const isRecent = (place: Address): boolean =>
      (this.history.lastSeen(code, place)?.age ?? Infinity) <= RECENT_READINGS;
    const place = [address - code.frameBytes, ...returnedTo].find(isRecent);
    return place === undefined ? undefined : this.seenAt(code, place);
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
    const below = findCall(lasting, (call) => endOf(call) === address);
    if (!below && address !== base) return undefined;
    return { address, code, offset: undefined, caller: below && { ...below, offset: undefined } };
  }

  /** A generator's frame, or any in 3.10, is on the heap, where its address says nothing. */
  heapFrameOf(code: PythonCode): Call | undefined {
    const { after, mark, outer } = this.around;
    const { history } = this;
    const known = findCall(after, (call) => call.code === code) ?? (mark && history.lastSeen(code, mark, outer)?.call);
    if (known) return known;
    for (const site of history.callersOf(code)) {
      const caller = findCall(after, (call) => call.code === site.code);
      if (caller) return { address: 0, code, offset: undefined, caller: { ...caller, offset: site.offset } };
    }
    const isOnlyEntry = code.minor < 12 || (history.isEntry(code) && history.callersOf(code).length === 0);
    return isOnlyEntry ? { address: 0, code, offset: undefined, caller: undefined } : undefined;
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
    const seen = this.history.lastSeen(code, address, this.around.outer)?.call;
    const caller = seen ? seen.caller : this.callerOf(code, address, false);
    const isEntry = address === this.around.base && this.history.isEntry(code);
    return seen ?? (caller || isEntry ? { address, code, offset: undefined, caller } : undefined);
  }
}

function endOf({ address, code }: Call): Address {
  return address + code.frameBytes;
}

/** Where the next frame goes on the data stack. */
export function topOf(call: Call | undefined): Address | undefined {
  const last = findCall(call, ({ code }) => code.frameBytes > 0);
  return last && endOf(last);
}
