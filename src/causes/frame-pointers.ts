/** What goes wrong in the kernel's frame-pointer walk. */
import { mostlyKeepsFramePointers } from "../code/survey.ts";
import { DEFAULT_MAX_STACK } from "../profile/depth-limits.ts";
import { counted, grouped, percent } from "../util/text.ts";
import {
  type BlamedModule,
  type CauseContext,
  type CauseText,
  type Cure,
  dwarfCure,
  listed,
  mainModules,
  moduleName,
  repairCure,
} from "./cause.ts";
import { runtimeCure } from "./runtimes.ts";

const SYSTEM_PATH = /^(\/usr)?\/(lib(32|64|exec)?|s?bin)\/|^\[/;
const CHAIN_ENTRY_BYTES = 8;
const FRAME_FLAGS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";

function buildCure({ names, profile }: CauseContext, { module, frame }: BlamedModule): Cure | undefined {
  const { language } = names.symbolizer.language(module, profile.frames.lookupOffset(frame));
  const text = `Rebuild ${moduleName(module)} with frame pointers:`;
  if (language === "rust") return { text, command: "RUSTFLAGS='-C force-frame-pointers=yes' cargo build --release" };
  if (language === "go" || language === "assembly") return undefined;
  const variable = language === "c++" ? "CXXFLAGS" : "CFLAGS";
  return { text, command: `export ${variable}="$${variable} ${FRAME_FLAGS}"` };
}

function keepsFrames({ sites }: CauseContext, { module }: BlamedModule): boolean {
  const { code } = sites.binaries.of(module);
  return code !== undefined && mostlyKeepsFramePointers(code);
}

function framePointerCures(context: CauseContext): Cure[] {
  const blamed = mainModules(context);
  const native = blamed.filter(({ module }) => module.kind !== "jit");
  const frameless = native.filter((entry) => !keepsFrames(context, entry));
  const system = frameless.filter(({ module }) => SYSTEM_PATH.test(module.path));
  const own = frameless.filter((entry) => !system.includes(entry));
  const cures = own.flatMap((entry) => buildCure(context, entry) ?? []);
  if (native.length < blamed.length) {
    const fallback = { text: "Turn on the JIT compiler's own option to keep frame pointers." };
    cures.unshift(runtimeCure(context, "keep frame pointers in compiled code") ?? fallback);
  }
  // Stack copies do not get through JIT code that keeps no frame pointer.
  if (native.length === blamed.length) {
    const names = (entries: BlamedModule[]): string => listed(entries.map(({ module }) => moduleName(module)));
    const reason = system.length
      ? `${names(system)} came without frame pointers, so record`
      : cures.length
        ? "Or, without rebuilding, record"
        : `Most of ${names(native)} keeps frame pointers, but these functions or their unseen callers do not. Record`;
    cures.push(dwarfCure(context, `${reason} stack copies, which unwind without them:`));
  }
  if (context.tally.inKernel > context.tally.samples / 2) {
    const command = `${context.perf.replacing([], { name: "--kernel-callchains" })}`;
    cures.push({ text: "If only the kernel matters, leave user stacks out:", command });
  }
  return cures;
}

function debrisCures(context: CauseContext, what: string): Cure[] {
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

function deeperLimit({ depthLimit }: CauseContext): number {
  const limit = depthLimit?.depth ?? DEFAULT_MAX_STACK;
  // A sample must fit in a 64 KiB record.
  return limit < 64 ? DEFAULT_MAX_STACK : Math.min(2 ** Math.ceil(Math.log2(8 * limit)), 8000);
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
      const { mended, samples } = context.tally;
      const isGo = context.sites.binaries.of(context.modules[0].module).code?.isGo;
      const byDwarf = (text: string): Cure =>
        isGo
          ? {
              text: "Stack copies would not help with the rest: Go's runtime switches stacks, and a copy holds only one.",
            }
          : dwarfCure(context, `${text} stack copies, which skip nothing:`);
      if (mended === 0) return [byDwarf("The machine code does not settle who is missing. Record")];
      const share = mended === samples ? "all" : percent(mended, samples);
      const repair = repairCure(
        context,
        `The machine code names the missing callers for ${share} of these. Put them back:`,
      );
      return mended < 0.8 * samples ? [repair, byDwarf("For the rest, record")] : [repair];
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
    suggestion: (context) => ({ maxStack: deeperLimit(context) }),
    cures(context) {
      const { profile, depthLimit, event, perf } = context;
      const { info } = profile;
      const depth = deeperLimit(context);
      const limit = `The limit was ${counted(depthLimit?.depth ?? DEFAULT_MAX_STACK, "frame")}.`;
      const record = `${perf.withMaxStack(depth, info.events[event].name)}`;
      if (depth <= DEFAULT_MAX_STACK) return [{ text: `${limit} Raise it:`, command: record }];
      const cures = [
        { text: `${limit} Raise it:`, command: `sudo sysctl kernel.perf_event_max_stack=${depth} && ${record}` },
        {
          text: "Or, without root, record stack copies, which have no such limit:",
          command: `${perf.withCallGraph("dwarf,32768")}`,
        },
      ];
      const printing = { text: "perf script also cuts what it prints:", command: `perf script --max-stack ${depth}` };
      return info.printed ? [printing, ...cures] : cures;
    },
  },
  "precise-skew": {
    title: "a precise event's address is older than its stack",
    mark: "had returned by the time the stack was read",
    cures: () => [
      {
        text: "The hardware records the address before the kernel reads the stack. Where callers matter more than the exact instruction, drop the event's `p` modifiers.",
      },
    ],
  },
} satisfies Record<string, CauseText>;
