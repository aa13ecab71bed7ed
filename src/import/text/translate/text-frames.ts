import { type FrameId, type Image, type Program, Role, type Wording } from "../../../binary/frames.ts";
import { type Module, SIGNED } from "../../../binary/module.ts";
import { runtimeReadAt } from "../../../binary/runtimes/index.ts";
import type { Runtime } from "../../../binary/runtimes/runtime.ts";
import { displayName } from "../../../binary/symbolize/names.ts";
import { fromHalves } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { Capture } from "../../capture/capture.ts";
import { ELIDED, GAP, type PrintedFrame, UNKNOWN } from "../printed.ts";
import { hasAbsurdOffset, printedAddress } from "./candidate.ts";
import type { Group } from "./chain-reader.ts";
import type { TextModules } from "./modules.ts";

export interface TextMarks {
  /** Frames that were printed more than once, as if they had called themselves. */
  repeatedInline: Set<FrameId>;
  absurdOffset: Set<FrameId>;
}

const LOWEST_ADDRESS = 4096;

/** Makes the profile's frames from printed lines. */
export class TextFrames {
  readonly marks: TextMarks = { repeatedInline: new Set(), absurdOffset: new Set() };
  private readonly images = new Map<Program, Map<Module, Image[]>>();
  private readonly otherNames = new Map<FrameId, Map<string | undefined, number>>();
  private readonly shownNames = new Map<string, string>();

  constructor(
    private readonly capture: Capture,
    private readonly modules: TextModules,
  ) {}

  intern(group: Group, program: Program): FrameId {
    const { frames, system, unmapped } = this.capture;
    const { lines, role, place } = group;
    const line = lines[lines.length - 1];
    const module = this.moduleOf(group);
    if (module === unmapped.module && line.hasAddress) return frames.internHalves(unmapped, line.low, line.high, role);
    const home = module.kind === "file" || module.kind === "vdso" ? program : system;
    const wording = (): Wording => wordingOf(group, module, (name) => this.shown(name));
    // In a file, the first image is for frames that have their place.
    const image = this.imageOf(module, home, module.kind === "file" && !place ? 1 : 0);
    const runtime = runtimeReadAt(module.path);
    if (runtime) return frames.internName(image, role, asRead(runtime, wording()));
    const frame = hasAddress(group) ? this.internAddress(image, group) : frames.internName(image, role, wording());
    remember(frames.printed, frame, wording);
    if (lines.slice(0, -1).some(({ inlined }) => !inlined)) this.marks.repeatedInline.add(frame);
    if (hasAbsurdOffset(line)) this.marks.absurdOffset.add(frame);
    return frame;
  }

  /** The first image that a program gets is taken as its executable. */
  imageOf(module: Module, program: Program, epoch: number): Image {
    const byModule = remember(this.images, program, () => new Map<Module, Image[]>());
    const images = remember(byModule, module, () => program.imagesOf(module).slice(0, 1));
    images[epoch] ??= this.capture.frames.addImage(module, program, epoch);
    return images[epoch];
  }

  private internAddress(image: Image, { lines, role, shift, place }: Group): FrameId {
    const { frames } = this.capture;
    const { module, program } = image;
    const line = lines[lines.length - 1];
    const printed = module.path === SIGNED ? fromHalves(line.low, line.high & 0xffff) : printedAddress(line);
    const offset = printed - (place?.bias ?? 0) + shift;
    const frame = frames.intern(image, offset, role);
    const first = frames.printed.get(frame);
    if (place || !first || first.symbol === this.shown(line.symbol)) return frame;
    // JIT code moves, and offsets in unknown modules collide, so one address can have several names.
    const others = remember(this.otherNames, frame, () => new Map<string | undefined, number>());
    const epoch = remember(others, line.symbol, () => image.epoch + 1 + others.size);
    return frames.intern(this.imageOf(module, program, epoch), offset, role);
  }

  private shown(symbol: string | undefined): string | undefined {
    return symbol && remember(this.shownNames, symbol, displayName);
  }

  private moduleOf({ lines, inKernel, role, place }: Group): Module {
    const line = lines[lines.length - 1];
    if (place) return place.module;
    if (line === ELIDED) return this.modules.ofUser(GAP, false);
    if (!inKernel && isSigned(line)) return this.modules.ofUser(SIGNED, false);
    if (inKernel) return this.modules.ofKernel(line.module);
    // Without a module, a small number may still be an offset into a file, unless it is straight from the kernel.
    const address =
      line.hasAddress && line.module === undefined && line.symbol === undefined ? printedAddress(line) : NaN;
    const isJunk = address <= 0 || address > 2 ** 56 || (line.raw && address < LOWEST_ADDRESS);
    return isJunk
      ? this.capture.unmapped.module
      : this.modules.ofUser(line.module, role === Role.Return && line.symbol === undefined);
  }
}

/**
 * An aarch64 return address with its pointer authentication bits still on, which perf then finds in no mapping: below
 * them it is aligned, and lies where Linux loads programs or libraries.
 */
function isSigned({ hasAddress, symbol, low, high }: PrintedFrame): boolean {
  const signature = high >>> 16;
  const isLoadedThere = (high & 0xff00) === 0xff00 || (high & 0xfffe) === 0xaaaa;
  return hasAddress && !symbol && signature > 0 && signature < 0x80 && isLoadedThere && ((low + 1) & 2) === 0;
}

/** An address that was worked out from a binary means nothing if that binary proved to be the wrong one. */
function hasAddress({ lines, place }: Group): boolean {
  const line = lines[lines.length - 1];
  return line.hasAddress && (place !== undefined || !line.derived);
}

function wordingOf(group: Group, module: Module, shown: (name?: string) => string | undefined): Wording {
  const { lines, role, shift, place } = group;
  const line = lines[lines.length - 1];
  if (line === ELIDED) return { symbol: GAP, address: "none" };
  // An offset in a page that the kernel provides needs no binary to make sense.
  const isPlaced = place !== undefined || /^\[(?:vsyscall|uprobes)\]$/.test(module.path);
  const hasDistance = line.symbolOffset !== undefined && !hasAbsurdOffset(line);
  return {
    symbol: shown(line.symbol),
    distance: hasDistance ? (line.symbolOffset as number) + shift - role : undefined,
    ...positionOf(line),
    inlined: lines.slice(0, -1).map((inner) => ({ name: shown(inner.symbol) ?? UNKNOWN, ...positionOf(inner) })),
    address: !hasAddress(group) ? "none" : !isPlaced ? "unplaced" : line.derived === "name" ? "assumed" : "placed",
  };
}

/** Text that stackproof wrote, of frames that it had read from a runtime's memory. */
function asRead({ id }: Runtime, { symbol = UNKNOWN, inlined = [] }: Wording): Omit<Wording, "address"> {
  const lines = [...inlined, { name: symbol }];
  const kind = lines.some(({ name }) => /^\(unknown \w+ frames\)$/.test(name)) ? "gap" : "function";
  return { symbol, read: { runtime: id, kind, lines } };
}

function positionOf({ source }: PrintedFrame): { file?: string; line?: number } {
  const colon = source?.lastIndexOf(":");
  return source ? { file: source.slice(0, colon), line: Number(source.slice((colon as number) + 1)) } : {};
}
