/** Every stack of a profile, in both views, as the one tree that flame graphs are drawn from. */

import { hasFlag } from "../../../../profile/frames.ts";
import type { Blame, TraceTable } from "../../../../profile/profile.ts";
import { NONE, Position, type Profile, VIEWS, type View } from "../../../../profile/profile.ts";
import { Evidence, isAdded } from "../../../../profile/verdicts.ts";
import { namesakeMarks } from "../../../../query/function-names.ts";
import type { ShownFunction } from "../../../../query/shown-frames.ts";
import { causeRootOf, functionsAt, homeOf, threadName } from "../../../../query/shown-frames.ts";
import type { Reason } from "../../../../query/unsampled.ts";
import { REASONS, unsampledName } from "../../../../query/unsampled.ts";
import { Column } from "../../../../util/column.ts";
import { remember } from "../../../../util/memo.ts";
import { printable } from "../../../../util/text.ts";
import { TupleTable } from "../../../../util/tuple-table.ts";
import type { PageFunction } from "../../data.ts";
import { WHOLE_PROFILE } from "../../data.ts";
import { Tree } from "../flame/tree.ts";

/** How a frame is coloured. `Heading` is for the boxes that are not frames. */
export const Tone = { Confirmed: 0, Added: 1, Unchecked: 2, Refuted: 3, Heading: 4 } as const;
export type Tone = (typeof Tone)[keyof typeof Tone];

/** Among the page's functions, each of the profile's comes twice: as itself, and as inlined. Headings follow. */
export const pageFunctionOf = (functionId: number, isInlined = false): number => 1 + 2 * functionId + Number(isInlined);

/** The nodes as they are made. */
class Nodes {
  size = 1;
  readonly parents = new Column(Int32Array);
  readonly functions = new Column(Int32Array);
  readonly judged = new Column(Int32Array);
  readonly levels = new Column(Int32Array);

  add(parent: number, fn: number, judged: number, level: number): number {
    const node = this.size++;
    this.parents.set(node, parent);
    this.functions.set(node, fn);
    this.judged.set(node, judged);
    this.levels.set(node, level);
    return node;
  }
}

/**
 * A stack stands on headings: its thread's name if there are several, and once repaired its cause if it is still incomplete.
 *
 *     all ─┬─ worker ─┬─ start_thread ─ run ─ parse
 *          │          └─ [broken: no-frame-pointer] ─ memcpy
 *          └─ [unsampled: exit]
 */
export class Stacks {
  readonly tree: Tree;
  /** By node: its judged frame, or `NONE` for a heading. */
  readonly judged: Int32Array;
  /** By node: 0 for a frame's own function, and then 1, 2... for those inlined into it. */
  readonly levels: Int32Array;
  /** By judged frame. */
  readonly tones: Uint8Array;
  readonly unsampledNodes: Record<Reason, number>;
  private readonly nodes = new Nodes();
  private readonly functions: PageFunction[];
  private readonly headings = new Map<string, number>();
  private readonly headingNodes = new Map<string, number>();
  private readonly labels: (number[] | undefined)[];
  /** By thread, and then by repaired outcome: the node that a stack stands on. */
  private readonly threadNodes: number[];
  private readonly causeNodes = new Map<number, number>();
  private readonly leafIds = new TupleTable();
  private readonly leaves: number[] = [];

  constructor(
    readonly profile: Profile,
    readonly hideRuntime: boolean | undefined,
  ) {
    const { judgedFrames, traces, threads } = profile;
    this.functions = functionsOf(profile);
    this.labels = new Array(judgedFrames.length).fill(undefined);
    this.tones = judgedFrames.evidence.map((evidence, judged) => toneOf(judgedFrames.origin[judged], evidence));
    const present = new Set(traces.thread);
    const names = new Set([...present].map((thread) => threadName(threads[thread])));
    this.threadNodes = threads.map((thread, id) =>
      names.size > 1 && present.has(id) ? this.under(0, threadName(thread)) : 0,
    );
    this.unsampledNodes = Object.fromEntries(
      REASONS.map((reason) => [reason, this.under(0, unsampledName({ reason }))]),
    ) as Record<Reason, number>;
    this.placeStacks();
    const { size, parents, functions } = this.nodes;
    this.tree = new Tree(this.functions, size);
    for (let node = 1; node < size; node++) this.tree.attach(node, parents.get(node), functions.get(node));
    this.judged = this.nodes.judged.first(size);
    this.judged[0] = NONE;
    this.levels = this.nodes.levels.first(size);
  }

  /** By trace of the profile or of a part of it: its innermost node. */
  leavesOf({ traces }: Profile, view: View): Int32Array {
    const bases = this.basesOf(traces, view);
    return traces[`${view}Stack`].map((stack, trace) => this.leaves[this.leafIds.intern(bases[trace], stack, 0)]);
  }

  /** Undefined for a heading. */
  functionIdOf(fn: number): number | undefined {
    return this.functions[fn].kind === "heading" ? undefined : (fn - 1) >> 1;
  }

  toneAt(node: number): Tone {
    return this.judged[node] === NONE ? Tone.Heading : (this.tones[this.judged[node]] as Tone);
  }

  /** The problems that blame a node's frame. What is inlined there has none. */
  blamesAt(node: number): readonly Blame[] {
    const { blames, judgedFrames } = this.profile;
    return blames[this.judged[node] === NONE || this.levels[node] > 0 ? 0 : judgedFrames.blames[this.judged[node]]];
  }

  /** The functions at a judged frame, outermost first. */
  shownAt(judged: number): ShownFunction[] {
    const inline = !(this.profile.judgedFrames.position[judged] & Position.Disbelieved);
    return functionsAt(this.profile, judged, { inline, hideRuntime: this.hideRuntime }).reverse();
  }

  private basesOf({ thread, repairedOutcome }: TraceTable, view: View): Int32Array {
    const { outcomes } = this.profile;
    const causes = outcomes.map(causeRootOf);
    return thread.map((id, trace) => {
      const [base, outcome] = [this.threadNodes[id], repairedOutcome[trace]];
      const cause = view === "repaired" ? causes[outcome] : undefined;
      return cause ? remember(this.causeNodes, base * outcomes.length + outcome, () => this.under(base, cause)) : base;
    });
  }

  /** The stacks on one base go together, since a stack remembers only its last place. */
  private placeStacks(): void {
    const { traces, stacks } = this.profile;
    const { leafIds, leaves, nodes } = this;
    for (const view of VIEWS) {
      const [bases, stackOf] = [this.basesOf(traces, view), traces[`${view}Stack`]];
      for (let trace = 0; trace < traces.length; trace++) leaves[leafIds.intern(bases[trace], stackOf[trace], 0)] = 0;
    }
    const { parent, judgedFrame, length } = stacks;
    const [placedOn, placedAt] = [new Int32Array(length).fill(NONE), new Int32Array(length)];
    const unplaced: number[] = [];
    for (const id of [...leaves.keys()].sort((a, b) => leafIds.first(a) - leafIds.first(b))) {
      const base = leafIds.first(id);
      let known = leafIds.second(id);
      for (; known !== NONE && placedOn[known] !== base; known = parent[known]) unplaced.push(known);
      let node = known === NONE ? base : placedAt[known];
      for (let stack = unplaced.pop(); stack !== undefined; stack = unplaced.pop()) {
        const judged = judgedFrame[stack];
        const labels = this.labels[judged] ?? this.label(judged);
        for (let level = 0; level < labels.length; level++) node = nodes.add(node, labels[level], judged, level);
        placedOn[stack] = base;
        placedAt[stack] = node;
      }
      leaves[id] = node === base ? nodes.add(base, pageFunctionOf(0), NONE, 0) : node;
    }
  }

  private label(judged: number): number[] {
    const { profile } = this;
    // What a runtime inlines is counted as any function is.
    const isRead = hasFlag(profile, profile.judgedFrames.frame[judged], "Read");
    this.labels[judged] = this.shownAt(judged).map(({ id }, level) => pageFunctionOf(id, level > 0 && !isRead));
    return this.labels[judged];
  }

  private under(parent: number, name: string): number {
    const fn = remember(
      this.headings,
      name,
      () => this.functions.push({ name: printable(name), module: "", kind: "heading" }) - 1,
    );
    return remember(this.headingNodes, `${parent} ${fn}`, () => this.nodes.add(parent, fn, NONE, 0));
  }
}

function functionsOf(profile: Profile): PageFunction[] {
  const { functions, texts, modules } = profile;
  const marks = namesakeMarks(profile, functions.name.keys());
  const list = [WHOLE_PROFILE];
  for (let id = 0; id < functions.length; id++) {
    const isNowhere = modules[functions.module[id]].kind === "unmapped" && !functions.script[id];
    const [name, module] = [texts[functions.name[id]], isNowhere ? "" : homeOf(profile, id)].map(printable);
    const definedIn = marks.get(id);
    list.push({ name, module, definedIn, kind: "physical", twin: pageFunctionOf(id, true) });
    list.push({ name, module, definedIn, kind: "inlined", twin: pageFunctionOf(id) });
  }
  return list;
}

function toneOf(origin: number, evidence: number): Tone {
  if (evidence === Evidence.Refuted) return Tone.Refuted;
  if (isAdded(origin)) return Tone.Added;
  return evidence === Evidence.Confirmed ? Tone.Confirmed : Tone.Unchecked;
}
