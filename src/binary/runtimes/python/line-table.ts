/** A code object's `co_linetable`. CPython describes the formats in Objects/lnotab_notes.txt and Objects/locations.md. */

/** The line of the instruction at a byte offset. Undefined for instructions that the compiler added. */
export function lineAt(table: Uint8Array, firstLine: number, minor: number, offset: number): number | undefined {
  const line = minor === 10 ? fromPairs(table, firstLine, offset) : fromLocations(table, firstLine, offset);
  return line || undefined;
}

const NO_LINE_DELTA = -128;

function fromPairs(table: Uint8Array, firstLine: number, offset: number): number | undefined {
  for (let at = 0, end = 0, line = firstLine; at + 1 < table.length; at += 2) {
    const delta = (table[at + 1] << 24) >> 24;
    end += table[at];
    if (delta !== NO_LINE_DELTA) line += delta;
    if (offset < end) return delta === NO_LINE_DELTA ? undefined : line;
  }
  return undefined;
}

const Form = { OneLine: 10, NoColumns: 13, Long: 14, None: 15 } as const;

/** Only an entry's first byte has its top bit set. It holds the entry's form and the number of instructions. */
function fromLocations(table: Uint8Array, firstLine: number, offset: number): number | undefined {
  for (let at = 0, end = 0, line = firstLine; at < table.length; at++) {
    if (table[at] < 0x80) continue;
    const form = (table[at] >> 3) & 15;
    end += 2 * ((table[at] & 7) + 1);
    if (form === Form.NoColumns || form === Form.Long) line += signedNumber(table, at + 1);
    else if (form >= Form.OneLine && form < Form.NoColumns) line += form - Form.OneLine;
    if (offset < end) return form === Form.None ? undefined : line;
  }
  return undefined;
}

/** From 3.11. */
export function firstOffsetWithLine(table: Uint8Array): number {
  let offset = 0;
  for (let at = 0; ((table[at] >> 3) & 15) === Form.None; at++) offset += 2 * ((table[at] & 7) + 1);
  return offset;
}

/** Six bits to a byte, lowest first, and the lowest of all is the sign. */
function signedNumber(table: Uint8Array, start: number): number {
  let value = 0;
  for (let at = start, shift = 0; ; at++, shift += 6) {
    value |= (table[at] & 63) << shift;
    if (!(table[at] & 64)) return value & 1 ? -(value >> 1) : value >> 1;
  }
}
