/**
 * Python's frames are not on the C stack, and most have ended by the time that they are read. So the sample says which
 * function ran, on which line and at which address, and the readings only say who called it.
 */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { type FramePlacer, type InterpreterCall, type Occasion, type ReadFrame, Register } from "../memory/reader.ts";
import { CallerSearch, findCall, outermostFirst, type Surroundings, topOf } from "./callers.ts";
import type { PythonCode } from "./code-objects.ts";
import { type Call, History, type Neighbours } from "./history.ts";
import { KEPT_REGISTERS } from "./layout.ts";
import { lineAt } from "./line-table.ts";
import { EvaluatorLocals, type Position } from "./locals.ts";
import { functionName, packageOf } from "./names.ts";
import type { PythonReading } from "./reader.ts";

const GAP: ReadFrame = { kind: "gap", lines: [{ name: "(unknown Python frames)" }] };
/** A reading that is so close to its sample can teach what samples hold. */
const CLOSE_NS = 3e6;
const PROMPT_NS = 3e5;
const MAX_LATE_READINGS = 1024;
const MAX_THREADS = 1024;

export class PythonPlacer implements FramePlacer<PythonReading> {
  private readonly history = new History();
  private readonly locals = new EvaluatorLocals(this.history);
  private readonly frames = new Map<PythonCode, Map<number | undefined, ReadFrame>>();
  private readonly doubted = new Map<ReadFrame, ReadFrame>();
  /** By thread: the last reading that was made before its sample, and those since. Top frames are by mark. */
  private readonly recent = new Map<number, { readNs: number; tops: Map<Address, Call> }[]>();
  /** From the sample to its reading. */
  private lateNs = 0;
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
    this.after = this.history.advance(reading, readNs - sampledNs < PROMPT_NS);
    this.before = reading.isStill ? this.after : (before?.tops ?? new Map());
    this.lateNs = readNs - sampledNs;
    recent.push({ readNs, tops: this.after });
  }

  interpreted(calls: readonly InterpreterCall[]): ReadFrame[][] {
    const found = calls.map((): ReadFrame[] => []);
    const positions = calls.map((call) => this.locals.position(call));
    const isChanging = calls.length > 1 && this.hasCallersRegisters(calls[0], calls[1], positions[0]);
    let base: Address | undefined;
    let outer: PythonCode | undefined;
    for (let index = calls.length - 1; index >= 0; index--) {
      const call = calls[index];
      const inner = index === 1 && isChanging ? undefined : positions[index - 1]?.code;
      const around = this.surroundingsOf(call, base, { outer, inner }, positions[index]?.offset);
      // Nothing has moved since the sample.
      if (this.before === this.after && around.after) {
        this.listFrom(around.after, found[index]);
        continue;
      }
      if (index === 0 && isChanging) continue;
      if (index === 0)
        this.locals.learn(
          call,
          this.lateNs < CLOSE_NS && around.lasting === around.after ? around.after?.code : undefined,
        );
      const position = positions[index];
      const addresses = this.locals.frameAddresses(call);
      // From 3.12, it starts and ends in a frame of its own.
      if (index === 0 && around.mark && (position ? addresses.slice(0, 1) : addresses).includes(around.mark)) continue;
      const search = new CallerSearch(this.history, around);
      const top = position
        ? frameByPosition(call, position, addresses, search, around)
        : this.frameByAddress(addresses[0], search, around, index === 0 && !this.locals.hasStrayPointer(call));
      if (top) this.list({ ...top, offset: position?.offset }, top, around, found[index]);
      else if (top === undefined) this.listWithGap(position, addresses[0], around, found[index]);
      outer = position?.code;
      const isOnHeap = top ? topOf(top) === undefined : false;
      if (!isOnHeap) base = top ? topOf(top) : undefined;
    }
    return found;
  }

  private surroundingsOf(
    { registers, end }: InterpreterCall,
    base: Address | undefined,
    neighbours: Neighbours,
    offset: number | undefined,
  ): Surroundings {
    const { outer } = neighbours;
    const { moments, intervals } = this.history;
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
    const shared = lasting ? later.indexOf(lasting) + 1 : 0;
    for (const [depth, { code }] of earlier.slice(0, shared + 1).entries())
      intervals.count(code, code !== later[depth]?.code);
    const isPrompt = this.lateNs < PROMPT_NS;
    const isFirm = ({ code }: Call, depth: number): boolean =>
      (depth < shared && intervals.lasts(code)) || (isPrompt && moments.lasts(code));
    const loose = later.findIndex((call, depth) => !isFirm(call, depth));
    const firm = loose < 0 ? later : later.slice(0, loose);
    const first = later.find(({ code }) => code.frameBytes > 0);
    return { mark, ...neighbours, offset, after, lasting, firm, isPrompt, base: base ?? first?.address };
  }

  private steadyMarks(): Address[] {
    return [...this.after.keys()].filter((mark) => this.before.has(mark)).slice(-1);
  }

  /** As the evaluator starts and as it returns, its registers are still, or again, those of the one further out. */
  private hasCallersRegisters(call: InterpreterCall, outer: InterpreterCall, position: Position | undefined): boolean {
    if (!position) return false;
    const pointer = position.code.start + (position.offset ?? -2) + 2;
    return KEPT_REGISTERS.some((place) => call.registers[place] === pointer && outer.registers[place] === pointer);
  }

  /**
   * Between two functions, the evaluator has a frame but no instruction pointer. If that may be so, and the frame may be
   * any of several with the same callers, the time goes to those callers: null if it has none.
   */
  private frameByAddress(
    address: Address | undefined,
    search: CallerSearch,
    { lasting, after }: Surroundings,
    mayBeBetween: boolean,
  ): Call | null | undefined {
    if (address === undefined) return lasting === after ? after : undefined;
    const [first, ...others] = search.latelyAt(address);
    const still = findCall(lasting, (call) => call.address === address);
    if (others.length === 0) return still ?? (first && search.frameOf(first.call.code, [address]));
    const isAgreed = mayBeBetween && others.every(({ callers }) => callers === first.callers);
    return isAgreed ? (first.call.caller ?? null) : undefined;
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
    for (let call: Call | undefined = top, isInDoubt = false; call; call = call.caller) {
      if (isShim(call.code)) continue;
      const frame = this.frameOf(call.code, call.offset);
      const doubts = isInDoubt || (call.isInDoubt && !call.caller);
      into.push(doubts ? remember(this.doubted, frame, (): ReadFrame => ({ ...frame, kind: "likely" })) : frame);
      isInDoubt = call.isInDoubt === true;
    }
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

function frameByPosition(
  { registers }: InterpreterCall,
  { code, offset }: Position,
  addresses: Address[],
  search: CallerSearch,
  { after, base }: Surroundings,
): Call | undefined {
  if (code.frameBytes > 0)
    return addresses.length > 0 ? search.frameOf(code, addresses) : findCall(after, (call) => call.code === code);
  const isBeingMade =
    code.bodyOffset > 0 &&
    (offset === undefined ? KEPT_REGISTERS.some((place) => registers[place] === base) : offset < code.bodyOffset);
  return isBeingMade ? search.makingOf(code, addresses) : search.heapFrameOf(code, addresses[0]);
}

/** From 3.13, the interpreter puts a frame of its own under a class's `__init__`. */
function isShim({ name, file }: PythonCode): boolean {
  return name === "__init__" && file === name;
}
