/**
 * The compiler describes nothing inside a loop that counts and calls nothing, not even whose loop it is. So the bytecode
 * is searched for the loops that it could be, following the calls for which the machine code has no call.
 */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { Memory } from "../memory/memory.ts";
import { type Invocation, type Loop, type Outline, outlineOf } from "./bytecode.ts";
import type { Blob, CodeCache } from "./code-cache.ts";
import { type JavaMethod, type Methods, type Scope, sourceAt } from "./methods.ts";

export interface Whereabouts {
  /** Innermost first. An index is -1 where the line is not known. */
  scopes: Scope[];
  /** It may be in methods that these have inlined. */
  isPartial: boolean;
}

/** What a stretch of bytecode became. */
interface Contents {
  /** Those with no loop inside. */
  loops: Whereabouts[];
  /** Outside those: its inlined calls that do some work, and the cost of its own instructions. */
  calls: Whereabouts[];
  cost: number;
  /** It has inlined something that cannot be named, which may have loops. */
  isOpen: boolean;
}

/** The loop that a described place ends, or else the whole compiled method. */
interface Region extends Contents {
  scopes: Scope[];
  around: Scope[];
  isPoll: boolean;
}

/** In bytes of bytecode, by default. */
const LARGEST_INLINED = 325;
/** The cost of adding up a few results. */
const LITTLE = 2;
const MAX_DEPTH = 16;
const MAX_METHODS = 256;

/** Names a place among the inlined calls of a compiled method. */
function keyOf(scopes: readonly Scope[]): string {
  return scopes.map(({ method, index }) => method.start + index).join();
}

export class InlinedLoops {
  /** By the place of a call: whether it is a real one, and otherwise what has been described as inlined there. */
  private readonly realCalls = new Set<string>();
  private readonly inlined = new Map<string, Set<JavaMethod>>();
  private readonly known = new Map<Address, Region>();
  private readonly described = new Set<JavaMethod>();
  private searched = 0;

  constructor(
    private readonly memory: Memory,
    private readonly methods: Methods,
    private readonly code: CodeCache,
    private readonly blob: Blob,
  ) {
    this.described.add(code.scopesAt(blob, blob.address)[0].method);
    for (const offset of code.describedPlaces(blob).offsets) {
      const scopes = code.scopesAt(blob, blob.start + offset);
      for (const { method } of scopes) this.described.add(method);
      if (!code.isTrap(blob.start + offset)) this.realCalls.add(keyOf(scopes));
      for (let depth = 1; depth < scopes.length; depth++)
        remember(this.inlined, keyOf(scopes.slice(depth)), () => new Set()).add(scopes[depth - 1].method);
    }
  }

  /** Where a sample in such a loop is, given the described place that it reaches next. */
  inLoopBefore(place: Address): Whereabouts {
    const { scopes, around, loops, isOpen } = this.before(place);
    if (isOpen) return { scopes: around, isPartial: true };
    return loops.length > 0 ? loops.reduce(common) : { scopes, isPartial: false };
  }

  /** For any other sample that passes no call and no check on its way there. A short loop may have been unrolled. */
  outsideBefore(place: Address): Whereabouts {
    const { scopes, around, loops, isOpen, isPoll } = this.before(place);
    const isUndescribed = ({ scopes: [{ method }] }: Whereabouts): boolean => !this.described.has(method);
    if (isPoll && (isOpen || loops.length === 1)) return this.inLoopBefore(place);
    const isPartial = (isPoll || scopes[0].index < 0) && loops.some(isUndescribed);
    return { scopes: isPartial ? around : scopes, isPartial };
  }

  private before(place: Address): Region {
    return remember(this.known, place, () => {
      const scopes = this.code.scopesAt(this.blob, place);
      const [{ method, index }, ...callers] = scopes;
      // A poll at the end of a loop means that loop, or one inside it.
      const loop = this.outline(method).loops.find(({ end }) => end === index);
      const root = scopes[scopes.length - 1].method;
      this.searched = 0;
      const contents = loop ? this.searchLoop(method, callers, loop) : this.search(root, []);
      const around = loop ? [{ method, index: -1 }, ...callers] : [{ method: root, index: -1 }];
      return { ...contents, scopes, around, isPoll: loop !== undefined };
    });
  }

  private searchLoop(method: JavaMethod, callers: Scope[], loop: Loop): Contents {
    const contents = this.search(method, callers, loop);
    if (contents.loops.length > 0) return contents;
    return { ...contents, loops: [workIn([{ method, index: bodyOf(method, loop) }, ...callers], contents)] };
  }

  private search(method: JavaMethod, callers: Scope[], within: Loop = { start: -1, end: method.size }): Contents {
    const found: Contents = { loops: [], calls: [], cost: 0, isOpen: false };
    if (this.searched++ > MAX_METHODS || callers.length > MAX_DEPTH) return { ...found, isOpen: true };
    const { loops, calls, costs } = this.outline(method);
    found.cost = costs.subarray(Math.max(within.start, 0), within.end).reduce((sum, cost) => sum + cost, 0);
    const holds = ({ start, end }: Loop, index: number): boolean => index >= start && index < end;
    const inside = loops.filter(({ end }) => holds(within, end));
    const add = ({ loops, isOpen }: Contents): void => {
      found.loops.push(...loops);
      found.isOpen ||= isOpen;
    };
    for (const loop of inside)
      if (!inside.some((other) => holds(other, loop.end))) add(this.searchLoop(method, callers, loop));
    for (const call of calls) {
      if (!holds(within, call.index) || inside.some((loop) => holds(loop, call.index))) continue;
      const site = [{ method, index: call.index }, ...callers];
      const callees = this.inlinedAt(site, call);
      found.isOpen ||= !callees;
      for (const callee of callees ?? []) {
        const contents = this.search(callee, site);
        add(contents);
        if (contents.cost > LITTLE || contents.calls.length > 0)
          found.calls.push(workIn([{ method: callee, index: -1 }, ...site], contents));
      }
    }
    return found;
  }

  private inlinedAt(site: Scope[], { operand, isVirtual }: Invocation): JavaMethod[] | undefined {
    const described = this.inlined.get(keyOf(site));
    if (described || this.realCalls.has(keyOf(site))) return [...(described ?? [])];
    const callee = operand === undefined ? "many" : this.methods.calledBy(site[0].method, operand, isVirtual);
    if (callee === "many") return undefined;
    return callee === "none" || callee.size > LARGEST_INLINED ? [] : [callee];
  }

  private outline({ start, size }: JavaMethod): Outline {
    return outlineOf(this.memory.bytes(start, size));
  }
}

/** Code that does little but make calls has its time in those. */
function workIn(scopes: Scope[], { calls, cost }: Contents): Whereabouts {
  const own = cost > LITTLE || calls.length === 0 ? [{ scopes, isPartial: false }] : [];
  return [...own, ...calls].reduce(common);
}

/** The one line of a loop's body. With several, the loop's own line stands for them. */
function bodyOf(method: JavaMethod, { start, end }: Loop): number {
  const head = sourceAt(method, start).line;
  const body = method.lines.filter(([index, line]) => index > start && index <= end && line !== head);
  return new Set(body.map(([, line]) => line)).size === 1 ? body[0][0] : start;
}

/** What holds wherever of the two it is. */
function common(a: Whereabouts, b: Whereabouts): Whereabouts {
  const scopes: Scope[] = [];
  for (let depth = 1; depth <= Math.min(a.scopes.length, b.scopes.length); depth++) {
    const [{ method, index }, other] = [a, b].map((each) => each.scopes[each.scopes.length - depth]);
    if (method !== other.method) break;
    const isSameLine = sourceAt(method, index).line === sourceAt(method, other.index).line;
    scopes.unshift({ method, index: isSameLine ? index : -1 });
  }
  const isPartial = [a, b].some((each) => each.isPartial || each.scopes.length > scopes.length);
  return { scopes, isPartial };
}
