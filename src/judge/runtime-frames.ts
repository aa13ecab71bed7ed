/** The frames that `--hide-runtime` leaves out. */
import type { Site, Sites } from "../binary/code/sites.ts";
import type { FrameId } from "../binary/frames.ts";
import { fileNameOf, RUNTIMES } from "../binary/runtimes/index.ts";
import type { Activity } from "../binary/runtimes/runtime.ts";
import type { Capture } from "../import/capture/capture.ts";
import { NO_STACK } from "../import/capture/stacks.ts";
import { lazy, remember } from "../util/memo.ts";

const Kind = { Other: 0, Machinery: 1, Program: 2 } as const;
const Seen = { Never: 0, Apart: 1, WithProgram: 2 } as const;

export class RuntimeFrames {
  private readonly kinds = new Map<FrameId, number>();
  private readonly activities = new Map<FrameId, Activity | undefined>();

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
    private readonly nameOf: (frame: FrameId) => string,
  ) {}

  /** The runtime's frames stay where there is neither a function of the program nor an activity to charge them to. */
  hides(frame: FrameId): boolean {
    return this.kindOf(frame) === Kind.Machinery && this.seen()[frame] !== Seen.Apart;
  }

  /** The row that stands for this frame and for the hidden ones that it calls. */
  activityBegunBy(frame: FrameId): Activity | undefined {
    if (this.kindOf(frame) !== Kind.Machinery) return undefined;
    return remember(this.activities, frame, () => {
      const name = this.nameOf(frame);
      const patterns = RUNTIMES.flatMap(({ activities = {} }) => Object.entries<RegExp>(activities));
      return patterns.find(([, pattern]) => pattern.test(name))?.[0] as Activity | undefined;
    });
  }

  /** By frame: whether any of its stacks holds a function of the program, or an activity. */
  private readonly seen = lazy((): Uint8Array => {
    const { stacks, frames } = this.capture;
    const isWithProgram = new Uint8Array(stacks.size);
    for (let stack = 0; stack < stacks.size; stack++) {
      const frame = stacks.frame(stack);
      const isOwn = this.kindOf(frame) === Kind.Program || this.activityBegunBy(frame);
      isWithProgram[stack] = isOwn ? 1 : (isWithProgram[stacks.parent(stack)] ?? 0);
    }
    const seen = new Uint8Array(frames.size);
    for (let stack = stacks.size - 1; stack >= 0; stack--) {
      const [frame, parent] = [stacks.frame(stack), stacks.parent(stack)];
      if (isWithProgram[stack] && parent !== NO_STACK) isWithProgram[parent] = 1;
      seen[frame] = Math.max(seen[frame], isWithProgram[stack] ? Seen.WithProgram : Seen.Apart);
    }
    return seen;
  });

  private kindOf(frame: FrameId): number {
    if (this.capture.frames.module(frame).kind === "kernel") return Kind.Other;
    return remember(this.kinds, frame, () => this.classify(this.sites.of(frame)));
  }

  private classify({ frame, jit, code, image, isJunk }: Site): number {
    if (isJunk) return Kind.Other;
    if (jit) {
      // An interpreter's frame stands for a function of the program. Without it, its caller would seem to call its callee.
      return jit.name?.kind === "stub" ? Kind.Machinery : Kind.Program;
    }
    const [fileName, name] = [fileNameOf(image.module.path), this.nameOf(frame)];
    if (RUNTIMES.some((runtime) => runtime.isMachinery(fileName, name))) return Kind.Machinery;
    return code?.isGo ? Kind.Program : Kind.Other;
  }
}
