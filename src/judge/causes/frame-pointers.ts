/** What goes wrong in the kernel's frame-pointer walk. */
import { isSystemFile } from "../../binary/locate/distribution.ts";
import { DEFAULT_MAX_STACK } from "../../import/capture/depth-limits.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { counted, grouped } from "../../util/text.ts";
import { withoutModifiers } from "../plan/events.ts";
import { frameBuildCure } from "./builds.ts";
import { type BlamedModule, type CauseContext, type CauseText, listed, mainModules, moduleName } from "./cause.ts";
import { mendingCure, mendsNearlyAll, recordCure, repairCure } from "./cures.ts";
import { copiesStacks, deeperLimit, dwarfCure, obstacleToCopies, sysctlCure, withDepth } from "./modes.ts";
import { blamedRuntime, recipeCure } from "./runtimes.ts";

const CHAIN_ENTRY_BYTES = 8;

const namesOf = (entries: BlamedModule[]): string => listed(entries.map(({ module }) => moduleName(module)));

function framePointerCures(context: CauseContext): (Cure | undefined)[] {
  const { inKernel, samples } = context.tally;
  const blamed = mainModules(context);
  const blamesJit = blamed.some(({ module }) => module.kind === "jit");
  const recipe = recipeCure(context, blamesJit ? "keep frame pointers in compiled code" : "get past them", blamesJit);
  // Stack copies do not get through JIT code that keeps no frame pointer.
  const inJit = { text: "The JIT compiler must keep frame pointers, if it has an option for that." };
  const cures = recipe ? [recipe] : blamesJit ? [inJit] : nativeCures(context, blamed);
  const kernelOnly = {
    text: "The kernel's frames do not depend on these frame pointers. If only they matter, perf's --kernel-callchains takes no others.",
  };
  return inKernel > samples / 2 ? [...cures, kernelOnly] : cures;
}

function nativeCures(context: CauseContext, blamed: BlamedModule[]): (Cure | undefined)[] {
  const system = blamed.filter(({ module }) => isSystemFile(module.path));
  const builds = blamed
    .filter((entry) => !system.includes(entry))
    .flatMap((entry) => frameBuildCure(context, entry) ?? []);
  const reason = system.length
    ? `${namesOf(system)} came without frame pointers in these functions, so record`
    : builds.length
      ? "Or, without rebuilding, record"
      : `No build flag gives these functions of ${namesOf(blamed)}, or their unseen callers, a frame. Record`;
  const copies = dwarfCure(context, `${reason} stack copies, which unwind without them:`);
  // A rebuild that leaves out some of the blamed code is only part of a cure.
  return copies?.command && builds.length < blamed.length ? [copies] : [...builds, copies];
}

function debrisCures(context: CauseContext, what: string): (Cure | undefined)[] {
  const { falseFrames, harmless, samples } = context.tally;
  const waste = `${counted(falseFrames, "false frame")} took ${grouped(CHAIN_ENTRY_BYTES * falseFrames)} bytes of the ring buffer`;
  const harm = harmless === samples ? "They lie beyond the root, so the stacks are still whole." : what;
  const cut = repairCure(context, `${waste}. ${harm} Cut them:`);
  // Where the code is not at hand, no other finding says what derailed the walk.
  const isUnexplained = context.tally.primary > samples / 2;
  return isUnexplained
    ? [cut, dwarfCure(context, "The usual reason is code without frame pointers. Stack copies need none:")]
    : [cut];
}

function depthToSuggest({ depthLimit, planner }: CauseContext): number {
  const limit = depthLimit?.depth ?? DEFAULT_MAX_STACK;
  const { maxStack } = planner.allowance();
  return limit < maxStack ? maxStack : deeperLimit(limit);
}

function depthCures(context: CauseContext): (Cure | undefined)[] {
  const { capture, depthLimit, planner } = context;
  const [limit, depth] = [depthLimit?.depth ?? DEFAULT_MAX_STACK, depthToSuggest(context)];
  const text = `The limit was ${counted(limit, "frame")}. Raise it:`;
  const printing = { text: "perf script also cuts what it prints:", command: `perf script --max-stack ${depth}` };
  const cures = capture.info.printed ? [printing] : [];
  if (copiesStacks(context)) return cures;
  if (depth <= planner.allowance().maxStack) return [...cures, recordCure(context, text, withDepth(context, depth))];
  return [
    ...cures,
    depth > limit ? sysctlCure(context, text, depth) : undefined,
    dwarfCure(context, "Or, without root, record stack copies, which hold any number of frames in 64 KiB:"),
  ];
}

export const FRAME_POINTER_CAUSES = {
  "no-frame-pointer": {
    title: "the walk derailed in code that keeps no frame pointer",
    mark: "keeps no frame pointer: its callers are lost",
    cures: framePointerCures,
  },
  "skipped-caller": {
    title: "a caller is missing, because the function that it called had no frame at that moment",
    mark: "has no frame here: its caller is missing",
    needsOriginal: true,
    cures(context) {
      const repair = mendingCure(
        context,
        (share) => `The machine code names the missing callers for ${share} of these`,
      );
      const recipe = recipeCure(context, "find the missing callers", false);
      if (recipe || blamedRuntime(context)?.recipe.mode === "fp") return [recipe, repair];
      if (mendsNearlyAll(context)) return [repair];
      const text = "The machine code does not always settle who is missing. Record stack copies, which skip nothing:";
      const { mended, samples } = context.tally;
      const copies = dwarfCure(context, text);
      return mended / samples > 1 - obstacleToCopies(context).share ? [repair, copies] : [copies, repair];
    },
  },
  "signal-gap": {
    title: "under a signal handler, the function that was interrupted is not in the chain",
    mark: "the handler returns here; what it interrupted is not recorded",
    cures: (context) => [
      dwarfCure(context, "The handler's own frames and the outer ones are sound. Stack copies hold the rest:"),
    ],
  },
  "zero-frames": {
    title: "frames hold zero, or an address too low to be mapped",
    mark: "the last frame to believe",
    cures: (context) => debrisCures(context, "They are data that a derailed walk read."),
  },
  "junk-frames": {
    title: "frames are not in code, or follow no call",
    mark: "the last frame to believe",
    cures: (context) =>
      debrisCures(context, "They are data that a derailed walk read; a deeper limit would only add more."),
  },
  cycle: {
    title: "the walk went round in a loop",
    mark: "the last frame to believe",
    cures: (context) =>
      debrisCures(
        context,
        context.tally.suspected > 0
          ? "Recursion deeper than the limit looks the same; the binaries would tell them apart."
          : "The code rules out recursion: a saved frame pointer leads back to itself.",
      ),
  },
  "syscall-clobber": {
    title: "a 32-bit system call, such as mmap, left no frame pointer in ebp",
    mark: "ebp carries a sixth argument here",
    cures: (context) => [
      dwarfCure(context, "No build flag helps. Record stack copies, which stackproof unwinds for 32-bit code:"),
    ],
  },
  "max-stack": {
    title: "a sound chain is cut off at the depth limit",
    mark: "the limit falls here",
    needsOriginal: true,
    suggestion: (context) => ({ maxStack: depthToSuggest(context) }),
    cures: depthCures,
  },
  "precise-skew": {
    title: "a precise event's address is older than its stack",
    mark: "had returned by the time the stack was read",
    cures(context) {
      const named = context.planner.withNamedEvents(context.plan);
      const why = "The hardware records the address before the kernel reads the stack.";
      const text = `${why} Where callers matter more than the exact instruction, drop the event's \`p\` modifiers:`;
      return [
        recordCure(
          context,
          text,
          named.withEachEvent((event) => withoutModifiers(event, /[pP]/)),
        ),
      ];
    },
  },
} satisfies Record<string, CauseText>;
