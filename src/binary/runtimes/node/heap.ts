/** V8's objects. It exports their types and many of their offsets as `v8dbg_*`, for debuggers. */
import type { Address } from "../../../util/address.ts";
import { expect, type Memory } from "../memory/memory.ts";
import type { RuntimeBinary } from "../memory/reader.ts";

const [MAP_TYPE, STRING_LENGTH, ELEMENTS] = [12, 12, 16];
const FIRST_OTHER_THAN_STRING = 0x80;
const Form = { Flat: 0, Joined: 1, External: 2, Sliced: 3, Thin: 5 } as const;
const [FORM_BITS, ONE_BYTE, UNCACHED] = [7, 8, 16];
const MAX_STRING_PARTS = 4096;

export function constantOf({ memory, symbol }: RuntimeBinary, ...names: string[]): number | undefined {
  const found = names.map((name) => symbol(`v8dbg_${name}`)).find(Boolean);
  return found && memory.i32(found.address);
}

/** A reference is an object's address plus 1, or plus 3 if it is weak. A small integer is in a word's high half. */
export function isReference(word: number): boolean {
  return word > 0 && word % 2 === 1;
}

export class Heap {
  readonly memory: Memory;
  readonly types: Record<"bytecode" | "code" | "instructions" | "scope" | "script" | "shared", number | undefined>;

  constructor(binary: RuntimeBinary) {
    const type = (name: string): number | undefined => constantOf(binary, `type_${name}_TYPE`);
    this.memory = binary.memory;
    this.types = {
      bytecode: type("BytecodeArray__BYTECODE_ARRAY"),
      code: type("Code__CODE"),
      instructions: type("InstructionStream__INSTRUCTION_STREAM"),
      scope: type("ScopeInfo__SCOPE_INFO"),
      script: type("Script__SCRIPT"),
      shared: type("SharedFunctionInfo__SHARED_FUNCTION_INFO"),
    };
  }

  /** -1 for a small integer, and for an object that the collector has moved. */
  typeOf(object: Address): number {
    const map = isReference(object) ? this.field(object, 0) : 0;
    return isReference(map) ? this.memory.u16(map - 1 + MAP_TYPE) : -1;
  }

  is(object: Address, type: keyof Heap["types"]): boolean {
    return this.typeOf(object) === this.types[type];
  }

  field(object: Address, offset: number): Address {
    return this.memory.word(addressOf(object) + offset);
  }

  integer(object: Address, offset: number): number {
    return this.memory.i32(addressOf(object) + offset + 4);
  }

  element(array: Address, index: number): Address {
    expect(index >= 0 && index < this.integer(array, 8));
    return this.field(array, ELEMENTS + 8 * index);
  }

  bytesOf(array: Address): Buffer {
    return this.memory.bytes(addressOf(array) + ELEMENTS, this.integer(array, 8));
  }

  /** Empty for anything else. */
  string(object: Address): string {
    const type = this.typeOf(object);
    if (type < 0 || type >= FIRST_OTHER_THAN_STRING) return "";
    let text = "";
    for (let parts = [object], count = 0; parts.length > 0; count++) {
      const part = parts.pop() as Address;
      const form = this.typeOf(part) & FORM_BITS;
      expect(count < MAX_STRING_PARTS);
      if (form === Form.Joined) parts.push(this.field(part, 24), this.field(part, 16));
      else if (form === Form.Thin) parts.push(this.field(part, 16));
      else if (form === Form.Sliced)
        text += this.flat(this.field(part, 16), this.integer(part, 24), this.lengthOf(part));
      else text += this.flat(part, 0, this.lengthOf(part));
    }
    return text;
  }

  lengthOf(string: Address): number {
    return this.memory.i32(addressOf(string) + STRING_LENGTH);
  }

  private flat(string: Address, start: number, length: number): string {
    const type = this.typeOf(string);
    const form = type & FORM_BITS;
    expect(type < FIRST_OTHER_THAN_STRING && (form === Form.Flat || (form === Form.External && !(type & UNCACHED))));
    const characters = form === Form.Flat ? addressOf(string) + ELEMENTS : this.field(string, 24);
    const width = type & ONE_BYTE ? 1 : 2;
    return this.memory.bytes(characters + width * start, width * length).toString(width === 1 ? "latin1" : "utf16le");
  }
}

export function addressOf(reference: Address): Address {
  return reference - (reference & 3);
}
