/**
 * Python's frames are not on the C stack, and most have ended by the time that they are read. So the sample says which
 * function ran, on which line and at which address, and the readings only say who called it.
 */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { type FramePlacer, type InterpreterCall, type Occasion, type ReadFrame, Register } from "../memory/reader.ts";
import { CallerSearch, findCall, type Surroundings, topOf } from "./callers.ts";
import type { PythonCode } from "./code-objects.ts";
import { type Call, History } from "./history.ts";
import { lineAt } from "./line-table.ts";
import { EvaluatorLocals, type Position } from "./locals.ts";
import { functionName, packageOf } from "./names.ts";
import type { PythonReading } from "./reader.ts";

const GAP: ReadFrame = { kind: "gap", lines: [{ name: "(unknown Python frames)" }] };
const CLOSE_NS = 3e6;
const MAX_LATE_READINGS = 1024;
const MAX_THREADS = 1024;

export class PythonPlacer implements FramePlacer<PythonReading> {
  private readonly history = new History();
  private readonly locals = new EvaluatorLocals(this.history);
  private readonly frames = new Map<PythonCode, Map<number | undefined, ReadFrame>>();
  /** By thread: the last reading that was made before its sample, and those since. Top frames are by mark. */
  private readonly recent = new Map<number, { readNs: number; tops: Map<Address, Call> }[]>();
  /** Whether the reading came so soon after the sample that it can teach what the sample holds. */
  private isClose = false;
  /** From the end of the evaluator's frame. */
  private markOffset: number | undefined;
  private before = new Map<Address, Call>();
  private after = new Map<Address, Call>();

  receive(reading: PythonReading): void {
    this.history.learn(reading);
  }

  begin(reading: PythonReading, { tid, sampledNs, readNs }: Occasion): void {
    if (this.recent.size > MAX_THREADS) this.recent.clear();
    const recent = remember(this.recent, tid, () => []);
    // When the reader has fallen behind, the readings of earlier samples are later than this one too.
    while (recent[1]?.readNs <= sampledNs || recent.length > MAX_LATE_READINGS) recent.shift();
    const before = recent[0]?.readNs <= sampledNs ? recent[0] : undefined;
    this.after = this.history.advance(reading);
    this.before = reading.isStill ? this.after : (before?.tops ?? new Map());
    this.isClose = readNs - sampledNs < CLOSE_NS;
    recent.push({ readNs, tops: this.after });
  }

  interpreted(calls: readonly InterpreterCall[]): ReadFrame[][] {
    const found: ReadFrame[][] = [];
    let base: Address | undefined;
    let outer: PythonCode | undefined;
    for (let index = calls.length - 1; index >= 0; index--) {
      const call = calls[index];
      const around = this.surroundingsOf(call, base, outer);
      // Nothing has moved since the sample.
      if (this.before === this.after && around.after) {
        found[index] = [];
        this.listFrom(around.after, found[index]);
        continue;
      }
      if (index === 0)
        this.locals.learn(call, this.isClose && around.lasting === around.after ? around.after?.code : undefined);
      const position = this.locals.position(call);
      found[index] = [];
      if (index === 0 && calls.length > 1 && this.hasCallersRegisters(call, calls[1], position)) continue;
      const addresses = this.locals.frameAddresses(call);
      const top = this.topFrame(position, addresses, around);
      if (top) this.list({ ...top, offset: position?.offset }, top, around, found[index]);
      else this.listWithGap(position, addresses[0], around, found[index]);
      outer = position?.code;
      const isOnHeap = top ? topOf(top) === undefined : false;
      if (!isOnHeap) base = top ? topOf(top) : undefined;
    }
    return found;
  }

  private surroundingsOf(
    { registers, end }: InterpreterCall,
    base: Address | undefined,
    outer: PythonCode | undefined,
  ): Surroundings {
    const isInside = (mark: Address): boolean => mark >= registers[Register.Sp] && mark < end;
    this.markOffset ??= this.steadyMarks()
      .filter(isInside)
      .map((mark) => end - mark)[0];
    const mark = this.markOffset ? end - this.markOffset : [...this.after.keys()].find(isInside);
    // Under another function than the sample shows, it is another call of the evaluator that has the same mark.
    const [before, after] = [this.before, this.after]
      .map((tops) => tops.get(mark ?? 0))
      .map((top) => (outer && top?.outer && top.outer !== outer ? undefined : top));
    const [earlier, later] = [outermostFirst(before), outermostFirst(after)];
    let lasting: Call | undefined;
    for (const [depth, call] of later.entries()) {
      if (call.code !== earlier[depth]?.code || call.address !== earlier[depth].address) break;
      lasting = call;
      if (call.offset !== earlier[depth].offset) break;
    }
    return { mark, outer, after, lasting, base: base ?? later.find(({ code }) => code.frameBytes > 0)?.address };
  }

  private steadyMarks(): Address[] {
    return [...this.after.keys()].filter((mark) => this.before.has(mark)).slice(-1);
  }

  /** As the evaluator starts and as it returns, its registers are still, or again, those of the one further out. */
  private hasCallersRegisters(call: InterpreterCall, outer: InterpreterCall, position: Position | undefined): boolean {
    const outside = this.locals.position(outer);
    if (!position || position.code !== outside?.code || position.offset !== outside.offset) return false;
    const inherited = this.locals.frameAddresses(outer);
    return this.locals.frameAddresses(call).some((address) => address === inherited[0]);
  }

  private topFrame(position: Position | undefined, addresses: Address[], around: Surroundings): Call | undefined {
    const search = new CallerSearch(this.history, around);
    if (position?.code.frameBytes === 0) return search.heapFrameOf(position.code);
    if (!position) {
      const { lasting, after } = around;
      if (addresses.length === 0) return lasting === after ? after : undefined;
      return findCall(lasting, ({ address }) => address === addresses[0]) ?? this.history.onlyOneAt(addresses[0]);
    }
    if (addresses.length > 0) return search.frameOf(position.code, addresses);
    return findCall(around.after, ({ code }) => code === position.code);
  }

  private list(sampled: Call, read: Call, { after, lasting }: Surroundings, into: ReadFrame[]): void {
    // Without the sample's pointer, the line holds only if the frame has stood still.
    const isStill = findCall(lasting?.caller, (call) => call === read) ?? (read === after && this.stoodStill(read));
    this.listFrom(sampled.offset === undefined && isStill ? read : sampled, into);
  }

  private stoodStill({ address, offset }: Call): boolean {
    return [...this.before.values()].some((call) => call.address === address && call.offset === offset);
  }

  private listWithGap(
    position: Position | undefined,
    address: Address | undefined,
    around: Surroundings,
    into: ReadFrame[],
  ): void {
    const outer = findCall(
      around.lasting,
      (call) => call.code.frameBytes === 0 || call.address < (address ?? Infinity),
    );
    if (position) into.push(this.frameOf(position.code, position.offset));
    into.push(GAP);
    if (outer) this.listFrom(outer === around.lasting ? { ...outer, offset: undefined } : outer, into);
  }

  private listFrom(top: Call, into: ReadFrame[]): void {
    for (let call: Call | undefined = top; call; call = call.caller)
      if (!isShim(call.code)) into.push(this.frameOf(call.code, call.offset));
  }

  private frameOf(code: PythonCode, offset: number | undefined): ReadFrame {
    const { name, file, firstLine, lineTable, minor } = code;
    return remember(
      remember(this.frames, code, () => new Map()),
      offset,
      (): ReadFrame => {
        const line = offset === undefined ? undefined : lineAt(lineTable, firstLine, minor, offset);
        const source = { file, line, definedAt: { line: firstLine }, package: packageOf(file) };
        return { kind: "function", lines: [{ name: functionName(name, file), ...source }] };
      },
    );
  }
}

function outermostFirst(top: Call | undefined): Call[] {
  const calls: Call[] = [];
  for (let call = top; call; call = call.caller) calls.push(call);
  return calls.reverse();
}

/** From 3.13, the interpreter puts a frame of its own under a class's `__init__`. */
function isShim({ name, file }: PythonCode): boolean {
  return name === "__init__" && file === name;
}
