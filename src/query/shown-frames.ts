import { halvesOf, hasFlag } from "../profile/frames.ts";
import type { Outcome, Profile, Thread } from "../profile/profile.ts";
import { NONE } from "../profile/profile.ts";
import { isTrusted, isVague } from "../profile/verdicts.ts";
import { hexOfHalves } from "../util/address.ts";

export interface Showing {
  /** Show the functions that were inlined at a frame, and each one's file and line. */
  inline?: boolean;
  /** Leave out a language runtime's own frames among the program's functions. */
  hideRuntime?: boolean;
}

export interface ShownFunction {
  /** Its row among the profile's functions. */
  id: number;
  /** The function's. Never empty: code with no name is called after its module. */
  name: string;
  /** The code's own, such as `parse.cold`, if it has one. */
  symbol?: string;
  file?: string;
  line?: number;
  /** It shares the address of the function that follows it. */
  inlined: boolean;
}

/** Innermost first. A hidden frame has none, unless it begins one of the runtime's activities. */
export function functionsAt(profile: Profile, judged: number, { inline, hideRuntime }: Showing): ShownFunction[] {
  const { judgedFrames, locations, functions, texts } = profile;
  const frame = judgedFrames.frame[judged];
  if (hideRuntime && hasFlag(profile, frame, "Runtime")) {
    const id = locations.function[profile.frames.activity[frame]];
    return id === 0 ? [] : [{ id, name: texts[functions.name[id]], symbol: texts[functions.name[id]], inlined: false }];
  }
  const isExact = inline && !isVague(judgedFrames.origin[judged], judgedFrames.evidence[judged]);
  const showsAll = isExact || hasFlag(profile, frame, "Read");
  const { inlinedInto, function: functionOf } = locations;
  const shown: ShownFunction[] = [];
  for (let at = profile.frames.location[frame]; at !== NONE; at = inlinedInto[at]) {
    const inlined = inlinedInto[at] !== NONE;
    if (inlined && !showsAll) continue;
    shown.push({
      id: functionOf[at],
      name: texts[functions.name[functionOf[at]]],
      symbol: texts[locations.name[at]] || undefined,
      file: (isExact && texts[locations.file[at]]) || undefined,
      line: (isExact && locations.line[at]) || undefined,
      inlined,
    });
  }
  return shown;
}

/** The path of a function's module, or else its script. */
export function homeOf({ functions, modules, texts }: Profile, fn: number): string {
  return texts[functions.script[fn]] || modules[functions.module[fn]].path;
}

export function hexDigitsOf(profile: Profile, frame: number, bias = 0): string {
  return hexOfHalves(...halvesOf(profile, frame, bias));
}

/** `[broken: no-frame-pointer]` for a stack that is incomplete. */
export function causeRootOf({ verdict, mainCause }: Outcome): string | undefined {
  if (isTrusted(verdict)) return undefined;
  return mainCause ? `[${verdict}: ${mainCause}]` : `[${verdict}]`;
}

export function threadName({ comm, tid }: Thread): string {
  return comm || (tid < 0 ? "[unknown]" : `:${tid}`);
}

/** The same across an exec that keeps the thread's name. */
export function threadKey({ pid, tid, comm }: Thread): string {
  return `${pid} ${tid} ${comm}`;
}
