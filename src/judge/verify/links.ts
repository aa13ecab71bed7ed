/** Judges the step from one frame to the next, once for each distinct pair. */
import { OpKind } from "../../binary/arch/arch.ts";
import type { CallGraph, CallGraphs, Reach } from "../../binary/code/call-graph.ts";
import { FrameState } from "../../binary/code/frame-state.ts";
import { GapPaths } from "../../binary/code/gap-paths.ts";
import { isInjectedCall, servesInjectedCall } from "../../binary/code/go-runtime.ts";
import { OutgoingCalls } from "../../binary/code/outgoing-calls.ts";
import { COLD_NAME, type Routine } from "../../binary/code/routine.ts";
import { type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import type { FrameId } from "../../binary/frames.ts";
import { NO_STACK, type StackId, type StackTable, Step } from "../../import/capture/stacks.ts";
import { Link } from "../../profile/verdicts.ts";
import { resized } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { FramePointerEvidence } from "./frame-pointer-evidence.ts";
import { JitLinks } from "./jit-links.ts";

const PAIRS_AT_ONCE = 256;

export function isUnseen({ kind }: Site): boolean {
  return kind >= SiteKind.MissingBinary && kind <= SiteKind.Unplaced;
}

/** Whether a walk from a frame with no record of its own surely starts at a live one further out. */
export function leavesChainIntact({ state, isAfterClone }: Site): boolean {
  // A new thread starts with its parent's frame pointer.
  return state === FrameState.Untouched && !isAfterClone;
}

export class Links {
  private pairOfStack = new Int32Array(0);
  private readonly pairs = new TupleTable();
  /** 0 until it is judged. */
  private byPair = new Uint8Array(0);
  private readonly callees = new Map<Site, Reach>();
  private readonly gapPaths = new Map<CallGraph, GapPaths>();
  readonly jit: JitLinks;

  constructor(
    private readonly stacks: StackTable,
    private readonly sites: Sites,
    readonly graphs: CallGraphs,
  ) {
    const evidence = new FramePointerEvidence(sites, () => this.walkedSteps());
    this.jit = new JitLinks(sites, evidence, (caller) => this.calleesOf(caller));
  }

  /** The link between a user stack's leaf and the frame above it. */
  above(stack: StackId): Link {
    return this.between((stack < this.pairOfStack.length ? this.pairOfStack : this.pairsOfStacks())[stack]);
  }

  /** By stack: a dense id for its leaf, the frame above that, and the step between them. */
  pairsOfStacks(): Int32Array {
    const { stacks, pairs } = this;
    const known = this.pairOfStack.length;
    if (known === stacks.size) return this.pairOfStack;
    const byStack = resized(this.pairOfStack, stacks.size);
    const triples = new Int32Array(3 * PAIRS_AT_ONCE);
    for (let first = known; first < byStack.length; first += PAIRS_AT_ONCE) {
      const count = Math.min(PAIRS_AT_ONCE, byStack.length - first);
      listPairs(stacks, first, count, triples);
      pairs.internAll(triples, count, byStack, first);
    }
    this.pairOfStack = byStack;
    this.byPair = resized(this.byPair, pairs.size);
    return byStack;
  }

  get pairCount(): number {
    return this.pairs.size;
  }

  lowerOf(pair: number): FrameId {
    return this.pairs.first(pair);
  }

  /** -1 if there is none. */
  upperOf(pair: number): FrameId {
    return this.pairs.second(pair);
  }

  between(pair: number): Link {
    return (this.byPair[pair] || this.judgePair(pair)) as Link;
  }

  pathsFor(site: Site): GapPaths {
    return remember(this.gapPaths, this.graphs.of(site.image.program), pathsIn);
  }

  /** What can be running under a caller's call. libc's call through a pointer at start-up is to `main`. */
  calleesOf(caller: Site): Reach {
    return this.callees.get(caller) ?? remember(this.callees, caller, () => this.findCallees(caller));
  }

  private findCallees(caller: Site): Reach {
    const { code, call, image } = caller;
    if (!code || !call) return { routines: new Set(), open: true };
    const graph = this.graphs.of(image.program);
    if (call.target !== undefined) return graph.callees(code, call);
    const main = caller.routine && caller.roots?.callsMain(caller.routine) ? this.mainOf(caller) : undefined;
    return main ? graph.reach(main) : graph.callees(code, code.decodedCallEndingAt(caller.address) ?? call);
  }

  private mainOf({ image }: Site): Routine | undefined {
    const [executable] = image.program.images;
    const { binaries } = this.sites;
    const { code } = binaries.of(executable.module);
    return code && binaries.rootsOf(executable, code).main();
  }

  private *walkedSteps(): Generator<[FrameId, FrameId]> {
    for (let pair = 0; pair < this.pairs.size; pair++) {
      if (isWalk(this.pairs.third(pair) as Step) || this.upperOf(pair) < 0)
        yield [this.lowerOf(pair), this.upperOf(pair)];
    }
  }

  private judgePair(pair: number): Link {
    const { sites } = this;
    const upper = this.upperOf(pair);
    const link =
      upper < 0 ? Link.None : this.judge(sites.of(this.lowerOf(pair)), sites.of(upper), this.pairs.third(pair) as Step);
    this.byPair[pair] = link;
    return link;
  }

  private judge(lower: Site, upper: Site, step: Step): Link {
    const walked = isWalk(step);
    // Interrupted code is at no return address.
    if (!walked && lower.isSignalReturn && upper.code) return Link.Confirmed;
    if (upper.code && isInjectedCall(lower.routine) && (!walked || lower.state === FrameState.Framed) && !upper.isJunk)
      return Link.Confirmed;
    if (upper.isUncalled && walked && servesInjectedCall(lower.routine)) return Link.Doubtful;
    if (upper.isJunk || upper.isUncalled) return Link.Invalid;
    if (lower.isOverwritten) return Link.Derailed;
    if (isUnseen(lower) || lower.isJunk) return Link.Unseen;
    if (step === Step.Scan) return Link.Unchecked;
    if (lower.jit) return this.jit.judge(lower, lower.jit, upper, walked);
    if (!walked) return lower.kind === SiteKind.BlindVdso ? Link.Confirmed : this.judgeCall(lower, upper);
    // The signal context holds the interrupted address, and the walk passes over it.
    if (lower.isSignalReturn || lower.kind === SiteKind.Trampoline) return Link.Doubtful;
    if (lower.kind === SiteKind.BlindVdso) {
      return lower.isCompatVdso && upper.call?.target !== undefined ? Link.Doubtful : Link.Unchecked;
    }
    if (lower.state === FrameState.Unknown) return Link.Unchecked;
    if (lower.state === FrameState.Framed) return this.judgeCall(lower, upper);
    const probedAtEntry = step === Step.WalkFromProbe && lower.address - (lower.routine?.start ?? 0) <= 4;
    const gap = this.judgeGap(lower, upper);
    if (!probedAtEntry || !lower.routine || !this.calleesOf(upper).routines.has(lower.routine)) return gap;
    // An older kernel adds no return address, and skips one turn of a recursion.
    return gap === Link.Skipped ? Link.Unchecked : Link.Confirmed;
  }

  /** The way that the caller was found is sound, so it stands unless its call rules it out. */
  private judgeCall(lower: Site, upper: Site): Link {
    if (lower.kind !== SiteKind.Code || (upper.jit && !upper.jit.call)) return Link.Unchecked;
    const { call, code, image } = upper;
    const { routine } = lower;
    if (!call || !code || !routine) return Link.Confirmed;
    if (code === lower.code && call.target !== undefined && routine.contains(call.target)) return Link.Confirmed;
    const graph = this.graphs.of(image.program);
    if (graph.landsIn(code, call, routine)) return Link.Confirmed;
    const { routines, open } = graph.callees(code, call);
    if (open || routines.has(routine) || servesLazyBinding(lower, routines)) return Link.Confirmed;
    if (routine.isColdPart) return judgeColdPart(routine, routines);
    return upper.wasWritable ? Link.Unchecked : Link.Impossible;
  }

  private judgeGap(lower: Site, upper: Site): Link {
    const isData = lower.state === FrameState.Reused;
    if (!upper.call || !lower.routine) return isData ? Link.Derailed : Link.Doubtful;
    const paths = this.pathsFor(upper);
    const { routines, open } = this.calleesOf(upper);
    if (mayRunUnderOverwrittenFrame(lower.routine, routines, paths)) return Link.Derailed;
    if (paths.connects(routines, lower.routine)) return Link.Skipped;
    // The walk reads a return address only from a frame record, so the function that was called must keep one.
    const keepsFrame =
      open || upper.wasWritable || [...routines].some((routine) => paths.sites.framed(routine).length > 0);
    return keepsFrame && !isData ? Link.Doubtful : Link.Derailed;
  }
}

function listPairs(stacks: StackTable, first: number, count: number, into: Int32Array): void {
  for (let stack = first, at = 0; stack < first + count; stack++, at += 3) {
    const parent = stacks.parent(stack);
    into[at] = stacks.frame(stack);
    into[at + 1] = parent === NO_STACK ? -1 : stacks.frame(parent);
    into[at + 2] = stacks.step(stack);
  }
}

function isWalk(step: Step): boolean {
  return step === Step.Walk || step === Step.WalkFromProbe || step === Step.WalkInCopy;
}

function pathsIn(graph: CallGraph): GapPaths {
  return new GapPaths(new OutgoingCalls(graph));
}

/** The walk from a frameless function reads the frame of whichever of `callees` it runs under. */
function mayRunUnderOverwrittenFrame(routine: Routine, callees: ReadonlySet<Routine>, paths: GapPaths): boolean {
  const unwinders = [...callees].filter(({ overwritingCode }) => overwritingCode.length > 0);
  const found = unwinders.length > 0 ? paths.search(unwinders, routine).found : [];
  return found.some(({ hops: [{ site }] }) => site.routine.overwritesFrameAt(site.op.start));
}

/** No jump that is known leads to the cold part, but a `switch` or an exception may, if it is a part of one of the callees. */
function judgeColdPart(part: Routine, callees: ReadonlySet<Routine>): Link {
  const namesOf = ({ code, start }: Routine): string[] => code.namesAt(start);
  const owners = namesOf(part).flatMap((name) => COLD_NAME.exec(name)?.[1] ?? []);
  const isOwner = (callee: Routine): boolean =>
    owners.length > 0
      ? namesOf(callee).some((name) => owners.includes(name))
      : callee.ops.some(({ kind }) => kind === OpKind.TableJump) ||
        part.ops.some(({ kind, target = 0 }) => kind !== OpKind.Call && target > callee.start && target < callee.end);
  if ([...callees].some((callee) => callee.code === part.code && isOwner(callee))) return Link.Confirmed;
  return owners.length > 0 ? Link.Impossible : Link.Unchecked;
}

/** The first call through a PLT stub goes by way of the PLT's header and the dynamic linker. */
function servesLazyBinding({ routine, code }: Site, callees: ReadonlySet<Routine>): boolean {
  const isResolver = routine?.isStub || (code?.exported("__tls_get_addr").length ?? 0) > 0;
  return isResolver && [...callees].some(({ isStub }) => isStub);
}
