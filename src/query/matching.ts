/** Which functions of two recordings are the same, although the program was rebuilt, renamed or run again. */

import { remember } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import { type CountedStacks, isUnnamed, type Place } from "./counted-stacks.ts";
import type { KeyOf } from "./sums.ts";

/** What compilers add to the names of a function's clones and parts, and what a demangler makes of that. */
const CLONE_SUFFIX =
  /(\.(isra|constprop|part|cold|lto_priv|localalias|specialized|__uniq)(\.\d+)?| \[clone [^\]]*\])+$/;
/** Two modules of different names are one if they share this much of the functions of the smaller. */
const LEAST_OVERLAP = 0.5;

/** Without a library's version, a JIT map's process id, or a kernel module's compression. */
function stemOf(module: string): string {
  return basename(module)
    .replace(/ \(deleted\)$/, "")
    .replace(/^perf-\d+\.map$/, "perf.map")
    .replace(/(-[\d.]+)?\.so(\.[\d.]+)?$/, ".so")
    .replace(/\.ko(\.\w+)?$/, ".ko");
}

/** Without a clone's suffix, so that the parts of a function count as one. */
function plainName({ function: name }: Place): string {
  return name.replace(CLONE_SUFFIX, "");
}

function namesByStem({ places }: CountedStacks): Map<string, Set<string>> {
  const names = new Map<string, Set<string>>();
  for (const place of places) {
    const known = remember(names, stemOf(place.module), () => new Set<string>());
    if (!isUnnamed(place)) known.add(plainName(place));
  }
  return names;
}

/** For the modules that only the first recording has: the one that only the second has with the same functions. */
function renamedModules(before: CountedStacks, after: CountedStacks): Map<string, string> {
  const [old, current] = [namesByStem(before), namesByStem(after)];
  const gone = new Map([...old].filter(([stem]) => !current.has(stem)));
  const renamed = new Map<string, string>();
  for (const [stem, names] of current) {
    if (old.has(stem)) continue;
    let [best, bestOverlap] = [undefined as string | undefined, LEAST_OVERLAP];
    for (const [candidate, others] of gone) {
      const overlap = [...names].filter((name) => others.has(name)).length / Math.min(names.size, others.size);
      if (overlap >= bestOverlap) [best, bestOverlap] = [candidate, overlap];
    }
    if (best === undefined) continue;
    gone.delete(best);
    renamed.set(best, stem);
  }
  return renamed;
}

export class Matching {
  /** For each side, a key that a function shares with its counterpart. */
  readonly keys: [KeyOf, KeyOf];
  /** The modules that are the same build in both. */
  private readonly unchanged: Set<string>;

  constructor(before: CountedStacks, after: CountedStacks) {
    const renamed = renamedModules(before, after);
    const idsBefore = new Map(before.profile.modules.map(({ path, buildId }) => [path, buildId]));
    const same = after.profile.modules.filter(
      ({ path, buildId }) => buildId !== undefined && idsBefore.get(path) === buildId,
    );
    this.unchanged = new Set(same.map(({ path }) => path));
    const keyOf = (stem: string, place: Place): string => `${stem}\0${this.commonName(place) ?? ""}`;
    this.keys = [
      (place) => keyOf(renamed.get(stemOf(place.module)) ?? stemOf(place.module), place),
      (place) => keyOf(stemOf(place.module), place),
    ];
  }

  nameOf(place: Place): string {
    return this.commonName(place) ?? (place.function.startsWith("[") ? place.function : `[${basename(place.module)}]`);
  }

  /** An offset means nothing in another build, so there all the code without names counts as one function. */
  private commonName(place: Place): string | undefined {
    return isUnnamed(place) && !this.unchanged.has(place.module) ? undefined : plainName(place);
  }
}
