import type { Routine } from "../../binary/code/routine.ts";
import type { Site, Sites } from "../../binary/code/sites.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import { Link } from "../../profile/verdicts.ts";
import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { Links } from "../verify/links.ts";

/** What samples have shown directly below one call. */
export class SeenBelow {
  /** Routines that the call is confirmed to have led to. */
  readonly callees = new Set<Routine>();
  /** Samples by the routine in the next frame down, whether or not there is a gap between them. */
  readonly samples = new Map<Routine, number>();
}

/** One call, as frames of any image and program return to it. */
interface Call {
  sites: Site[];
  seen: SeenBelow | undefined;
}

const NOTHING = new SeenBelow();
const NO_PAIR = -1;

/** What the recording's other samples show of the code that really ran. */
export class ObservedCalls {
  /** Samples by routine, wherever it is on the stack. */
  readonly samples = new Map<Routine, number>();
  private readonly calls = new Map<Routine, Map<Address, Call>>();
  private readonly samplesByPair: Float64Array;
  /** The pairs that have samples, as a list for each upper frame. */
  private readonly firstPair: Int32Array;
  private readonly nextPair: Int32Array;

  constructor(
    capture: Capture,
    private readonly sites: Sites,
    private readonly links: Links,
  ) {
    this.samplesByPair = samplesByPair(capture, links);
    this.firstPair = new Int32Array(capture.frames.size).fill(NO_PAIR);
    this.nextPair = new Int32Array(this.samplesByPair.length);
    const samplesByFrame = new Float64Array(capture.frames.size);
    for (let pair = this.nextPair.length - 1; pair >= 0; pair--) {
      const upper = links.upperOf(pair);
      samplesByFrame[links.lowerOf(pair)] += this.samplesByPair[pair];
      if (upper < 0 || this.samplesByPair[pair] === 0) continue;
      this.nextPair[pair] = this.firstPair[upper];
      this.firstPair[upper] = pair;
    }
    for (let frame = 0; frame < samplesByFrame.length; frame++) {
      if (samplesByFrame[frame] > 0) this.note(sites.of(frame), samplesByFrame[frame]);
    }
  }

  below(caller: Routine, returnAddress: Address): SeenBelow {
    const call = this.calls.get(caller)?.get(returnAddress);
    return call ? this.seenBelow(call) : NOTHING;
  }

  /** Routines seen running under any call through a pointer. */
  readonly calledByPointer = lazy((): Set<Routine> => {
    const calls = [...this.calls.values()].flatMap((byAddress) => [...byAddress.values()]);
    const indirect = calls.filter(({ sites: [{ call }] }) => call?.target === undefined && call?.slot === undefined);
    return new Set(indirect.flatMap((call) => [...this.seenBelow(call).callees]));
  });

  private note(site: Site, samples: number): void {
    const { routine } = site;
    if (!routine || site.isJunk) return;
    add(this.samples, routine, samples);
    if (!site.call) return;
    const byAddress = remember(this.calls, routine, () => new Map<Address, Call>());
    remember(byAddress, site.address, () => ({ sites: [], seen: undefined })).sites.push(site);
  }

  private seenBelow(call: Call): SeenBelow {
    if (call.seen) return call.seen;
    call.seen = new SeenBelow();
    for (const { frame } of call.sites) {
      for (let pair = this.firstPair[frame]; pair !== NO_PAIR; pair = this.nextPair[pair]) {
        const { routine, isJunk } = this.sites.of(this.links.lowerOf(pair));
        if (!routine || isJunk) continue;
        add(call.seen.samples, routine, this.samplesByPair[pair]);
        if (this.links.between(pair) === Link.Confirmed) call.seen.callees.add(routine);
      }
    }
    return call.seen;
  }
}

function add(counts: Map<Routine, number>, routine: Routine, samples: number): void {
  counts.set(routine, (counts.get(routine) ?? 0) + samples);
}

/** For each pair of a user frame and the frame above it, the samples that have it. */
function samplesByPair({ stacks, traces }: Capture, links: Links): Float64Array {
  const pairs = links.pairsOfStacks();
  const byStack = new Float64Array(stacks.size + 1);
  for (let trace = 0; trace < traces.size; trace++) byStack[traces.user(trace) - NO_STACK] += traces.samples[trace];
  const byPair = new Float64Array(links.pairCount);
  for (let stack = stacks.size - 1; stack >= 0; stack--) {
    const samples = byStack[stack - NO_STACK];
    byStack[stacks.parent(stack) - NO_STACK] += samples;
    byPair[pairs[stack]] += samples;
  }
  return byPair;
}
