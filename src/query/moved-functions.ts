/**
 * Which functions of a script are the same after an edit. Many have no name, or share one, so their place has to tell.
 * An edit moves all that follows it by the same distance, and that distance is found by vote:
 *
 *     before          after
 *      2 (anonymous)   3 (anonymous)    two pairs are one line apart, and only one pair has not moved,
 *      3 (anonymous)   4 (anonymous)    so 2 became 3, and 3 became 4
 */

import type { Profile } from "../profile/profile.ts";
import { groupBy, remember } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import type { Place } from "./counted-stacks.ts";

/** A place in a script, and the run that has it. */
export interface ScriptPlace {
  place: Place;
  profile: Profile;
}

/** What a function shares with its counterpart. Where the two differ, it is the later one's. */
export interface Counterparts {
  function: string;
  definedIn?: string;
}

interface ScriptFunction {
  /** Without the place by which a function with no name is called. */
  name: string;
  line: number;
  column: number;
  places: Place[];
}

interface Script {
  path: string;
  checksums: Set<string | undefined>;
  functions: Map<string, ScriptFunction>;
}

type Pair = [before: ScriptFunction, after: ScriptFunction];

const ANONYMOUS = "(anonymous)";
const LONGEST_LINE = 2 ** 26;

const positionOf = ({ line, column }: ScriptFunction): number => line * LONGEST_LINE + column;
const distanceOf = ([before, after]: Pair): number => positionOf(after) - positionOf(before);

/** For the scripts of one file name. Places that are the same function get the same object. */
export function matchScriptFunctions(sides: [ScriptPlace[], ScriptPlace[]]): Map<Place, Counterparts> {
  const rows: { path: string; shown: ScriptFunction; places: Place[] }[] = [];
  for (const [before, after] of pairScripts(scriptsOf(sides[0]), scriptsOf(sides[1]))) {
    const earlier = new Map(before && after && pairFunctions(before, after).map(([old, current]) => [current, old]));
    const paired = new Set(earlier.values());
    for (const { path, functions } of [before ?? [], after ?? []].flat())
      for (const shown of functions.values())
        if (!paired.has(shown))
          rows.push({ path, shown, places: [...shown.places, ...(earlier.get(shown)?.places ?? [])] });
  }
  const matched = new Map<Place, Counterparts>();
  for (const [name, namesakes] of groupBy(rows, ({ shown }) => shown.places[0].function)) {
    const forms: ((row: (typeof rows)[number]) => string)[] = [
      ({ path, shown }) => `${basename(path)}:${shown.line}`,
      ({ path, shown }) => `${basename(path)}:${shown.line}:${shown.column}`,
      ({ path, shown }) => `${path}:${shown.line}:${shown.column}`,
    ];
    const form = forms.find((each) => new Set(namesakes.map(each)).size === namesakes.length);
    for (const [at, row] of namesakes.entries()) {
      const names = { function: name, ...(namesakes.length > 1 && { definedIn: form?.(row) ?? `#${at + 1}` }) };
      for (const place of row.places) matched.set(place, names);
    }
  }
  return matched;
}

function scriptsOf(places: readonly ScriptPlace[]): Script[] {
  const scripts = new Map<string, Script>();
  for (const { place, profile } of places) {
    const path = place.module;
    const script = remember(scripts, path, (): Script => ({ path, checksums: new Set(), functions: new Map() }));
    const [line, column] = [profile.functions.line[place.functionId], profile.functions.column[place.functionId]];
    const name = place.function.startsWith(ANONYMOUS) ? ANONYMOUS : place.function;
    script.checksums.add(profile.sourceChecksums?.[path] || undefined);
    remember(script.functions, `${line} ${column} ${name}`, () => ({ name, line, column, places: [] })).places.push(
      place,
    );
  }
  return [...scripts.values()];
}

/** A project has many an index.js, and may be checked out elsewhere. So the paths that end most alike are paired. */
function pairScripts(before: Script[], after: Script[]): [Script | undefined, Script | undefined][] {
  const likeness = (one: Script, other: Script): number => {
    const [first, second] = [one, other].map(({ path }) => path.split("/").reverse());
    const unlike = first.findIndex((part, at) => part !== second[at]);
    return unlike < 0 ? Number.MAX_VALUE : unlike;
  };
  const candidates = before.flatMap((old) => after.map((current) => ({ old, current, like: likeness(old, current) })));
  const [gone, added] = [new Set(before), new Set(after)];
  const pairs: [Script | undefined, Script | undefined][] = [];
  for (const { old, current } of candidates.sort((a, b) => b.like - a.like))
    if (gone.has(old) && added.delete(current) && gone.delete(old)) pairs.push([old, current]);
  for (const old of gone) pairs.push([old, undefined]);
  for (const current of added) pairs.push([undefined, current]);
  return pairs;
}

function pairFunctions(before: Script, after: Script): Pair[] {
  const [old, current] = [before, after].map(({ functions }) => groupBy(functions.values(), ({ name }) => name));
  const checksums = new Set([...before.checksums, ...after.checksums]);
  const isUnchanged = checksums.size === 1 && !checksums.has(undefined);
  const [byName, candidates]: Pair[][] = [[], []];
  for (const [name, olds] of old) {
    const currents = current.get(name) ?? [];
    if (!isUnchanged && name !== ANONYMOUS && olds.length === 1 && currents.length === 1)
      byName.push([olds[0], currents[0]]);
    else
      for (const one of olds)
        for (const other of currents) {
          const [isSameLine, isSameColumn] = [one.line === other.line, one.column === other.column];
          // The script itself is a function too, and stays at its start.
          const mayMove = !isUnchanged && [one, other].every(({ line, column }) => line > 1 || column > 1);
          if (mayMove ? isSameLine || isSameColumn : isSameLine && isSameColumn) candidates.push([one, other]);
        }
  }
  return [...byName, ...byVote(candidates, byName)];
}

function byVote(candidates: Pair[], known: readonly Pair[]): Pair[] {
  const votes = new Map<number, number>();
  for (const pair of [...known, ...candidates])
    if (pair[0].line > 1 || pair[0].column > 1) votes.set(distanceOf(pair), (votes.get(distanceOf(pair)) ?? 0) + 1);
  const votesOf = (pair: Pair): number => votes.get(distanceOf(pair)) ?? 0;
  candidates.sort((a, b) => votesOf(b) - votesOf(a) || Math.abs(distanceOf(a)) - Math.abs(distanceOf(b)));
  const ordered = known.toSorted(([a], [b]) => positionOf(a) - positionOf(b));
  const taken = new Set<ScriptFunction>();
  return candidates.filter((pair) => {
    const [before, after] = pair;
    if (taken.has(before) || taken.has(after)) return false;
    const at = ordered.findLastIndex(([other]) => positionOf(other) <= positionOf(before)) + 1;
    const [above, below] = [ordered[at - 1], ordered[at]];
    const movedLike = (other: Pair | undefined): boolean =>
      other !== undefined && distanceOf(other) === distanceOf(pair);
    const isInOrder =
      !(above && positionOf(above[1]) > positionOf(after)) && !(below && positionOf(below[1]) < positionOf(after));
    // Between two functions that moved together, no line was added or taken away.
    const breaksRank = above && below && distanceOf(above) === distanceOf(below) && before.line !== after.line;
    if (!(movedLike(above) || movedLike(below) || (isInOrder && !breaksRank))) return false;
    ordered.splice(at, 0, pair);
    taken.add(before).add(after);
    return true;
  });
}
