import type { Address } from "../../../util/address.ts";
import { expect, type Memory } from "../memory/memory.ts";
import { BYTES_DATA, type Layout, SIZE, STRING_STATE, TYPE } from "./layout.ts";
import { firstOffsetWithLine } from "./line-table.ts";

/** What is kept of a code object. */
export interface PythonCode {
  id: number;
  name: string;
  file: string;
  firstLine: number;
  lineTable: Uint8Array;
  minor: number;
  /** Where its bytecode is. */
  start: Address;
  end: Address;
  /** What its frame takes of the thread's data stack. 0 if its frames are on the heap, as a generator's are. */
  frameBytes: number;
  /** Before this offset, a generator's function is an ordinary call, which makes the generator. */
  bodyOffset: number;
}

const CO_GENERATORS = 0x20 | 0x80 | 0x200;
const MAX_BYTES_SEARCHED = 2048;
const CHECKS_PER_READING = 2;
const MAX_BYTECODE_BYTES = 64 << 20;
const MAX_NAME_LENGTH = 4096;
const [COMPACT, ASCII] = [1 << 5, 1 << 6];

/** Reads each code object once, and again if another has taken its address. */
export class CodeObjects {
  /** Those that no reading has told of yet. */
  readonly untold: PythonCode[] = [];
  private readonly known = new Map<Address, { code: PythonCode; identity: string; generation: number }>();
  private count = 0;
  private unchecked = this.known.entries();

  constructor(
    private readonly memory: Memory,
    private readonly layout: Layout,
    private readonly types: { code: Address; bytes: Address; string: Address },
  ) {}

  at(address: Address): PythonCode {
    const { memory } = this;
    const fields = this.layout.code;
    let known = this.known.get(address);
    if (known?.generation === memory.generation) return known.code;
    expect(memory.word(address + TYPE) === this.types.code);
    // Code that is made from a template takes the very addresses of the last, so only its names' text tells them apart.
    const names = [fields.name, fields.file].map((field) => this.string(memory.word(address + field)));
    const [lines, size] = [memory.word(address + fields.lines), memory.word(address + SIZE)];
    const identity = `${lines} ${size} ${memory.i32(address + fields.firstLine)} ${names}`;
    if (known?.identity !== identity) {
      known = { code: this.read(address), identity, generation: 0 };
      this.known.set(address, known);
      this.untold.push(known.code);
    }
    known.generation = memory.generation;
    return known.code;
  }

  /** Finds the code object whose bytecode a pointer is in, by going back to its start. Not in 3.10, where they lie apart. */
  around(pointer: Address): void {
    const { memory, layout } = this;
    const last = pointer - (pointer & 7) - layout.code.bytecode;
    for (let address = last; address > last - MAX_BYTES_SEARCHED && layout.minor > 10; address -= 8) {
      if (memory.word(address + TYPE) !== this.types.code) continue;
      if (pointer <= address + layout.code.bytecode + 2 * memory.word(address + SIZE)) this.at(address);
      return;
    }
  }

  /** The ids of some whose memory holds other things by now. Pointers to those would pass for instruction pointers. */
  findFreed(): number[] {
    const freed: number[] = [];
    for (let count = 0; count < CHECKS_PER_READING; count++) {
      const { done, value } = this.unchecked.next();
      if (done) {
        this.unchecked = this.known.entries();
        break;
      }
      const [address, { code }] = value;
      if (this.memory.word(address + TYPE) === this.types.code) continue;
      this.known.delete(address);
      freed.push(code.id);
    }
    return freed;
  }

  private read(address: Address): PythonCode {
    const { memory } = this;
    const { code: fields, minor, slots, frame } = this.layout;
    // An object that was freed has lost its names.
    expect(memory.i32(address) !== 0);
    const bytecode = minor === 10 ? memory.word(address + fields.bytecode) : address;
    const start = bytecode + (minor === 10 ? BYTES_DATA : fields.bytecode);
    const length = memory.word(bytecode + SIZE) * (minor === 10 ? 1 : 2);
    expect(minor > 10 || memory.word(bytecode + TYPE) === this.types.bytes);
    expect(length >= 0 && length <= MAX_BYTECODE_BYTES);
    const isOnHeap = minor === 10 || (memory.i32(address + fields.flags) & CO_GENERATORS) !== 0;
    const table = memory.word(address + fields.lines);
    expect(memory.word(table + TYPE) === this.types.bytes);
    const lineTable = memory.bytes(table + BYTES_DATA, memory.word(table + SIZE));
    return {
      name: this.string(memory.word(address + fields.name)),
      file: this.string(memory.word(address + fields.file)),
      firstLine: memory.i32(address + fields.firstLine),
      lineTable,
      // The first instruction that has a line is the one that makes the generator.
      bodyOffset: isOnHeap && minor > 10 ? firstOffsetWithLine(lineTable) + 2 : 0,
      minor,
      start,
      end: start + length,
      frameBytes: isOnHeap ? 0 : frame.locals + 8 * (memory.i32(address + slots[0]) + memory.i32(address + slots[1])),
      id: this.count++,
    };
  }

  private string(address: Address): string {
    const { memory } = this;
    const [length, state] = [memory.word(address + SIZE), memory.u8(address + STRING_STATE)];
    const width = (state >> 2) & 7;
    expect(memory.word(address + TYPE) === this.types.string && (state & COMPACT) !== 0 && length <= MAX_NAME_LENGTH);
    const bytes = memory.bytes(address + this.layout.characters[state & ASCII ? 0 : 1], length * width);
    if (width < 4) return bytes.toString(width === 1 ? "latin1" : "utf16le");
    return String.fromCodePoint(...Array.from({ length }, (_, index) => bytes.readUInt32LE(4 * index)));
  }
}
