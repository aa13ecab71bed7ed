/** Unwind rules worked out from a function's instructions, for code whose compiler wrote none. */

import type { Address } from "../../../util/address.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type Arch, type CodeRange, type Op, OpKind } from "../../arch/arch.ts";
import { Effect, type StackEffect } from "../../arch/stack-effects.ts";
import { type Row, type Rule, RuleKind } from "../../formats/rules/row.ts";
import type { CodeName } from "../../runtimes/runtime.ts";
import { endsBlock } from "../frame-state.ts";

/** Each is a distance below the caller's stack pointer, or NaN where that is unknown or depends on the path. */
interface Layout {
  sp: number;
  /** Where the frame pointer points, once this function has set it. */
  fp: number;
  /** Where the caller's frame pointer was last stored. */
  savedFp: number;
  /** 1 while the register holds something other than the caller's frame pointer, and otherwise 0. */
  fpChanged: number;
  /** Where the return address is, or `IN_REGISTER`. */
  returns: number;
}

const FIELDS = ["sp", "fp", "savedFp", "fpChanged", "returns"] as const;
const IN_REGISTER = 0;
const NONE = Number.NaN;
const LAST_CONTROL_OP = OpKind.Trap;

type Event = Op | StackEffect;

export class DerivedRules {
  private readonly events: Event[];
  private readonly ends: Address[];
  /** Just before each event. A hole is code that no known path reaches. */
  private layouts: (Layout | undefined)[] = [];

  /** `frame` is what the runtime says of how the function comes by its frame. */
  constructor(
    private readonly arch: Arch,
    private readonly code: CodeRange,
    frame?: CodeName["frame"],
  ) {
    const ops = arch.scan(code).filter(({ kind }) => kind <= LAST_CONTROL_OP);
    this.events = [...ops, ...arch.stackEffects(code)].sort((a, b) => a.end - b.end);
    this.ends = this.events.map(({ end }) => end);
    this.solve(frame);
    if (this.atReturns().some(({ sp }) => sp !== arch.pushedByCall && !Number.isNaN(sp))) this.layouts = [];
  }

  rowAt(address: Address): Row | undefined {
    const layout = this.layouts[this.indexAt(address)];
    if (!layout) return undefined;
    const { arch } = this;
    const { sp, fp, savedFp, fpChanged, returns } = layout;
    const cfaOffset = Number.isNaN(fp) ? sp : fp;
    if (Number.isNaN(cfaOffset + returns + fpChanged + (fpChanged ? savedFp : 0))) return undefined;
    const returnRegister = arch.linkRegister ?? arch.registerNames.length - 1;
    const rules = [
      ...(fpChanged ? [savedAt(arch.fp, savedFp)] : []),
      ...(returns === IN_REGISTER ? [] : [savedAt(returnRegister, returns)]),
    ];
    const cfaRegister = Number.isNaN(fp) ? arch.sp : arch.fp;
    return { address, cfaRegister, cfaOffset, cfaExpression: undefined, rules, returnRegister, signalFrame: false };
  }

  /** How far the stack pointer is below the caller's. NaN if that is unknown, or varies. */
  frameBytesAt(address: Address): number {
    return this.layouts[this.indexAt(address)]?.sp ?? NONE;
  }

  private solve(frame: CodeName["frame"]): void {
    const { events } = this;
    const { pushedByCall, wordSize } = this.arch;
    const called = { sp: pushedByCall, fp: NONE, savedFp: NONE, fpChanged: 0, returns: pushedByCall };
    const framed = { sp: NONE, fp: 2 * wordSize, savedFp: 2 * wordSize, fpChanged: 1, returns: wordSize };
    const has = (effect: Effect): boolean => events.some((event) => "effect" in event && event.effect === effect);
    const first =
      frame === "by-call" ? events.findIndex((event) => "kind" in event && event.kind === OpKind.Call) + 1 : 0;
    if (frame === "by-call" || (frame === "always" && !has(Effect.SetFrame))) {
      // Without the call, it was entered by a jump from another version of its function, whose frame it takes down.
      if (first === 0 && !has(Effect.StackFromFrame)) return;
      this.follow(first, framed);
    } else this.follow(0, called);
    const [exit] = this.atReturns();
    if (frame === "continued" && exit) {
      // It frees more than it took, and the last thing that it pops is the frame pointer.
      this.layouts = [];
      this.follow(0, { ...framed, sp: 2 * pushedByCall - exit.sp, fp: NONE });
    } else if (frame === "always" || frame === "by-call") {
      // What no branch reaches is a switch's case, a handler, or where a generator resumes.
      for (let index = first; index < events.length; index++) if (!this.layouts[index]) this.follow(index, framed);
    }
  }

  /** Leaves alone what earlier calls have reached. */
  private follow(first: number, initial: Layout): void {
    const { events, layouts } = this;
    const { address, bytes } = this.code;
    const reached = new Set<number>();
    const work: [number, Layout][] = [[first, initial]];
    for (let next = work.pop(); next; next = work.pop()) {
      const [index, incoming] = next;
      const old = layouts[index];
      const layout = old ? merged(old, incoming) : incoming;
      if (layout === old || (old && !reached.has(index))) continue;
      layouts[index] = layout;
      reached.add(index);
      const event = events[index];
      if (!event) continue;
      if ("effect" in event) work.push([index + 1, afterEffect(layout, event)]);
      else if (event.kind === OpKind.Call) work.push([index + 1, { ...layout, returns: layout.returns || NONE }]);
      else {
        const { target, certain } = event;
        if (certain && target !== undefined && target >= address && target < address + bytes.length)
          work.push([this.indexAt(target), layout]);
        if (!endsBlock(event)) work.push([index + 1, layout]);
      }
    }
  }

  private atReturns(): Layout[] {
    return this.events.flatMap((event, index) =>
      "kind" in event && event.kind === OpKind.Return ? (this.layouts[index] ?? []) : [],
    );
  }

  private indexAt(address: Address): number {
    return lastAtMost(this.ends, address) + 1;
  }
}

function savedAt(register: number, distance: number): Rule {
  return { register, kind: RuleKind.Offset, value: -distance, expression: undefined };
}

/** `old` itself if nothing is lost. */
function merged(old: Layout, other: Layout): Layout {
  const lost = FIELDS.filter((field) => old[field] !== other[field] && !Number.isNaN(old[field]));
  return lost.length ? { ...old, ...Object.fromEntries(lost.map((field) => [field, NONE])) } : old;
}

function afterEffect(layout: Layout, { effect, amount }: StackEffect): Layout {
  const slot = layout.sp - amount;
  switch (effect) {
    case Effect.Grow:
      return withStackAt(layout, layout.sp + amount);
    case Effect.StackFromFrame:
      // Taking down a frame that it did not make leaves nothing known.
      return Number.isNaN(layout.fp) ? { ...layout, sp: NONE, returns: NONE } : withStackAt(layout, layout.fp - amount);
    case Effect.LoseStack:
      return { ...layout, sp: NONE };
    case Effect.SaveFrame:
      return layout.fpChanged === 0 ? { ...layout, savedFp: slot } : layout;
    case Effect.SetFrame:
      return { ...layout, fp: slot, fpChanged: 1 };
    case Effect.LoadFrame:
      return afterLoadingFrame(layout, amount);
    case Effect.LoseFrame:
      return { ...layout, fp: NONE, fpChanged: 1 };
    case Effect.SaveReturn:
      return layout.returns === IN_REGISTER ? { ...layout, returns: slot } : layout;
    case Effect.LoadReturn:
      return slot === layout.returns ? { ...layout, returns: IN_REGISTER } : layout;
  }
}

/** Code that pops its return address is about to move it. */
function withStackAt(layout: Layout, sp: number): Layout {
  return { ...layout, sp, returns: sp < layout.returns ? NONE : layout.returns };
}

/** In a function with a frame, only its epilogue loads the frame pointer, which tells where the stack pointer is. */
function afterLoadingFrame(layout: Layout, amount: number): Layout {
  const sp = Number.isNaN(layout.sp) && layout.fp === layout.savedFp ? layout.savedFp + amount : layout.sp;
  return { ...layout, sp, fp: NONE, fpChanged: sp - amount === layout.savedFp ? 0 : 1 };
}
