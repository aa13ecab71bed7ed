/** A profile without some functions. What they cost goes to their callers. */

import type { Warn } from "../util/errors.ts";
import { remember } from "../util/memo.ts";
import { basename } from "../util/text.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { hasFlag, locationsOf } from "./frames.ts";
import { isPlumbing, isStandardLibrary, isStartUp } from "./plumbing.ts";
import { NONE, type Profile, type View } from "./profile.ts";
import { type Columns, emptyTable, rowsWhere, selectRows, tableFrom, withParts } from "./tables.ts";
import { isVague } from "./verdicts.ts";

export interface Hiding {
  /** Each is a function's or a module's name, or else a regular expression that is looked for in those. */
  hide?: readonly string[];
  /** Hide schedulers and other plumbing. A language runtime's own frames are left to `functionsAt`. */
  hideRuntime?: boolean;
}

const Hidden = { No: 0, ByPattern: 1, AsPlumbing: 2 } as const;

/**
 * `inline` says whether inlined functions will be shown. Plumbing needs them in any case, since the program's closures
 * are often inlined into it, and then take its place.
 */
export function withHidden(
  profile: Profile,
  { hide = [], hideRuntime }: Hiding,
  inline: boolean,
  warn?: Warn,
): Profile {
  if (hide.length === 0 && !hideRuntime) return profile;
  const { functions, texts, frames } = profile;
  const hidden = Uint8Array.from(functions.name, (name) =>
    hideRuntime && isPlumbing(texts[name]) ? Hidden.AsPlumbing : Hidden.No,
  );
  if (hideRuntime && !hidden.some(Boolean) && !frames.flags.some((_, frame) => hasFlag(profile, frame, "Runtime")))
    warn?.("--hide-runtime hid nothing, as no frame is a known runtime's; --hide PATTERN hides any function or module");
  for (const pattern of hide) {
    const matching = functionsMatching(profile, pattern);
    if (matching.length === 0) warn?.(`--hide ${pattern} matches no function or module`);
    for (const id of matching) hidden[id] = Hidden.ByPattern;
  }
  if (!hidden.some(Boolean)) return profile;
  const { locations, location, hiddenFrames } = withoutLocations(profile, hidden, inline);
  const { stacks, newStackOf } = withoutFrames(profile, hiddenFrames, location);
  const { traces, tailCalls } = profile;
  return withParts(profile, {
    locations: () => locations,
    frames: () => withParts(frames, { location: () => location }),
    stacks: () => stacks,
    traces: () =>
      withParts(traces, {
        recordedStack: () => newStackOf.recorded,
        repairedStack: () => newStackOf.repaired,
      }),
    wakers: () => withParts(profile.wakers, { stack: () => newStackOf.wakers }),
    tailCalls: () => {
      const isShown = (row: number): boolean => !hiddenFrames[tailCalls.judgedFrame[row]];
      return selectRows("tailCalls", tailCalls, rowsWhere(tailCalls.length, isShown));
    },
  });
}

function functionsMatching({ functions, modules, texts }: Profile, pattern: string): Int32Array {
  const namesOf = (id: number): string[] => {
    const { kind, path: modulePath } = modules[functions.module[id]];
    const path = texts[functions.script[id]] || modulePath;
    // A folder's name would match much by accident.
    const place = [basename(path), pattern.includes("/") ? path : "", kind === "kernel" ? "[kernel]" : ""];
    return [texts[functions.name[id]], texts[functions.package[id]], ...place].filter(Boolean);
  };
  const where = (test: (name: string) => boolean): Int32Array =>
    rowsWhere(functions.length, (id) => id > 0 && namesOf(id).some(test));
  const exact = where((name) => name === pattern);
  if (exact.length > 0) return exact;
  const expression = expressionOf(pattern);
  return where((name) => name.includes(pattern) || expression.test(name));
}

/** What is no regular expression, as `*alloc*` and `libstdc++` are not, is plain text in which `*` is anything. */
function expressionOf(pattern: string): RegExp {
  const plain = new RegExp(pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*"));
  try {
    // `[vdso]` is a module, and not one of four letters.
    return /^\[[^\]]*\]$/.test(pattern) ? plain : new RegExp(pattern);
  } catch {
    return plain;
  }
}

/** Each frame's inlined functions without the hidden ones, and by judged frame how it is hidden if none is left. */
function withoutLocations(
  profile: Profile,
  hidden: Uint8Array,
  inline: boolean,
): { locations: Profile["locations"]; location: Int32Array; hiddenFrames: Uint8Array } {
  const { frames, locations, functions, texts } = profile;
  const { function: functionOf, inlinedInto } = locations;
  const isStandard = Uint8Array.from(functions.name, (name) => Number(isStandardLibrary(texts[name])));
  /** The new rows: a row to copy, and what it is inlined into. */
  const added = new TupleTable();
  const firstCopy = new Map<string, number>();
  const location = frames.location.slice();
  const physicals = new Uint8Array(frames.length);
  for (let frame = 0; frame < frames.length; frame++) {
    const chain = locationsOf(profile, frame).reverse();
    if (!chain.some((at) => hidden[functionOf[at]])) continue;
    const physical = hidden[functionOf[chain[0]]];
    let [kept, caller]: number[] = [NONE, Hidden.No];
    for (const at of physical === Hidden.ByPattern && !inline && !hasFlag(profile, frame, "Read") ? [] : chain) {
      // The atomics and options that plumbing inlines are part of it.
      caller =
        hidden[functionOf[at]] || (caller === Hidden.AsPlumbing && isStandard[functionOf[at]] ? caller : Hidden.No);
      if (caller) continue;
      const key = `${functionOf[at]} ${locations.name[at]} ${locations.file[at]} ${locations.line[at]}`;
      kept =
        locations.length +
        added.intern(
          remember(firstCopy, key, () => at),
          kept,
          0,
        );
    }
    physicals[frame] = physical;
    if (kept !== NONE) location[frame] = kept;
  }
  const { frame: frameOf, origin, evidence } = profile.judgedFrames;
  const hiddenFrames = Uint8Array.from(frameOf, (frame, judged) =>
    location[frame] === frames.location[frame] || isVague(origin[judged], evidence[judged])
      ? physicals[frame]
      : Hidden.No,
  );
  const longer = tableFrom("locations", locations.length + added.size, (column, { type }) => {
    const [old, values] = [(locations as unknown as Columns)[column], new type(locations.length + added.size)];
    values.set(old);
    for (let row = 0; row < added.size; row++)
      values[locations.length + row] = old === inlinedInto ? added.second(row) : old[added.first(row)];
    return values;
  });
  return { locations: longer, location, hiddenFrames };
}

function withoutFrames(
  profile: Profile,
  hiddenFrames: Uint8Array,
  location: Int32Array,
): { stacks: Profile["stacks"]; newStackOf: Record<View | "wakers", Int32Array> } {
  const { traces, functions, locations, texts, frames } = profile;
  const [{ parent, judgedFrame, length }, { frame: frameOf }] = [profile.stacks, profile.judgedFrames];
  const isStart = Uint8Array.from(functions.name, (name) => Number(isStartUp(texts[name])));
  const kept = new TupleTable();
  // By old stack, plus one: what is left of it, and whether any of that is the program's.
  const [left, hasProgram] = [new Int32Array(length + 1).fill(NONE), new Uint8Array(length + 1)];
  for (let stack = 0; stack < length; stack++) {
    const [judged, outer] = [judgedFrame[stack], parent[stack]];
    const frame = frameOf[judged];
    let base = left[outer + 1];
    hasProgram[stack + 1] = hasProgram[outer + 1];
    left[stack + 1] = base;
    if (hiddenFrames[judged]) continue;
    // A thread that waits in a scheduler runs other jobs meanwhile, so one line can seem to call itself many times over.
    const followsPlumbing = base !== NONE && hiddenFrames[judgedFrame[outer]] === Hidden.AsPlumbing;
    if (followsPlumbing && location[frameOf[kept.second(base)]] === location[frame]) base = kept.first(base);
    left[stack + 1] = kept.intern(base, judged, 0);
    if (!isStart[locations.function[frames.location[frame]]]) hasProgram[stack + 1] = 1;
  }
  /** What has no caller to be charged to stays, as an idle worker's search for a job does. */
  const newStack = (stack: number): number => {
    const how = stack === NONE ? Hidden.No : hiddenFrames[judgedFrame[stack]];
    const isAlone = how === Hidden.AsPlumbing ? !hasProgram[stack + 1] : how && left[stack + 1] === NONE;
    return isAlone ? kept.intern(left[stack + 1], judgedFrame[stack], 0) : left[stack + 1];
  };
  const newStackOf = {
    recorded: traces.recordedStack.map(newStack),
    repaired: traces.repairedStack.map(newStack),
    wakers: profile.wakers.stack.map(newStack),
  };
  const stacks = emptyTable("stacks", kept.size);
  for (let stack = 0; stack < kept.size; stack++) {
    stacks.parent[stack] = kept.first(stack);
    stacks.judgedFrame[stack] = kept.second(stack);
  }
  return { stacks, newStackOf };
}
