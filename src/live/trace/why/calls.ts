/** Puts probe hits together into calls. */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { ReadableParameter } from "../probe/model.ts";

/** One probed instruction, with all that it stands for. */
export interface Point {
  address: Address;
  /** `loops`: the function also jumps here, so a hit in a call that is under way starts no new one. */
  entry?: "always" | "loops";
  /** `elsewhere`: a return in a function that this one ends by jumping to. `trampoline`: the kernel's return probe. */
  exit?: "own" | "elsewhere" | "trampoline";
  /** The statements that start here, as indexes into the watch's lines. */
  lines: number[];
  parameters: ReadableParameter[];
  /**
   * The register plus the offset is the stack pointer as it was at the function's entry, which names the call. When
   * that is not `exact`, it is only some address further down the call's stack.
   */
  frame: { register: number; offset: number; exact: boolean };
}

export interface Argument {
  bits: bigint;
  text?: string;
}

export interface Hit {
  point: Point;
  pid: number;
  tid: number;
  /** The value of the point's frame register. */
  frame: Address;
  /** The low half is enough to tell callers apart, and has no authentication bits. */
  returnAddress: number;
  result: bigint;
  arguments: [name: string, Argument][];
}

export interface Call {
  /** From 1, in the order that calls began. */
  number: number;
  tid: number;
  arguments: Map<string, Argument>;
  /** The lines that ran, without immediate repeats. */
  lines: number[];
  /** The result register. Absent when no return was seen: an exception, longjmp, exit or crash. */
  result?: bigint;
}

interface OpenCall extends Call {
  key: string;
  stackPointer: Address;
  returnAddress: number;
}

/** Calls are told apart by where their frames lie, which holds through recursion, threads, fibers and longjmp. */
export class CallTracker {
  private readonly byFrame = new Map<string, OpenCall>();
  private readonly byThread = new Map<number, OpenCall[]>();
  private count = 0;

  constructor(private readonly onCall: (call: Call) => void) {}

  add(hit: Hit): void {
    const { point } = hit;
    const stackPointer = hit.frame + point.frame.offset;
    const key = `${hit.pid}:${stackPointer}`;
    let call = point.frame.exact
      ? this.byFrame.get(key)
      : this.byThread.get(hit.tid)?.findLast((open) => open.stackPointer >= stackPointer);
    const sameCaller = call?.returnAddress === hit.returnAddress;
    if (point.entry && !(point.entry === "loops" && sameCaller)) {
      if (call) this.close(call);
      call = this.open(hit, key, stackPointer);
    }
    if (!call) return;
    for (const line of point.lines) if (call.lines.at(-1) !== line) call.lines.push(line);
    // A loop can come back to the place where the arguments are read, after changing them.
    for (const [name, value] of hit.arguments) if (!call.arguments.has(name)) call.arguments.set(name, value);
    if (point.exit && (point.exit !== "elsewhere" || sameCaller)) {
      call.result = hit.result;
      this.close(call);
    }
  }

  /** Hands over the calls that never returned. */
  finish(): void {
    for (const call of [...this.byFrame.values()].reverse()) this.close(call);
  }

  private open({ tid, returnAddress }: Hit, key: string, stackPointer: Address): OpenCall {
    const call = { number: ++this.count, tid, arguments: new Map(), lines: [], key, stackPointer, returnAddress };
    this.byFrame.set(key, call);
    remember(this.byThread, tid, () => []).push(call);
    return call;
  }

  private close(call: OpenCall): void {
    const open = this.byThread.get(call.tid) ?? [];
    open.splice(open.lastIndexOf(call), 1);
    this.byFrame.delete(call.key);
    this.onCall(call);
  }
}
