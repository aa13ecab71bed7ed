/** The trees of one function's callers and callees. */

import type { Profile, Thread } from "../profile/profile.ts";
import { Column } from "../util/column.ts";
import { InputError } from "../util/errors.ts";
import { remember } from "../util/memo.ts";
import { printable } from "../util/text.ts";
import { CallTree, type NodeId, ROOT } from "./call-tree.ts";
import { type CountedStacks, isAddedLabel, placeIndexOf } from "./counted-stacks.ts";
import { type FunctionNames, fullName, functionNames } from "./function-names.ts";
import { processesOfTraces } from "./processes.ts";
import { causeRootOf, threadName } from "./shown-frames.ts";
import { byLine, byModule, type Key } from "./sums.ts";

/** A function, and those next to it on the way out or in. */
export interface Relative {
  /** Where a stack's callers are not known, this says why: `[broken: no-frame-pointer]`. */
  function: string;
  module: string;
  definedIn?: string;
  /** With `by: "line"`, where they are known. */
  file?: string;
  line?: number;
  total: number;
  /** The part of `total` for which repair added this frame. */
  added: number;
  /** Heaviest first. Those under 0.1% of the tree are left out. */
  children: Relative[];
}

export interface TreeShape {
  /** A node stands for a `line` or a `module`, or the first level for a `thread` or a `process`. Otherwise each is a function. */
  by?: string;
  /** The most levels below the root. */
  depth?: number;
}

const LEAST_SHARE = 0.001;
const MAX_DEPTH = 256;
const NAMES_TO_OFFER = 8;

/**
 * `wanted` is a name, or a row among the profile's functions. Each stack counts once, from the function's outermost frame.
 * Direct recursion is one level.
 */
export function relativesOf(
  stacks: CountedStacks,
  wanted: string | number,
  direction: "callers" | "callees",
  { by, depth = MAX_DEPTH }: TreeShape = {},
): Relative {
  const { places, profile, outcomeOf } = stacks;
  const namesOf = functionNames(stacks);
  const named = places.map((place): Named => ({ ...namesOf(place), key: place.functionId }));
  const chosen =
    typeof wanted === "string" ? choose(named, wanted) : new Set(named.filter(({ key }) => key === wanted));
  const isChosen = named.map((each) => chosen.has(each));
  const merged = new MergedTree([...chosen][0]);
  const ids = places.map((place, at) => {
    if (by === "module") return merged.idOf({ function: String(byModule(place)), module: "" });
    const { file, line } = place;
    return merged.idOf(by === "line" && file ? { ...named[at], file, line, key: byLine(place) } : named[at]);
  });
  const ownerOf = ownersBy(profile, by);
  const stride = direction === "callers" ? -1 : 1;
  const steps = Math.min(depth, MAX_DEPTH);
  for (const { trace, stack, weight } of stacksWith(stacks, isChosen, direction === "callers" && !ownerOf)) {
    const labels = stacks.labelsOfStack(stack);
    let at = labels.findIndex((label) => isChosen[placeIndexOf(label)]);
    if (at < 0) continue;
    let node = merged.count(ROOT, weight, isAddedLabel(labels[at]));
    if (ownerOf) node = merged.step(node, merged.idOf({ function: ownerOf(trace), module: "" }), weight, false);
    // Its own lines lead to its callees.
    if (by !== "line" || direction === "callers") at += stride;
    for (; at >= 0 && at < labels.length && merged.depthOf(node) < steps; at += stride) {
      node = merged.step(node, ids[placeIndexOf(labels[at])], weight, isAddedLabel(labels[at]));
    }
    const heading = direction === "callers" && causeRootOf(profile.outcomes[outcomeOf[trace]]);
    if (heading) merged.step(node, merged.idOf({ function: heading, module: "" }), weight, false);
  }
  return merged.nested(steps);
}

/**
 * The traces that have one of some places. With `onlyCallers`, a stack ends at its outermost one, and the traces that then
 * agree are taken together.
 */
function stacksWith(
  stacks: CountedStacks,
  isChosen: boolean[],
  onlyCallers: boolean,
): Iterable<{ trace: number; stack: number; weight: number }> {
  const { profile, places, traces, stackOf, outcomeOf, weightOf } = stacks;
  const { parent, judgedFrame, length } = profile.stacks;
  const inFrame = Uint8Array.from(stacks.labels, (labels) =>
    Number(labels?.some((label) => isChosen[placeIndexOf(label)]) ?? false),
  );
  // Both the index and the value are a stack plus one.
  const outermost = new Int32Array(length + 1);
  for (let stack = 0; stack < length; stack++)
    outermost[stack + 1] = outermost[parent[stack] + 1] || inFrame[judgedFrame[stack]] * (stack + 1);
  // Any stack may have nothing to show.
  const wantsEmpty = places.some(({ functionId }, place) => functionId === 0 && isChosen[place]);
  const found = new Map<number, { trace: number; stack: number; weight: number }>();
  for (const trace of traces) {
    const holder = outermost[stackOf[trace] + 1];
    if (holder === 0 && !wantsEmpty) continue;
    const isCut = onlyCallers && holder > 0;
    const key = isCut ? -holder * profile.outcomes.length - outcomeOf[trace] : trace;
    const known = found.get(key);
    if (known) known.weight += weightOf[trace];
    else found.set(key, { trace, stack: isCut ? holder - 1 : stackOf[trace], weight: weightOf[trace] });
  }
  return found.values();
}

/** Names a trace's thread or process. */
function ownersBy(profile: Profile, by: TreeShape["by"]): ((trace: number) => string) | undefined {
  const threadOf = (trace: number): Thread => profile.threads[profile.traces.thread[trace]];
  if (by === "thread") return (trace) => `[${threadName(threadOf(trace))} ${threadOf(trace).tid}]`;
  const processOf = by === "process" ? processesOfTraces(profile) : undefined;
  return processOf && ((trace) => `[${processOf(trace).name ?? threadName(threadOf(trace))} ${processOf(trace).pid}]`);
}

type Named = Pick<FunctionNames, "function" | "module" | "definedIn" | "otherNames"> &
  Pick<Relative, "file" | "line"> & { key?: Key };

class MergedTree {
  private readonly tree = new CallTree();
  private readonly totals = new Column(Float64Array);
  private readonly added = new Column(Float64Array);
  private readonly depths = new Column(Int32Array);
  private readonly ids = new Map<string | number, number>();
  private readonly named: Named[] = [];
  private readonly rootId: number;

  constructor(root: Named) {
    this.rootId = this.idOf(root);
  }

  idOf(named: Named): number {
    return remember(this.ids, named.key ?? named.function, () => this.named.push(named) - 1);
  }

  count(node: NodeId, weight: number, isAdded: boolean): NodeId {
    this.totals.add(node, weight);
    if (isAdded) this.added.add(node, weight);
    return node;
  }

  step(from: NodeId, id: number, weight: number, isAdded: boolean): NodeId {
    if (id === this.idAt(from)) return from;
    const node = this.tree.child(from, id);
    this.depths.set(node, this.depths.get(from) + 1);
    return this.count(node, weight, isAdded);
  }

  depthOf(node: NodeId): number {
    return this.depths.get(node);
  }

  nested(depth: number): Relative {
    const { tree, totals } = this;
    const relatives: Relative[] = [];
    for (let node = ROOT; node < tree.size; node++) {
      if (totals.get(node) < LEAST_SHARE * totals.get(ROOT) || this.depthOf(node) > depth) continue;
      const { function: name, module, definedIn, file, line } = this.named[this.idAt(node)];
      relatives[node] = {
        function: name,
        module,
        ...(definedIn && { definedIn }),
        ...(file && { file, line }),
        total: totals.get(node),
        added: this.added.get(node),
        children: [],
      };
      relatives[tree.parent(node)]?.children.push(relatives[node]);
    }
    for (const relative of relatives) relative?.children.sort((a, b) => b.total - a.total);
    return relatives[ROOT];
  }

  private idAt(node: NodeId): number {
    return node === ROOT ? this.rootId : this.tree.label(node);
  }
}

/** By the whole name, else by the name without its scope and parameters, else by a part that only one name has. */
export function choose<Row extends Named>(
  all: readonly Row[],
  wanted: string,
  hint = "; if it was inlined, add --inline",
): Set<Row> {
  const tests = [
    (name: string) => name === wanted,
    (name: string) =>
      ["::", " ", "."].some((before) =>
        ["(", "<", "\n"].some((after) => ` ${name}\n`.includes(before + wanted + after)),
      ),
    (name: string) => name.includes(wanted),
  ];
  for (const test of tests) {
    const found = all.filter((each) => [each.function, fullName(each), ...(each.otherNames ?? [])].some(test));
    const names = [...new Set(found.map(fullName))];
    if (names.length === 1) return new Set(found);
    if (names.length === 0) continue;
    const more = names.length > NAMES_TO_OFFER ? `, and ${names.length - NAMES_TO_OFFER} more` : "";
    throw new InputError(printable(`${wanted} could be any of: ${names.slice(0, NAMES_TO_OFFER).join(", ")}${more}`));
  }
  throw new InputError(printable(`no sample has a function called ${wanted}${hint}`));
}
