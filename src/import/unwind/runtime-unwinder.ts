/** Unwinds a stack copy that has a runtime's frames in it, and puts the program's functions in their places. */
import type { Site, Sites } from "../../binary/code/sites.ts";
import { Role } from "../../binary/frames.ts";
import type { Caller, InterpreterCall, ReadFrame } from "../../binary/runtimes/memory/reader.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import type { Address } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import { FrameList, MAX_FRAMES } from "../capture/frame-list.ts";
import type { Process } from "../capture/process.ts";
import type { ReadFrames } from "../capture/read-frames.ts";
import { Ending } from "../capture/segments.ts";
import { packStep, Step } from "../capture/stacks.ts";
import type { ReadySource } from "./readings.ts";
import type { StackCopy } from "./stack-copy.ts";
import { MAX_EMPTY_FRAMES, type Stepper } from "./stepper.ts";

export class RuntimeUnwinder {
  private readonly unwound = new FrameList();
  /** By pattern, and then by routine. */
  private readonly matches = new Map<RegExp, Map<unknown, boolean>>();
  /** The interpreter's frames in `unwound`, by index. */
  private readonly calls = new Map<number, InterpreterCall>();

  constructor(
    private readonly copy: StackCopy,
    private readonly stepper: Stepper,
    private readonly sites: Sites,
    private readonly frames: ReadFrames,
  ) {}

  /** The copy and the stepper stand at the sampled frame. */
  unwind(sources: readonly ReadySource[], process: Process, list: FrameList): Ending {
    const { unwound, calls } = this;
    const interpreter = sources.find(({ placer }) => placer.interpreted);
    calls.clear();
    unwound.length = 0;
    const ending = this.climb(sources, interpreter?.runtime, process);
    const functions = interpreter?.placer.interpreted?.([...calls.values()]) ?? [];
    for (let at = 0, call = 0; at < unwound.length && list.length < MAX_FRAMES; at++) {
      list.add(unwound.frames[at], unwound.steps[at]);
      if (!interpreter || !calls.has(at)) continue;
      for (const frame of functions[call++].slice(0, MAX_FRAMES - list.length))
        list.add(this.frames.intern(interpreter.runtime, frame, Role.Return), packStep(Step.Unwind));
    }
    return ending;
  }

  private climb(sources: readonly ReadySource[], interpreter: Runtime | undefined, process: Process): Ending {
    const { stepper, copy, unwound } = this;
    stepper.role = Role.Instruction;
    for (let empty = 0; unwound.length + 1 < MAX_FRAMES && empty <= MAX_EMPTY_FRAMES; ) {
      const { pc, role } = stepper;
      const isLeaf = unwound.length === 0;
      const sp = copy.registers[stepper.arch.sp];
      let [runtime, read, caller] = this.generated(sources, pc, role);
      let frame = -1;
      let ending: Ending | undefined;
      if (caller) ending = stepper.toCaller(caller);
      else {
        const site = this.sites.of(process.frameAt(pc, role));
        if (site.isJunk && !isLeaf) break;
        const registers = this.isNamed(interpreter?.interpreter, site) ? copy.registers.slice() : undefined;
        frame = site.frame;
        const hosting = sources.find(({ runtime }) => this.isNamed(runtime.guests, site));
        const host = hosting?.placer.hostOf?.({ pc, registers: copy.registers, stack: copy }, isLeaf);
        if (host) {
          unwound.add(frame, packStep(Step.Unwind));
          [runtime, read] = [hosting?.runtime, host.frame];
        }
        const frameless = isLeaf && !site.row ? sources.find(({ placer }) => placer.framelessCaller) : undefined;
        const hinted = host?.caller ?? frameless?.placer.framelessCaller;
        ending = hinted ? stepper.toCaller(hinted) : stepper.step(site, process, isLeaf);
        if (registers) this.calls.set(unwound.length, { pc, registers, stack: copy, end: stepper.cfa });
        for (const source of sources) {
          const owner = read ? undefined : source.placer.ownerOf?.(stepper.cfa);
          if (owner) [runtime, read] = [source.runtime, owner];
        }
      }
      const bytes = ending === Ending.Outermost ? 0 : stepper.cfa - sp || 0;
      if (runtime && read)
        unwound.add(
          this.frames.intern(runtime, read, unwound.length > 0 ? Role.Return : role),
          packStep(Step.Unwind, bytes),
        );
      else unwound.add(frame, packStep(stepper.how, bytes));
      if (ending !== undefined) return ending;
      empty = bytes > 0 ? 0 : empty + 1;
    }
    return Ending.BadRule;
  }

  private generated(sources: readonly ReadySource[], pc: Address, role: Role): [Runtime?, ReadFrame?, Caller?] {
    const state = { pc, registers: this.copy.registers, stack: this.copy };
    for (const { runtime, placer } of sources) {
      const found = placer.generated?.(state, role === Role.Instruction);
      if (found) return [runtime, found.frame, found.caller];
    }
    return [];
  }

  private isNamed(pattern: RegExp | undefined, { code, routine }: Site): boolean {
    if (!pattern || !code || !routine) return false;
    const known = remember(this.matches, pattern, () => new Map<unknown, boolean>());
    return remember(known, routine, () => code.namesAt(routine.start).some((name) => pattern.test(name)));
  }
}
