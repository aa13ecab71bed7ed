/** What a row calls a function, so that no two rows look alike. */
import type { Profile } from "../profile/profile.ts";
import { groupBy } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import type { CountedStacks, Place } from "./counted-stacks.ts";
import { homeOf } from "./shown-frames.ts";

export interface FunctionNames {
  function: string;
  module: string;
  space: "user" | "kernel";
  /** If another row has its name and module: what tells the two apart, such as `json.c`. */
  definedIn?: string;
  /** The functions with the same code, which the linker folded into one. */
  otherNames?: string[];
}

/** `parse (json.c)`, which `--callers` takes too. */
export function fullName({ function: name, definedIn }: Pick<FunctionNames, "function" | "definedIn">): string {
  return definedIn ? `${name} (${definedIn})` : name;
}

/** Gives the fields that say which function a place is in. */
export function functionNames({ profile, places }: CountedStacks): (place: Place) => FunctionNames {
  const marks = namesakeMarks(
    profile,
    places.map(({ functionId }) => functionId),
  );
  const {
    texts,
    functions: { otherNames },
  } = profile;
  return ({ functionId: id, function: name, module, space }) => ({
    function: name,
    module,
    space,
    ...(marks.has(id) && { definedIn: marks.get(id) }),
    ...(otherNames[id] !== 0 && { otherNames: texts[otherNames[id]].split("\n") }),
  });
}

/** By function, for those of these that share a name and a module: what tells them apart, such as `json.c`. */
export function namesakeMarks(profile: Profile, ids: Iterable<number>): Map<number, string> {
  const {
    functions: { name, file, line, column },
    texts,
  } = profile;
  const groups = groupBy(new Set(ids), (id) => `${name[id]} ${homeOf(profile, id)}`);
  const forms = [
    (id: number) => basename(texts[file[id]]),
    (id: number) => `${basename(texts[file[id]])}:${line[id]}`,
    (id: number) => `${texts[file[id]]}:${line[id]}`,
    (id: number) => `${basename(texts[file[id]])}:${line[id]}:${column[id]}`,
  ];
  const marks = new Map<number, string>();
  for (const group of groups.values()) {
    if (group.length === 1) continue;
    const form = forms.find((each) => new Set(group.map(each)).size === group.length);
    for (const [at, id] of group.entries()) marks.set(id, form ? form(id) || "global" : `#${at + 1}`);
  }
  return marks;
}
