/** Which functions of two recordings are the same, although the program was rebuilt, renamed or run again. */

import { remember } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import { type CountedStacks, isUnnamed, type Place } from "./counted-stacks.ts";
import { type Counterparts, matchScriptFunctions, type ScriptPlace } from "./moved-functions.ts";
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

function namesByStem(runs: readonly CountedStacks[]): Map<string, Set<string>> {
  const names = new Map<string, Set<string>>();
  for (const place of runs.flatMap(({ places }) => places)) {
    const known = remember(names, stemOf(place.module), () => new Set<string>());
    if (!isUnnamed(place)) known.add(plainName(place));
  }
  return names;
}

/** For the modules that only the first recording has: the one that only the second has with the same functions. */
function renamedModules(before: readonly CountedStacks[], after: readonly CountedStacks[]): Map<string, string> {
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

function unchangedModules(before: readonly CountedStacks[], after: readonly CountedStacks[]): Set<string> {
  const [old, current] = [before, after].map((runs) => runs.flatMap(({ profile }) => profile.modules));
  const builds = new Map<string, Set<string | undefined>>();
  for (const { path, buildId } of [...old, ...current]) remember(builds, path, () => new Set()).add(buildId);
  const inBoth = new Set(old.map(({ path }) => path));
  const same = current.filter(
    ({ path, buildId }) => buildId !== undefined && inBoth.has(path) && builds.get(path)?.size === 1,
  );
  return new Set(same.map(({ path }) => path));
}

/** A function of one side, with its place in each run that has it. */
interface Definition {
  file: string;
  line: number;
  places: Place[];
}

export class Matching {
  private readonly keys = new Map<Place, string>();
  /** A key that a function shares with its counterparts in every run. */
  readonly keyOf: KeyOf = (place) => this.keys.get(place) as string;
  /** The modules that are the same build in all. */
  private readonly unchanged: Set<string>;
  private readonly marks = new Map<Place, string>();
  private readonly scriptNames = new Map<Place, Counterparts>();

  constructor(before: readonly CountedStacks[], after: readonly CountedStacks[]) {
    const renamed = renamedModules(before, after);
    this.unchanged = unchangedModules(before, after);
    const groups = new Map<string, [Definition[], Definition[]]>();
    const scripts = new Map<string, [ScriptPlace[], ScriptPlace[]]>();
    for (const [side, runs] of [before, after].entries()) {
      for (const { places, profile } of runs) {
        for (const place of places) {
          const stem = (side === 0 && renamed.get(stemOf(place.module))) || stemOf(place.module);
          if (profile.functions.script[place.functionId] !== 0) {
            remember(scripts, stem, (): [ScriptPlace[], ScriptPlace[]] => [[], []])[side].push({ place, profile });
            continue;
          }
          const name = this.commonName(place);
          const known = remember(groups, `${stem}\0${name ?? ""}`, (): [Definition[], Definition[]] => [[], []])[side];
          const file = basename(profile.texts[profile.functions.file[place.functionId]]);
          const line = profile.functions.line[place.functionId];
          const same = known.find((each) => name === undefined || (each.file === file && each.line === line));
          if (same) same.places.push(place);
          else known.push({ file, line, places: [place] });
        }
      }
    }
    for (const [stem, sides] of scripts) {
      for (const [place, names] of matchScriptFunctions(sides)) {
        this.keys.set(place, `${stem}\0${names.function}\0${names.definedIn ?? ""}`);
        this.scriptNames.set(place, names);
      }
    }
    for (const [key, sides] of groups) {
      const marks = matchNamesakes(sides);
      for (const definition of sides.flat()) {
        for (const place of definition.places) {
          this.keys.set(place, `${key}\0${marks?.get(definition) ?? ""}`);
          if (marks) this.marks.set(place, marks.get(definition) as string);
        }
      }
    }
  }

  namesOf(place: Place): { function: string; definedIn?: string } {
    const inScript = this.scriptNames.get(place);
    if (inScript) return inScript;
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
function matchNamesakes(sides: [Definition[], Definition[]]): Map<Definition, string> | undefined {
  if (sides.every((definitions) => definitions.length < 2)) return undefined;
  const [before, after] = sides.map((definitions) => definitions.sort((a, b) => a.line - b.line));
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
  const marks = new Map<Definition, string>();
  for (const file of new Set(all.map((each) => each.file))) {
    const [old, current] = [before, after].map((side) => side.filter((each) => each.file === file));
    const [fewer, more] = old.length <= current.length ? [old, current] : [current, old];
    const markOf = ({ line }: { line: number }): string => (more.length > 1 ? `${file}:${line}` : file || "global");
    const nearest = (line: number) =>
      more.reduce((best, each) => (Math.abs(each.line - line) < Math.abs(best.line - line) ? each : best));
    for (const each of more) marks.set(each, markOf(each));
    for (const [at, each] of fewer.entries())
      marks.set(each, markOf(fewer.length === more.length ? more[at] : nearest(each.line)));
  }
  return marks;
}
