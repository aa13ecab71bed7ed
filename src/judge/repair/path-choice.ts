/** Chooses among the paths that could fill a gap. */
import type { Hop, Path, Paths } from "../../binary/code/gap-paths.ts";
import type { Routine } from "../../binary/code/routine.ts";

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

/** If two routines were as busy as each other, one would have this many samples to the other's none 3% of the time. */
const SAMPLES_TO_STAND_OUT = 5;

export type Allows = (routine: Routine) => boolean;

/**
 * Of several paths, sets aside those that need a routine which no sample shows, such as an error path or an ifunc's
 * version for another processor, provided that many samples show the routines that remain.
 */
export function narrowed(
  all: Paths,
  evidence: ((routine: Routine) => number)[],
  searchAmong: (allows: Allows) => Paths,
): Bridge {
  let best = sharedParts(all);
  for (const samplesOf of evidence) {
    const settled = new Set(hopsOf(best).map(({ site }) => site.routine));
    const isShown = (routine: Routine, least: number): boolean => settled.has(routine) || samplesOf(routine) >= least;
    const among = searchAmong((routine) => isShown(routine, 1));
    if (among.found.length === 0) continue;
    const bridge = sharedParts(among);
    if (!hopsOf(bridge).every(({ site }) => isShown(site.routine, SAMPLES_TO_STAND_OUT))) continue;
    if (among.exhaustive && withoutColdTwins(among.found).length === 1) return { ...bridge, standing: "plausible" };
    if (hopsOf(bridge).length > hopsOf(best).length) best = bridge;
  }
  return best;
}

export function hopsOf({ outer, inner }: Bridge): Hop[] {
  return [...outer, ...inner];
}

/** A cold part is a piece of its function, so where both could be the caller, the function is. */
function withoutColdTwins(paths: Path[]): Path[] {
  const hot = paths.filter(({ hops }) => !hops[0].site.routine.isColdPart);
  const twins = paths.filter(({ hops: [cold] }) =>
    hot.some(({ hops: [first] }) => entersColdPart(first.site.routine, cold.site.routine)),
  );
  if (twins.length === 0) return paths;
  const vague = ({ hops: [first, ...rest], leans }: Path): Path => ({
    hops: [{ ...first, oneOfSeveral: true }, ...rest],
    leans,
  });
  return paths.filter((path) => !twins.includes(path)).map(vague);
}

function entersColdPart(routine: Routine, part: Routine): boolean {
  return (
    part.code === routine.code &&
    part.isColdPart &&
    routine.ops.some(({ target }) => target !== undefined && part.contains(target))
  );
}

export function onlyPath({ found, exhaustive }: Paths): Path | undefined {
  return found.length === 1 && exhaustive ? found[0] : undefined;
}

export function sharedParts({ found, exhaustive }: Paths): Bridge {
  const paths = withoutColdTwins(found);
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
