import { type Address, fromHalves, hexOfHalves, highHalf, lowHalf } from "../util/address.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { Module } from "./module.ts";
import type { ReadFrame } from "./runtimes/memory/reader.ts";
import type { Runtime } from "./runtimes/runtime.ts";

/** An executable and all that its processes mapped. Calls between modules are resolved within one program. */
export class Program {
  /** In the order first mapped, so the executable leads. */
  readonly images: Image[] = [];
  private readonly byModule = new Map<Module, Image[]>();

  add(image: Image): void {
    this.images.push(image);
    const known = this.byModule.get(image.module);
    if (known) known.push(image);
    else this.byModule.set(image.module, [image]);
  }

  imagesOf(module: Module): readonly Image[] {
    return this.byModule.get(module) ?? [];
  }
}

/**
 * A module as one program maps it. Frames are relative to images, so that every run of a program shares its stacks
 * whatever the load addresses. A module that a process maps at two places has two images.
 */
export interface Image {
  readonly id: number;
  readonly module: Module;
  readonly program: Program;
  /** For JIT code and code that the kernel made: which of the bodies that held this address in turn. */
  readonly epoch: number;
  /** File offsets of the code that some process of the program made writable, at any time. */
  writable?: { start: number; end: number }[];
}

/** An instruction pointer is inside the instruction of interest; a return address is just past it. */
export const Role = { Instruction: 0, Return: 1 } as const;
export type Role = (typeof Role)[keyof typeof Role];

export type FrameId = number;

const NAME_BIT = 2;

/** What text, or a runtime's memory, said of a frame. It names the frame when the binary is not at hand. */
export interface Wording {
  symbol?: string;
  distance?: number;
  file?: string;
  line?: number;
  /** Functions printed as inlined at this address, innermost first. */
  inlined?: { name: string; file?: string; line?: number }[];
  /** It was not printed, but read from this runtime's memory. */
  read?: ReadFrame & { runtime: Runtime["id"] };
  /**
   * `none`: the frame is only a name, and its offset means nothing.
   * `assumed`: the same, but the offset is a place in that function where it could have been.
   * `unplaced`: the offset is the address as printed, which could not be tied to a place in a binary.
   */
  address: "placed" | "unplaced" | "assumed" | "none";
}

/** Distinct frames: an image, a role, and an offset or else a name. What an offset means depends on the module's kind. */
export class FrameTable {
  readonly images: Image[] = [];
  readonly printed = new Map<FrameId, Wording>();
  private readonly tuples = new TupleTable();
  private readonly names = new Map<string, number>();

  get size(): number {
    return this.tuples.size;
  }

  addImage(module: Module, program: Program, epoch = 0): Image {
    const image = { id: this.images.length, module, program, epoch };
    this.images.push(image);
    if (epoch === 0) program.add(image);
    return image;
  }

  intern(image: Image, offset: Address, role: Role): FrameId {
    return this.internHalves(image, lowHalf(offset), highHalf(offset), role);
  }

  internHalves(image: Image, low: number, high: number, role: Role): FrameId {
    return this.tuples.intern((image.id << 2) | role, low | 0, high | 0);
  }

  /** A frame with no address: a function's name, with its file and line if they are known. */
  internName(image: Image, role: Role, wording: Omit<Wording, "address">): FrameId {
    const key = JSON.stringify([wording.symbol, wording.file, wording.line, wording.inlined, wording.read]);
    const frame = this.tuples.intern(
      (image.id << 2) | NAME_BIT | role,
      remember(this.names, key, () => this.names.size),
      0,
    );
    remember(this.printed, frame, (): Wording => ({ ...wording, address: "none" }));
    return frame;
  }

  hasAddress(frame: FrameId): boolean {
    return (this.tuples.first(frame) & NAME_BIT) === 0 && this.printed.get(frame)?.address !== "assumed";
  }

  image(frame: FrameId): Image {
    return this.images[this.tuples.first(frame) >> 2];
  }

  module(frame: FrameId): Module {
    return this.image(frame).module;
  }

  role(frame: FrameId): Role {
    return (this.tuples.first(frame) & 1) as Role;
  }

  offset(frame: FrameId): Address {
    return fromHalves(this.tuples.second(frame), this.tuples.third(frame));
  }

  /** Where to look the frame up: after a call that never returns, the return address is in another function. */
  lookupOffset(frame: FrameId): Address {
    return this.offset(frame) - this.role(frame);
  }

  /** The offset plus a load bias, as halves. Exact even for junk, which has no bias. */
  halves(frame: FrameId, bias: number): [low: number, high: number] {
    if (bias === 0) return [this.tuples.second(frame), this.tuples.third(frame)];
    const address = this.offset(frame) + bias;
    return [lowHalf(address), highHalf(address)];
  }

  /** The same in hex digits, with no prefix. */
  hexDigits(frame: FrameId, bias: number): string {
    return hexOfHalves(...this.halves(frame, bias));
  }
}
