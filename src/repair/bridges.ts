/** Works out the callers that are missing between two frames. */
import type { CallSite, GapPaths, Hop, Path } from "../code/gap-paths.ts";
import type { ModuleCode } from "../code/module-code.ts";
import type { Routine } from "../code/routine.ts";
import type { Site } from "../code/sites.ts";
import { keepsFramePointers, surveyFramePointers } from "../code/survey.ts";
import { remember } from "../util/memo.ts";
import type { Links } from "../verify/links.ts";
import type { ObservedCalls } from "./observed-calls.ts";

export interface Bridge {
  /** Hops that adjoin the upper frame and hops that adjoin the lower one, each outermost first. */
  outer: Hop[];
  inner: Hop[];
  /**
   * - `whole`: the machine code allows no other path.
   * - `plausible`: the only path, given what other samples show or a call through a pointer.
   * - `open`: more may be missing between `outer` and `inner`.
   */
  standing: "whole" | "plausible" | "open";
}

const NO_BRIDGE: Bridge = { outer: [], inner: [], standing: "open" };
const FUNCTIONS_TO_SURVEY = 200;

export class Bridges {
  private readonly framedModules = new Map<ModuleCode, boolean>();

  constructor(
    private readonly links: Links,
    private readonly observed: () => ObservedCalls,
  ) {}

  between(lower: Site, upper: Site): Bridge {
    if (!upper.routine || !upper.call) return NO_BRIDGE;
    const paths = this.links.pathsFor(upper);
    const called = this.links.calleesOf(upper);
    const seen = called.open ? this.observed().under(upper.routine, upper.address) : [];
    const starts = new Set([...called.routines, ...seen]);
    if (!lower.routine || lower.isSignalReturn)
      return this.outermostOnly(paths, called.open ? [] : [...starts], () => true);

    const observedAt = ({ routine, op }: CallSite): Iterable<Routine> => this.observed().under(routine, op.end);
    const { found, exhaustive } = paths.search(starts, lower.routine, observedAt);
    if (found.length === 1 && exhaustive) {
      return { outer: found[0].hops, inner: [], standing: found[0].leans || called.open ? "plausible" : "whole" };
    }
    if (found.length > 0) return sharedParts(found, exhaustive);

    const bridge = this.outermostOnly(paths, [...starts], ({ callees }) => callees.open);
    // Where every caller keeps a frame, nothing can stand between a call through a pointer and a frameless leaf.
    const codes = [lower.routine.code, ...bridge.outer.map(({ site }) => site.routine.code)];
    const isClosed = bridge.outer.length > 0 && codes.every((code) => this.keepsFrames(code));
    return isClosed ? { ...bridge, standing: "plausible" } : bridge;
  }

  /** The function whose frame the walk read, if only one can have been. */
  private outermostOnly(paths: GapPaths, starts: Routine[], fits: (site: CallSite) => boolean): Bridge {
    const candidates = starts
      .map((routine) => paths.framedSites(routine).filter(fits))
      .filter((sites) => sites.length > 0);
    if (candidates.length !== 1) return NO_BRIDGE;
    return { ...NO_BRIDGE, outer: [{ site: candidates[0][0], oneOfSeveral: candidates[0].length > 1 }] };
  }

  private keepsFrames(code: ModuleCode): boolean {
    return remember(this.framedModules, code, () =>
      keepsFramePointers(surveyFramePointers(code.elf, FUNCTIONS_TO_SURVEY)),
    );
  }
}

function sharedParts(paths: Path[], exhaustive: boolean): Bridge {
  const shortest = Math.min(...paths.map(({ hops }) => hops.length));
  const shared = (hopAt: (hops: Hop[], index: number) => Hop, limit: number): Hop[] => {
    const hops: Hop[] = [];
    for (let index = 0; index < limit; index++) {
      const [first, ...others] = paths.map((path) => hopAt(path.hops, index));
      if (others.some(({ site }) => site.routine !== first.site.routine)) break;
      const oneOfSeveral = first.oneOfSeveral || others.some((hop) => hop.oneOfSeveral || hop.site !== first.site);
      hops.push({ site: first.site, oneOfSeveral });
    }
    return hops;
  };
  // Paths that the search did not reach may differ anywhere after the first hop.
  const outer = shared((hops, index) => hops[index], exhaustive ? shortest : 1);
  const inner = shared((hops, index) => hops[hops.length - 1 - index], exhaustive ? shortest - outer.length : 0);
  return { outer, inner: inner.reverse(), standing: "open" };
}
