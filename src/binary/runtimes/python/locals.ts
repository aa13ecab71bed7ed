/**
 * The evaluator has two variables that say what it runs: its frame and its instruction pointer. A sample holds both, as
 * they were at that moment, but each build keeps them in other places, and leaves stale copies in yet others. So the
 * places are learnt from how often each has been right.
 */
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { type InterpreterCall, Register } from "../memory/reader.ts";
import type { PythonCode } from "./code-objects.ts";
import type { History } from "./history.ts";
import { KEPT_REGISTERS } from "./layout.ts";
import { lineAt } from "./line-table.ts";

/** A register's number, or below zero, bytes from the end of the evaluator's frame. */
type Place = number;

const MAX_FRAME_BYTES = 2048;
const TRUSTED = 0.9;
/** A frame's place also counts as wrong when a function is merely new at that address. */
const WORTH_TRYING = 0.8;

export interface Position {
  code: PythonCode;
  /** Undefined if only the function is known. */
  offset: number | undefined;
}

class Ranking {
  /** Best first. */
  readonly places: { place: Place; right: number; score: number; all: number }[] = [];
  private readonly byPlace = new Map<Place, Ranking["places"][number]>();

  count(place: Place, isRight: boolean): void {
    const entry = remember(this.byPlace, place, () => ({ place, right: 0, all: 0, score: 0 }));
    if (entry.all++ === 0) this.places.push(entry);
    if (isRight) entry.right++;
    entry.score = entry.right / (entry.all + 1);
  }

  sort(): void {
    this.places.sort((a, b) => b.score - a.score);
  }
}

export class EvaluatorLocals {
  private readonly registers = new Ranking();
  private readonly spills = new Ranking();
  private readonly frames = new Ranking();

  constructor(private readonly history: History) {
    for (const place of KEPT_REGISTERS) this.registers.count(place, false);
  }

  /** `steady` is the function that was on top both before and after the sample, if one was. */
  learn(call: InterpreterCall, steady: PythonCode | undefined): void {
    const { history } = this;
    // Pointers to data are whole words, and some lead to where code was.
    for (const place of KEPT_REGISTERS)
      this.registers.count(place, valueAt(call, place) % 8 !== 0 && this.positionAt(call, place) !== undefined);
    this.registers.sort();
    const code = this.inRegister(call)?.code ?? steady;
    if (!code) return;
    const { start, end } = call.stack;
    const count = (place: Place): void => {
      const value = valueAt(call, place);
      const [pointedTo] = place < 0 ? history.codesAt(value) : [];
      if (pointedTo) this.spills.count(place, pointedTo.start === code.start);
      else if (history.hadFrameAt(value) && history.hasSeen(code) && !(value >= start && value < end))
        this.frames.count(place, history.lastSeen(code, value) !== undefined);
    };
    KEPT_REGISTERS.forEach(count);
    const size = Math.min(call.end - call.registers[Register.Sp], MAX_FRAME_BYTES);
    for (let place = -8; place >= -size; place -= 8) count(place);
    this.spills.sort();
    this.frames.sort();
  }

  position(call: InterpreterCall): Position | undefined {
    const found = this.inRegister(call);
    if (found) return found;
    // It is at the very start, or has been spilled to one of these places, and the others hold where it was before.
    const trusted = this.spills.places.filter(({ score }) => score >= TRUSTED).map(({ place }) => place);
    const code = [...KEPT_REGISTERS, ...trusted].map((place) => this.codeAt(call, valueAt(call, place))).find(Boolean);
    if (!code) return undefined;
    const offsets = this.spills.places.flatMap(({ place }) => {
      const spilled = this.positionAt(call, place);
      return spilled?.code === code ? (spilled.offset ?? []) : [];
    });
    const lines = new Set(offsets.map((offset) => lineAt(code.lineTable, code.firstLine, code.minor, offset)));
    return { code, offset: lines.size === 1 ? offsets[0] : undefined };
  }

  /** Whether it may hold the instruction pointer of code that has not been read. */
  hasStrayPointer({ registers }: InterpreterCall): boolean {
    return KEPT_REGISTERS.some(
      (place) => registers[place] % 8 !== 0 && registers[place] % 2 === 0 && registers[place] > 1 << 22,
    );
  }

  /** What its frame's address may be, likeliest first. */
  frameAddresses(call: InterpreterCall): Address[] {
    const { places } = this.frames;
    const likely = places.filter(({ score }) => score > 0 && score >= WORTH_TRYING * places[0].score);
    // A place may be right whenever it holds a frame, and yet seldom hold one.
    likely.sort((a, b) => b.right * b.score - a.right * a.score);
    return likely.map(({ place }) => valueAt(call, place)).filter((value) => value > 0 && value % 8 === 0);
  }

  private inRegister(call: InterpreterCall): Position | undefined {
    for (const { place } of this.registers.places) {
      const found = this.positionAt(call, place);
      if (found) return found;
    }
    return undefined;
  }

  /** The pointer is moved on as an instruction starts. One to the very start is a variable of its own. */
  private positionAt(call: InterpreterCall, place: Place): Position | undefined {
    const pointer = valueAt(call, place);
    const code = this.codeAt(call, pointer);
    return code && pointer > code.start ? { code, offset: pointer - code.start - 2 } : undefined;
  }

  private codeAt(call: InterpreterCall, pointer: Address): PythonCode | undefined {
    const codes = this.history.codesAt(pointer);
    if (codes.length <= 1) return codes[0];
    const [address] = this.frameAddresses(call);
    const ageOf = (code: PythonCode): number => this.history.lastSeen(code, address)?.age ?? Number.MAX_VALUE;
    const [latest] = codes.sort((a, b) => ageOf(a) - ageOf(b));
    return this.history.lastSeen(latest, address) && latest;
  }
}

function valueAt({ registers, stack, end }: InterpreterCall, place: Place): Address {
  return place >= 0 ? registers[place] : stack.readWord(end + place);
}
