/** Which functions of two recordings are the same, although the program was rebuilt, renamed or run again. */

import type { Profile } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import { type CountedStacks, isUnnamed, type Place } from "./counted-stacks.ts";
import type { KeyOf } from "./sums.ts";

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

/** Without what differs between runs: the JVM numbers a lambda's class, and adds its address. */
function plainName({ function: name }: Place): string {
  return name.replace(/\$\$Lambda(\$\d+)?[/.]0x[\da-f]+/g, "$$$$Lambda");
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
  private readonly marks = new Map<Place, string>();

  constructor(before: CountedStacks, after: CountedStacks) {
    const renamed = renamedModules(before, after);
    const idsBefore = new Map(before.profile.modules.map(({ path, buildId }) => [path, buildId]));
    const same = after.profile.modules.filter(
      ({ path, buildId }) => buildId !== undefined && idsBefore.get(path) === buildId,
    );
    this.unchanged = new Set(same.map(({ path }) => path));
    const stems = [
      (place: Place) => renamed.get(stemOf(place.module)) ?? stemOf(place.module),
      (place: Place) => stemOf(place.module),
    ];
    const groups = new Map<string, [Place[], Place[]]>();
    for (const [side, { places }] of [before, after].entries()) {
      for (const place of places)
        remember(groups, `${stems[side](place)}\0${this.commonName(place) ?? ""}`, (): [Place[], Place[]] => [[], []])[
          side
        ].push(place);
    }
    const keys = new Map<Place, string>();
    for (const [key, sides] of groups) {
      const marks = matchNamesakes(sides, [before.profile, after.profile]);
      for (const place of sides.flat()) {
        keys.set(place, `${key}\0${marks?.get(place) ?? ""}`);
        if (marks) this.marks.set(place, marks.get(place) as string);
      }
    }
    const keyOf = (place: Place): string => keys.get(place) as string;
    this.keys = [keyOf, keyOf];
  }

  namesOf(place: Place): { function: string; definedIn?: string } {
    const name =
      this.commonName(place) ?? (place.function.startsWith("[") ? place.function : `[${basename(place.module)}]`);
    return { function: name, ...(this.marks.has(place) && { definedIn: this.marks.get(place) }) };
  }

  /** An offset means nothing in another build, so there all the code without names counts as one function. */
  private commonName(place: Place): string | undefined {
    return isUnnamed(place) && !this.unchanged.has(place.module) ? undefined : plainName(place);
  }
}

/**
 * For the functions of one name: a mark that each shares with its counterpart. Undefined if they cannot be told apart, or
 * need not be. Lines move between builds, so those of one file are matched in their order.
 */
function matchNamesakes(sides: [Place[], Place[]], profiles: [Profile, Profile]): Map<Place, string> | undefined {
  if (sides.every((places) => places.length < 2)) return undefined;
  const [before, after] = sides.map((places, side) => {
    const {
      functions: { file, line },
      texts,
    } = profiles[side];
    return places
      .map((place) => ({ place, file: basename(texts[file[place.functionId]]), line: line[place.functionId] }))
      .sort((a, b) => a.line - b.line);
  });
  const all = [...before, ...after];
  if (all.every(({ file }) => file === "")) return undefined;
  // Only debug information says where a global function is, and it is read only where the name is in doubt.
  for (const [own, other] of [
    [before, after],
    [after, before],
  ]) {
    const unmatched = other.filter(({ file }) => !own.some((each) => each.file === file));
    for (const each of own) if (each.file === "" && unmatched.length === 1) each.file = unmatched[0].file;
  }
  const marks = new Map<Place, string>();
  for (const file of new Set(all.map((each) => each.file))) {
    const [old, current] = [before, after].map((side) => side.filter((each) => each.file === file));
    const [fewer, more] = old.length <= current.length ? [old, current] : [current, old];
    const markOf = ({ line }: { line: number }): string => (more.length > 1 ? `${file}:${line}` : file || "global");
    const nearest = (line: number) =>
      more.reduce((best, each) => (Math.abs(each.line - line) < Math.abs(best.line - line) ? each : best));
    for (const each of more) marks.set(each.place, markOf(each));
    for (const [at, { place, line }] of fewer.entries())
      marks.set(place, markOf(fewer.length === more.length ? more[at] : nearest(line)));
  }
  return marks;
}
