/** The cures that differ when the input is text, and above all when a tool other than perf took the stacks. */

import type { Cause } from "../../profile/causes.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import type { Printing } from "../../profile/recording-info.ts";
import { shellCommand } from "../../util/text.ts";
import { C_FRAME_FLAGS, frameBuildCure } from "./builds.ts";
import { type CauseContext, mainModules, moduleName } from "./cause.ts";
import { mendingCure, mendsNearlyAll, repairCure } from "./cures.ts";
import { CAUSES } from "./index.ts";
import { copiesStacks, dwarfCure } from "./modes.ts";
import { fromRecording } from "./text.ts";

type Cures = (Cure | undefined)[];
type Table = Partial<Record<Cause, (context: CauseContext) => Cures | undefined>>;

/** How each tool is asked for things. */
interface Tracer {
  name: string;
  offsets: string;
  userStacks: string;
  depth: string;
  whyEmpty: string;
}

const TRACERS: Record<Exclude<Printing["tool"], "perf">, Tracer> = {
  bpftrace: {
    name: "bpftrace's ustack",
    offsets:
      "ustack(perf) prints each frame's binary too. bpftrace names frames as it prints them, so keep the process running until then.",
    userStacks: "kstack stops where the kernel was entered. Add ustack, as in @[kstack, ustack] = count().",
    depth:
      "Leave the limit out of ustack(N). For more than 127 frames, raise both N and the sysctl kernel.perf_event_max_stack.",
    whyEmpty:
      "kstack is empty while user code runs, and ustack in a kernel thread. Take both: @[kstack, ustack] = count().",
  },
  bcc: {
    name: "bcc",
    offsets: "For proof, have offsets printed: -v in the libbpf-tools' profile and offcputime, and -s in stackcount.",
    userStacks: "No user stack was printed. Leave out -K.",
    depth:
      "Raise the sysctl kernel.perf_event_max_stack, and give the same number to the libbpf-tools' --perf-max-stack-depth.",
    whyEmpty: "-K gives nothing while user code runs, and -U in a kernel thread. Leave both out.",
  },
  unknown: {
    name: "The profiler",
    offsets: "Folded stacks have no addresses. For proof, check the perf.data or the text that they were made from.",
    userStacks: "These stacks end where the kernel was entered. Have the profiler take user stacks too.",
    depth: "Raise the profiler's depth limit, and the sysctl kernel.perf_event_max_stack.",
    whyEmpty: "Check the perf.data or the text that they were made from.",
  },
};

export function printedCures(cause: Cause, context: CauseContext, { tool }: Printing): Cures {
  const table = tool === "perf" ? FOR_PERF : forTracer(TRACERS[tool]);
  const own = table[cause]?.(context);
  if (own) return own;
  const usual = CAUSES[cause].cures(context);
  return tool === "perf"
    ? usual
    : usual.filter((cure) => !/\bperf(?: record| script|\.data)/.test(cure?.command ?? ""));
}

const hasCode = ({ modules, sites }: CauseContext): boolean =>
  modules.some(({ module }) => sites.binaries.of(module).code);

function binaryCures(context: CauseContext): Cures {
  const [{ module }] = context.modules;
  const binary = context.sites.binaries.of(module);
  const why = binary.status === "wrong" && binary.reason ? `was refused: ${binary.reason}` : "is not on this machine";
  return [
    {
      text: `${module.path} ${why}. Give the file that ran, or with --symfs a copy of that machine's files:`,
      command: context.again("check", "--exe", "PROGRAM"),
    },
  ];
}

function perfBinaryCures(context: CauseContext): Cures {
  const text = "Or check the recording itself, on the machine that made it:";
  return [...binaryCures(context), fromRecording(text)];
}

function perfDebrisCures(context: CauseContext): Cures | undefined {
  // What perf's unwinder makes up is no walk's doing.
  if (copiesStacks(context)) return CAUSES["unwind-stopped"].cures(context);
  if (context.tally.falseFrames > 0) return undefined;
  const why = "These look like data that a derailed walk read, so a deeper limit would only add more";
  return [
    dwarfCure(context, `${why}. The usual reason is code without frame pointers. Stack copies need none:`),
    fromRecording("To be sure, check the recording itself, on the machine that made it:"),
  ];
}

const FOR_PERF: Table = {
  "missing-binary": perfBinaryCures,
  "wrong-binary": perfBinaryCures,
  "junk-frames": perfDebrisCures,
  cycle: perfDebrisCures,
  "no-frame-pointer"(context) {
    if (context.tally.suspected <= context.tally.samples / 2) return undefined;
    return [
      { text: `If -g made these stacks, rebuild the code with ${C_FRAME_FLAGS}.` },
      dwarfCure(context, "Or, without rebuilding, record stack copies, which unwind without frame pointers:"),
      fromRecording(
        "If --call-graph dwarf made them, perf's unwinder gave up at once. stackproof unwinds them afresh:",
      ),
    ];
  },
};

function forTracer({ name, offsets, userStacks, depth, whyEmpty }: Tracer): Table {
  const copies = (text: string): Cure => ({
    text: `${text} stack copies, which need no frame pointers:`,
    command: shellCommand(["stackproof", "record", "--call-graph", "dwarf", "-p", "PID"]),
  });
  const derailed = (context: CauseContext): Cures => {
    const builds = hasCode(context)
      ? mainModules(context).flatMap((blamed) => frameBuildCure(context, blamed) ?? [])
      : [];
    const blamed = context.modules.at(0)?.module;
    const what = blamed?.kind === "file" ? moduleName(blamed) : "that code";
    const text = `${name} gets no further than code that keeps no frame pointer.`;
    return [
      { text: builds.length ? text : `${text} Rebuild ${what} with ${C_FRAME_FLAGS}.` },
      ...builds,
      copies("Or record"),
    ];
  };
  const debris = (context: CauseContext): Cures => [
    ...derailed(context),
    context.tally.falseFrames > 0 ? repairCure(context, "To cut the false frames from these stacks:") : undefined,
  ];
  const withExe = (context: CauseContext, text: string): Cure => ({
    text,
    command: context.again("check", "--exe", "PROGRAM"),
  });
  return {
    "no-frame-pointer": derailed,
    "junk-frames": debris,
    "zero-frames": debris,
    cycle: debris,
    "skipped-caller": (context) => [
      mendingCure(context, (share) => `The machine code names the missing callers for ${share} of these`),
      ...(mendsNearlyAll(context) ? [] : derailed(context)),
    ],
    "signal-gap": () => [copies(`${name} cannot see what a signal interrupted. Record`)],
    "syscall-clobber": () => [copies(`${name} cannot get past this, whatever the build flags. Record`)],
    "max-stack": () => [{ text: depth }],
    "no-callchains": () => [{ text: userStacks }],
    "empty-callchains": () => [{ text: whyEmpty }],
    "missing-binary": binaryCures,
    "wrong-binary": binaryCures,
    "repeated-address": (context) => [
      withExe(context, "This is recursion or a stale return address. The binary tells which:"),
    ],
    "text-only": (context) => [
      context.capture.info.buildIds.length > 0
        ? { text: "These frames are in none of the given binaries, or could be in several places there." }
        : withExe(
            context,
            "The text does not say which program ran. Give it, and its frames are checked and repaired:",
          ),
      { text: offsets },
    ],
  };
}
