import type { FrameId, Image, Program, Role } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { MappingRecord } from "../../profile/recording-info.ts";
import { type Address, fromHalves, highHalf, lowHalf } from "../../util/address.ts";
import { AddressSpace } from "./address-space.ts";
import type { Capture } from "./capture.ts";
import type { RecentFrames } from "./recent-frames.ts";

/** Picks the image for an address that JIT code reuses over time, and gives undefined for any other. */
export type JitResolver = (image: Image, address: Address) => Image | undefined;

/** A fork shares a larger table of biases with its parent. That is as correct, but fewer of their stacks may merge. */
const MAX_COPIED_BIASES = 64;
const MAX_IMAGES_TRIED = 64;

/** One process between two execs: turns its run-time addresses into frames. */
export class Process {
  /** Its last mapping, if that was the first of its image there. */
  justMapped: MappingRecord | undefined;
  space = new AddressSpace();
  biases = new Map<Image, number>();
  program: Program | undefined;
  jit: Module | undefined;
  jitResolver: JitResolver | undefined;
  /** The image before the last exec, which samples taken inside that exec still point into. */
  previous: Process | undefined;
  /** Unique to this process, and new whenever an address may resolve differently. */
  stamp: number;
  private readonly cache: RecentFrames;

  constructor(
    private readonly capture: Capture,
    readonly pid: number,
  ) {
    this.cache = capture.recentFrames;
    this.stamp = this.cache.newStamp();
  }

  fork(pid: number): Process {
    const child = new Process(this.capture, pid);
    child.space = this.space.copy();
    child.biases = this.biases.size > MAX_COPIED_BIASES ? this.biases : new Map(this.biases);
    child.program = this.program;
    return child;
  }

  map(program: Program, module: Module, start: Address, end: Address, bias: number): Image {
    const tried = program.imagesOf(module).slice(0, MAX_IMAGES_TRIED);
    const image =
      tried.find((image) => (this.biases.get(image) ?? bias) === bias) ?? this.capture.frames.addImage(module, program);
    this.biases.set(image, bias);
    this.space.map({ start, end, image, bias });
    this.stamp = this.cache.newStamp();
    return image;
  }

  frameAt(address: Address, role: Role): FrameId {
    return this.frameOfHalves(lowHalf(address), highHalf(address), role);
  }

  /** The halves are signed. */
  frameOfHalves(low: number, high: number, role: Role): FrameId {
    const frame = this.cache.get(low, high, this.stamp + role);
    return frame >= 0 ? frame : this.resolve(low, high, role);
  }

  private resolve(low: number, high: number, role: Role): FrameId {
    const { frames, unmapped } = this.capture;
    const address = fromHalves(low, high);
    const mapping = this.space.find(address - role);
    const now = mapping?.image.module.kind === "jit" ? this.jitResolver?.(mapping.image, address - role) : undefined;
    const frame = mapping
      ? frames.intern(now ?? mapping.image, address - mapping.bias, role)
      : frames.internHalves(unmapped, low, high, role);
    if (!now) this.cache.set(low, high, this.stamp + role, frame);
    return frame;
  }

  /**
   * The bits of an address's high half that are address rather than aarch64 pointer authentication. The recording does
   * not state the size of the address space, but the loader and the vdso sit near its top.
   */
  get highAddressMask(): number {
    return -1 >>> Math.clz32(Math.max(highHalf(this.space.top), 0x7f));
  }
}
