/** The entries of `.eh_frame` and `.debug_frame`: a CIE holds what many functions share, an FDE covers one. */
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";

export interface Cie {
  codeAlignment: number;
  dataAlignment: number;
  returnRegister: number;
  pointerEncoding: number;
  hasAugmentationData: boolean;
  /** The "caller" was interrupted, so its address is an instruction pointer. */
  signalFrame: boolean;
  instructionsAt: number;
  instructionsEnd: number;
}

export interface Fde {
  section: FrameSection;
  cie: Cie;
  start: Address;
  end: Address;
  instructionsAt: number;
  instructionsEnd: number;
}

export const Encoding = { Word: 0, Signed4: 0x0b, PcRelative: 0x10, DataRelative: 0x30, Omitted: 0xff } as const;

/** Reads a pointer in one of the `DW_EH_PE` encodings. `base` is the address of the cursor's first byte. */
export function readPointer(cursor: Cursor, encoding: number, wordSize: number, base: Address): Address {
  const here = base + cursor.at;
  const value = readEncodedNumber(cursor, encoding & 0x0f, wordSize);
  const relation = encoding & 0x70;
  const address = value + (relation === Encoding.PcRelative ? here : relation === Encoding.DataRelative ? base : 0);
  return wordSize === 4 ? address >>> 0 : address;
}

function readEncodedNumber(cursor: Cursor, format: number, wordSize: number): number {
  switch (format) {
    case Encoding.Word:
      return cursor.word(wordSize);
    case 0x01:
      return cursor.uleb();
    case 0x02:
      return cursor.u16();
    case 0x03:
      return cursor.u32();
    case 0x09:
      return cursor.sleb();
    case 0x0a:
      return cursor.i16();
    case Encoding.Signed4:
      return cursor.i32();
    case 0x04:
    case 0x0c:
      return cursor.i64();
    default:
      throw new FormatError(`unknown pointer encoding ${format}`);
  }
}

const MAX_CIE_BYTES = 4096;

interface EntryHeader {
  /** Positioned after the header. */
  cursor: Cursor;
  end: number;
  /** Undefined for a CIE. */
  cieAt: number | undefined;
}

export class FrameSection {
  private readonly cies = new Map<number, Cie>();

  constructor(
    readonly bytes: Uint8Array,
    readonly address: Address,
    readonly wordSize: number,
    private readonly flavour: "eh" | "debug",
  ) {}

  /** The position of every FDE. Stops at the first damaged length, since nothing after it can be found. */
  *fdePositions(): Generator<number> {
    for (let at = 0; at + 8 <= this.bytes.length; ) {
      const header = this.header(at);
      if (!header && this.flavour === "eh") return;
      if (header?.cieAt !== undefined) yield at;
      at = header?.end ?? at + 4;
    }
  }

  fde(at: number): Fde {
    const header = this.header(at);
    if (header?.cieAt === undefined) throw new FormatError("no FDE where one should be");
    const { cursor, end } = header;
    const cie = remember(this.cies, header.cieAt, (cieAt) => this.cie(cieAt));
    const start = readPointer(cursor, cie.pointerEncoding, this.wordSize, this.address);
    const length = readEncodedNumber(cursor, cie.pointerEncoding & 0x0f, this.wordSize);
    if (cie.hasAugmentationData) cursor.take(cursor.uleb());
    return { section: this, cie, start, end: start + length, instructionsAt: cursor.at, instructionsEnd: end };
  }

  private header(at: number): EntryHeader | undefined {
    const cursor = new Cursor(this.bytes, at);
    let length = cursor.u32();
    const wide = length === 0xffffffff;
    if (wide) length = cursor.i64();
    const idAt = cursor.at;
    if (length < 4 || idAt + length > this.bytes.length) return undefined;
    const end = idAt + length;
    if (this.flavour === "eh") {
      const id = cursor.u32();
      return { cursor, end, cieAt: id === 0 ? undefined : idAt - id };
    }
    const id = wide ? cursor.i64() : cursor.i32();
    return { cursor, end, cieAt: id === -1 ? undefined : id };
  }

  private cie(at: number): Cie {
    const header = this.header(at);
    if (!header || header.cieAt !== undefined) throw new FormatError("no CIE where one should be");
    const { end } = header;
    if (end - at > MAX_CIE_BYTES) throw new FormatError("a CIE is too long");
    const cursor = new Cursor(this.bytes.subarray(0, end), header.cursor.at);
    const version = cursor.u8();
    const augmentation = cursor.string();
    if (version >= 4) cursor.at += 2;
    const codeAlignment = cursor.uleb();
    const dataAlignment = cursor.sleb();
    const returnRegister = version === 1 ? cursor.u8() : cursor.uleb();
    const hasAugmentationData = augmentation.startsWith("z");
    const data = new Cursor(cursor.take(hasAugmentationData ? cursor.uleb() : 0));
    let pointerEncoding: number = Encoding.Word;
    for (const letter of hasAugmentationData ? augmentation : "") {
      if (letter === "R") pointerEncoding = data.u8();
      else if (letter === "L") data.u8();
      else if (letter === "P") readEncodedNumber(data, data.u8() & 0x0f, this.wordSize);
    }
    return {
      codeAlignment,
      dataAlignment,
      returnRegister,
      pointerEncoding,
      hasAugmentationData,
      signalFrame: augmentation.includes("S"),
      instructionsAt: cursor.at,
      instructionsEnd: end,
    };
  }
}
