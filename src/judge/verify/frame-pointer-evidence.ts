/**
 * Whether a process's JIT code keeps frame pointers, for when its instructions are not at hand. Without them a walk
 * still finds the frames of an interpreter, so no single stack gives the lack away. All the steps together do.
 */
import { FrameState } from "../../binary/code/frame-state.ts";
import { type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { lazy, remember } from "../../util/memo.ts";
import { FramelessLeaves } from "./frameless-leaves.ts";

export const Kept = { Yes: 0, No: 1, Unknown: 2 } as const;
export type Kept = (typeof Kept)[keyof typeof Kept];

/** Counts of the distinct steps out of compiled functions. */
interface Steps {
  all: number;
  toCompiled: number;
  impossible: number;
  /** Out of callers whose instructions can be followed, which the other counts leave out. */
  readable: number;
  framed: number;
  leaves: FramelessLeaves;
}

/** A sample in a prologue derails the walk even where frames are kept. */
const [USUAL_IMPOSSIBLE_SHARE, USUAL_IMPOSSIBLE_STEPS] = [0.05, 2];
/** In short runs of javac, 59% or more of the steps lead to compiled code with frame pointers, and at most 16% without. */
const [CONVINCING_SHARE, CONVINCING_STEPS] = [0.4, 4];

export class FramePointerEvidence {
  private readonly verdicts = new Map<Module, Kept>();

  /** `walkedSteps` gives each distinct step of a walk. The upper frame is -1 where the walk found none. */
  constructor(
    private readonly sites: Sites,
    private readonly walkedSteps: () => Iterable<[lower: FrameId, upper: FrameId]>,
  ) {}

  of(module: Module, runtime: Runtime | undefined): Kept {
    const policy = runtime?.framePointers;
    return policy === "always" ? Kept.Yes : remember(this.verdicts, module, () => this.decide(module, policy?.option));
  }

  /** Whether the other walks suggest that a sampled address is in a prologue or an epilogue. */
  seemsFrameless(site: Site): boolean {
    return site.role === Role.Instruction && this.steps().get(site.image.module)?.leaves.has(site) === true;
  }

  private decide(module: Module, option: string | undefined): Kept {
    const { all, toCompiled, impossible, readable, framed } = this.steps().get(module) ?? noSteps();
    if (impossible > Math.max(USUAL_IMPOSSIBLE_STEPS, USUAL_IMPOSSIBLE_SHARE * all)) return Kept.No;
    const { commandLine = [] } = this.sites.binaries.locator.recordedHost.info;
    // Of a JIT that is not known to have an interpreter, walks that hold are evidence enough.
    if (option === undefined || commandLine.some((word) => word.includes(option))) return Kept.Yes;
    if (framed >= CONVINCING_STEPS && framed === readable) return Kept.Yes;
    return toCompiled >= Math.max(CONVINCING_STEPS, CONVINCING_SHARE * all) ? Kept.Yes : Kept.Unknown;
  }

  private readonly steps = lazy((): Map<Module, Steps> => {
    const byModule = new Map<Module, Steps>();
    for (const [lowerFrame, upperFrame] of this.walkedSteps()) {
      const lower = this.sites.of(lowerFrame);
      const { jit } = lower;
      if (jit?.row && isCompiled(lower) && lower.role === Role.Return) {
        const steps = remember(byModule, lower.image.module, noSteps);
        steps.readable++;
        if (jit.state === FrameState.Framed) steps.framed++;
      }
      // A caller may be last only because the stack was cut there.
      if (!jit || jit.body || (jit.name && !isCompiled(lower)) || (upperFrame < 0 && lower.role === Role.Return))
        continue;
      const upper = upperFrame < 0 ? undefined : this.sites.of(upperFrame);
      const steps = remember(byModule, lower.image.module, noSteps);
      if (upper && !upper.isJunk && jit.symbol !== undefined) steps.leaves.add(lower, jit.symbol, upper);
      steps.all++;
      if (!upper || upper.isJunk || (jit.runtime?.entersByStub && isCompiled(lower) && upper.kind === SiteKind.Code))
        steps.impossible++;
      else if (isCompiled(lower) && isCompiled(upper)) steps.toCompiled++;
    }
    return byModule;
  });
}

function noSteps(): Steps {
  return { all: 0, toCompiled: 0, impossible: 0, readable: 0, framed: 0, leaves: new FramelessLeaves() };
}

function isCompiled({ jit }: Site): boolean {
  return jit?.name?.kind === "function" || jit?.name?.kind === "interpreted";
}
