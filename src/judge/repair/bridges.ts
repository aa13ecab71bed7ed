/** Works out the callers that are missing between two frames. */
import { OpKind } from "../../binary/arch/arch.ts";
import { GapPaths, type Path, type Paths } from "../../binary/code/gap-paths.ts";
import { callsC, cgoWrappersIn, switchesStacks } from "../../binary/code/go-runtime.ts";
import type { OutgoingCall, OutgoingCalls } from "../../binary/code/outgoing-calls.ts";
import { Rivals } from "../../binary/code/rivals.ts";
import type { Routine } from "../../binary/code/routine.ts";
import type { Site } from "../../binary/code/sites.ts";
import { neighboursKeepFramePointers } from "../../binary/code/survey.ts";
import { remember } from "../../util/memo.ts";
import { type Links, leavesChainIntact } from "../verify/links.ts";
import type { ObservedCalls } from "./observed-calls.ts";
import { type Allows, type Bridge, hopsOf, narrowed, onlyPath, sharedParts } from "./path-choice.ts";

const NO_BRIDGE: Bridge = { outer: [], inner: [], standing: "open" };

export class Bridges {
  private readonly known = new Map<Site, Map<Routine | undefined, Bridge>>();
  /** For each program, the verifier's paths with the edges that samples show added. */
  private readonly paths = new Map<GapPaths, GapPaths>();
  private readonly rivals = new Map<OutgoingCalls, Rivals>();
  private readonly doubted = new Map<Bridge, Bridge>();

  constructor(
    private readonly links: Links,
    private readonly observed: () => ObservedCalls,
  ) {}

  between(lower: Site, upper: Site): Bridge {
    const goal = lower.isSignalReturn ? undefined : lower.routine;
    const known = remember(this.known, upper, () => new Map<Routine | undefined, Bridge>());
    const bridge = remember(known, goal, () => this.unlessPatched(this.find(goal, upper), upper));
    if (bridge.standing !== "whole" || leavesChainIntact(lower)) return bridge;
    return remember(this.doubted, bridge, () => ({ ...bridge, standing: "plausible" as const }));
  }

  /** A patch leaves the old function in the file, with every call that it no longer makes. */
  private unlessPatched(bridge: Bridge, upper: Site): Bridge {
    const graph = this.links.graphs.of(upper.image.program);
    const calls = [this.links.calleesOf(upper), ...hopsOf(bridge).map(({ site }) => site.callees)];
    const onTheWay = [
      ...hopsOf(bridge).map(({ site }) => site.routine),
      ...calls.flatMap(({ routines }) => [...routines]),
    ];
    return upper.wasWritable || onTheWay.some((routine) => graph.mayBePatched(routine)) ? NO_BRIDGE : bridge;
  }

  /** `goal` is the lower frame's routine, if the gap is known to end there. */
  private find(goal: Routine | undefined, upper: Site): Bridge {
    if (!upper.routine || !upper.call) return NO_BRIDGE;
    const observed = ({ routine, op }: OutgoingCall): Iterable<Routine> =>
      this.observed().below(routine, op.end).callees;
    const paths = remember(this.paths, this.links.pathsFor(upper), ({ sites }) => new GapPaths(sites, observed));
    const called = this.links.calleesOf(upper);
    const seen = this.observed().below(upper.routine, upper.address);
    const starts = new Set([...called.routines, ...(called.open ? seen.callees : [])]);
    if (!goal) return this.outermostOnly(paths, called.open ? [] : [...starts], () => true);

    const search = (from: Iterable<Routine>, allows?: Allows): Paths => paths.search(from, goal, allows);
    const rivals = remember(this.rivals, paths.sites, (calls) => new Rivals(calls));
    const anywhere = (routine: Routine): number => this.observed().samples.get(routine) ?? 0;
    const isLikely = (routine: Routine): boolean => !routine.isColdPart || anywhere(routine) > 0;
    const likely = [...starts].filter(isLikely);
    const direct = search(starts);
    // Libraries have many ways to their own functions, and any is likelier than a cold part that no sample shows.
    const isFarFetched = direct.found.length > 0 && !direct.found.some(({ hops }) => isLikely(hops[0].site.routine));
    const all = isFarFetched && goal.code !== upper.code && rivals.exist(likely, goal) ? search(likely) : direct;
    const only = onlyPath(all);
    if (only) {
      const isProven = !only.leans && !called.open && !rivals.exist([...starts], goal);
      return { outer: only.hops, inner: [], standing: isProven ? "whole" : "plausible" };
    }
    // Samples in a routine that reuses the frame pointer derail, so they never show up under this caller.
    const here = (routine: Routine): number =>
      reusesFramePointer(routine) ? anywhere(routine) : (seen.samples.get(routine) ?? 0);
    if (all.found.length > 0) return narrowed(all, [anywhere, here], (allows) => search(starts, allows));

    // No sample shows what this pointer holds, but other calls through pointers may show a function that fits.
    const isUnseenPointer = called.open && called.routines.size === 0;
    let guess = isUnseenPointer ? onlyPath(search(this.observed().calledByPointer())) : undefined;
    // Or the code may hold the address of only one that does.
    if (callsC(upper.routine)) guess ??= onlyPath(search(cgoWrappersIn(upper.routine.code)));
    else if (called.open && upper.call.target === undefined) guess ??= onlyPath(search(rivals.pointedToCallers(goal)));
    if (guess) return { outer: guess.hops, inner: [], standing: "plausible" };

    const bridge = this.outermostOnly(paths, likely, ({ callees }) => callees.open);
    if (bridge === NO_BRIDGE) return this.outermostOnly(paths, [...starts], (call) => rivals.meetsPointer(call));
    // Where every caller keeps a frame, nothing can stand between a call through a pointer and a frameless leaf.
    // Beyond a change of stack there may be code of another kind, such as the wrappers between Go and C.
    const callers = bridge.outer.map(({ site }) => site.routine);
    const isClosed =
      callers.length > 0 && !callers.some(switchesStacks) && [goal, ...callers].every(neighboursKeepFramePointers);
    return isClosed ? { ...bridge, standing: "plausible" } : bridge;
  }

  /** The function whose frame the walk read, if only one can have been. */
  private outermostOnly(paths: GapPaths, starts: Routine[], fits: (site: OutgoingCall) => boolean): Bridge {
    const found = starts.flatMap((routine): Path[] => {
      const sites = paths.sites.framed(routine).filter(fits);
      return sites.length > 0 ? [{ hops: [{ site: sites[0], oneOfSeveral: sites.length > 1 }], leans: true }] : [];
    });
    return found.length > 0 ? sharedParts({ found, exhaustive: false }) : NO_BRIDGE;
  }
}

function reusesFramePointer({ ops }: Routine): boolean {
  return ops.some(({ kind }) => kind === OpKind.ClobberFrame || kind === OpKind.LoadFrame);
}
