/** Where in one function the weight lies. The types are the shape of `annotate --json`. */
import { instructionOffsetOf } from "../profile/frames.ts";
import { type FunctionCode, framesIn, type ListedInstruction, type SourceFile } from "../profile/function-code.ts";
import { NONE } from "../profile/profile.ts";
import { isVague } from "../profile/verdicts.ts";
import { remember } from "../util/memo.ts";
import { lastAtMost } from "../util/search.ts";
import { basename } from "../util/text.ts";
import type { CountedStacks } from "./counted-stacks.ts";
import { type FunctionNames, fullName, functionNames } from "./function-names.ts";
import { choose } from "./relatives.ts";
import { functionsAt, homeOf } from "./shown-frames.ts";
import type { ReportUnit, Subject } from "./subject.ts";
import { byFunction, type Sums, sumBy } from "./sums.ts";
import type { Weight } from "./weights.ts";

export interface Amounts {
  /** The weight of the stacks that end here, and of those that pass through. */
  self: number;
  total: number;
}

export interface AnnotatedLine extends Amounts {
  file: string;
  line: number;
  /** Null if the source is missing, or is not the one that was built. */
  text: string | null;
  /** The function that the line is in, if that was inlined into the annotated one. */
  inlined?: string;
}

export interface AnnotatedInstruction extends Omit<ListedInstruction, "offset" | "size">, Amounts {
  /** The routine that holds it: the function, a part such as `parse.cold`, or the function that it was inlined into. */
  routine: string;
}

/** `self` counts the code that was inlined into the function. Its inlined copies count too. */
export interface Annotation extends Amounts {
  schemaVersion: 1;
  file: string;
  event: string | null;
  weight: Weight;
  unit: ReportUnit;
  /** The weight of all samples. */
  profileTotal: number;
  function: string;
  module: string;
  /** The function's own in order, and then those of each inlined function, heaviest first. */
  lines: AnnotatedLine[];
  instructions: AnnotatedInstruction[];
  /** What is at no line, or at no instruction: such as a frame that repair added, which may be any of several calls. */
  withoutLine: Amounts;
  withoutInstruction: Amounts;
  sources: Omit<SourceFile, "lines">[];
  warnings: string[];
}

/** Counts each stack once, however often it passes. */
class Counter implements Amounts {
  self = 0;
  total = 0;
  private lastTrace = NONE;

  add(trace: number, weight: number): void {
    if (trace !== this.lastTrace) this.total += weight;
    this.lastTrace = trace;
  }
}

/** What a frame of the function counts in. `own` gets the self weight if the stack ends there. */
interface Counters {
  own: Counter[];
  passed: Counter[];
}

type CountedLine = Omit<AnnotatedLine, keyof Amounts | "text"> & { counter: Counter };

const amountsIn = ({ self, total }: Amounts): Amounts => ({ self, total });

/**
 * The functions that a name can mean. There are several if several modules have it: a script's come first, and then the
 * heaviest. `main (app.py)` means only that module's.
 */
export function functionsNamed(stacks: CountedStacks, wanted: string): (FunctionNames & { functionId: number })[] {
  const namesOf = functionNames(stacks);
  const [sums] = sumBy(stacks, [byFunction]);
  const isScript = ({ place }: Sums): number => Number(stacks.profile.functions.script[place.functionId] !== 0);
  const ranked = [...sums.values()].sort((a, b) => isScript(b) - isScript(a) || b.total - a.total);
  const all = ranked.map(({ place }) => ({ ...namesOf(place), functionId: place.functionId }));
  const inModule = all.filter((each) =>
    [each.module, basename(each.module)].some((name) => wanted === `${fullName(each)} (${name})`),
  );
  return inModule.length > 0 ? inModule : [...choose(all, wanted, "")];
}

export function annotate(subject: Subject, functionId: number, code: FunctionCode): Annotation {
  const { profile, stacks } = subject;
  const { frame: frameOf, origin, evidence } = profile.judgedFrames;
  const [whole, withoutLine, withoutInstruction] = [new Counter(), new Counter(), new Counter()];
  const lines = new Map<string, CountedLine>();
  const routines = code.routines.map((routine) => ({
    ...routine,
    offsets: routine.instructions.map(({ offset }) => offset),
    counters: routine.instructions.map(() => new Counter()),
  }));
  const instructionAt = (frame: number): Counter | undefined => {
    const offset = instructionOffsetOf(profile, frame);
    for (const { module, offsets, instructions, counters } of routines) {
      const at = module === profile.frames.module[frame] ? lastAtMost(offsets, offset) : -1;
      if (at >= 0 && offset < offsets[at] + instructions[at].size) return counters[at];
    }
    return undefined;
  };
  const countersOf = (judged: number): Counters | undefined => {
    const chain = functionsAt(profile, judged, { ...stacks.counting, inline: true });
    const inside = chain.slice(0, chain.findLastIndex(({ id }) => id === functionId) + 1);
    if (inside.length === 0) return undefined;
    const [innermost, ...outer] = inside.map(({ id, name, file, line }) => {
      if (!file || !line) return undefined;
      const inlined = id === functionId ? undefined : name;
      const key = `${line} ${file}\n${inlined ?? ""}`;
      return remember(lines, key, () => ({ file, line, ...(inlined && { inlined }), counter: new Counter() })).counter;
    });
    const known = [innermost, ...outer].filter((counter) => counter !== undefined);
    const instruction = isVague(origin[judged], evidence[judged]) ? undefined : instructionAt(frameOf[judged]);
    return { own: [whole, known[0] ?? withoutLine, instruction ?? withoutInstruction], passed: known.slice(1) };
  };
  count(stacks, new Set(framesIn(profile, functionId)), countersOf);

  const instructions = routines
    .map((routine) => ({ ...routine, total: routine.counters.reduce((sum, { total }) => sum + total, 0) }))
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total)
    .flatMap(({ name, instructions, counters }) =>
      instructions.map(({ offset, size, ...rest }, at) => ({ ...rest, ...amountsIn(counters[at]), routine: name })),
    );
  const annotated = lineRows(
    [...lines.values()].filter(({ counter }) => counter.total > 0),
    code,
  );
  const files = new Set(annotated.map(({ file }) => file));
  return {
    schemaVersion: 1,
    file: subject.file,
    event: subject.event?.name ?? null,
    weight: subject.weight,
    unit: subject.unit,
    profileTotal: subject.total,
    function: profile.texts[profile.functions.name[functionId]],
    module: homeOf(profile, functionId),
    ...amountsIn(whole),
    lines: annotated,
    instructions,
    withoutLine: amountsIn(withoutLine),
    withoutInstruction: amountsIn(instructions.length > 0 ? withoutInstruction : whole),
    sources: code.sources.filter(({ file }) => files.has(file)).map(({ file, path, state }) => ({ file, path, state })),
    warnings: [...subject.warnings],
  };
}

function count(stacks: CountedStacks, frames: Set<number>, countersOf: (judged: number) => Counters | undefined): void {
  const { profile, labels, stackOf, weightOf, isCounted } = stacks;
  const { parent, judgedFrame, length } = profile.stacks;
  const counters = Array.from(profile.judgedFrames.frame, (frame, judged) =>
    labels[judged] && frames.has(frame) ? countersOf(judged) : undefined,
  );
  // By stack, plus one: the nearest that has a frame of the function, itself included.
  const nearest = new Int32Array(length + 1).fill(NONE);
  for (let stack = 0; stack < length; stack++)
    if (isCounted[stack]) nearest[stack + 1] = counters[judgedFrame[stack]] ? stack : nearest[parent[stack] + 1];
  for (const trace of stacks.traces) {
    let leaf = stackOf[trace];
    while (leaf !== NONE && labels[judgedFrame[leaf]]?.length === 0) leaf = parent[leaf];
    for (let stack = nearest[leaf + 1]; stack !== NONE; stack = nearest[parent[stack] + 1]) {
      const { own, passed } = counters[judgedFrame[stack]] as Counters;
      for (const counter of own) counter.add(trace, weightOf[trace]);
      for (const counter of passed) counter.add(trace, weightOf[trace]);
      if (stack === leaf) for (const counter of own) counter.self += weightOf[trace];
    }
  }
}

function lineRows(counted: CountedLine[], { body, sources }: FunctionCode): AnnotatedLine[] {
  const textAt = (file: string, line: number): string | null =>
    sources.find((each) => each.file === file)?.lines[line] ?? null;
  const groups = new Map<string, AnnotatedLine[]>();
  const groupOf = (file: string, inlined = ""): AnnotatedLine[] => remember(groups, `${file}\n${inlined}`, () => []);
  for (const { counter, file, line, inlined } of counted)
    groupOf(file, inlined).push({
      file,
      line,
      text: textAt(file, line),
      ...amountsIn(counter),
      ...(inlined && { inlined }),
    });
  if (body) {
    const { file, first, last } = body;
    const sampled = new Set(groupOf(file).map(({ line }) => line));
    for (let line = first; line <= last; line++)
      if (!sampled.has(line)) groupOf(file).push({ file, line, text: textAt(file, line), self: 0, total: 0 });
  }
  const weightOf = (rows: AnnotatedLine[]): number => rows.reduce((sum, { total }) => sum + total, 0);
  const isInlined = (rows: AnnotatedLine[]): number => Number(rows[0]?.inlined !== undefined);
  return [...groups.values()]
    .sort((a, b) => isInlined(a) - isInlined(b) || weightOf(b) - weightOf(a))
    .flatMap((rows) => rows.sort((a, b) => a.line - b.line));
}
