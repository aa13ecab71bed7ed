/** What keeps stacks from being checked at all. */
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { FrameState } from "../../binary/code/frame-state.ts";
import { mostlyKeepsFramePointers } from "../../binary/code/survey.ts";
import type { Attempt } from "../../binary/locate/locator.ts";
import type { Module } from "../../binary/module.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { MAX_DUMP, type Plan } from "../plan/plan.ts";
import { withLargerRing, withLessPressure } from "../plan/throughput.ts";
import { type CauseContext, type CauseText, listed, mainModules } from "./cause.ts";
import { MAY_REMAIN, recordCure } from "./cures.ts";
import { keepingCure } from "./keeping.ts";
import { obstacleToCopies, shareOf } from "./modes.ts";
import { runtimesIn } from "./recorded-runtimes.ts";

const PATHS_TO_SHOW = 3;
const PROC_MAP_MS = 10_000;

function attemptsFor({ locator }: CauseContext, module: Module): Attempt[] {
  return locator.binary(module).attempts;
}

function findingCures(context: CauseContext, opening: string): (Cure | undefined)[] {
  const { planner, capture, again } = context;
  const bundle = {
    text: "Or bundle them where the recording was made, and check the bundle:",
    command: again("archive", "--with-recording", "-o", "recording.tar.gz"),
  };
  return [
    {
      text: `${opening} to a copy of the recorded machine's or container's files:`,
      command: again("check", "--symfs", "ROOT"),
    },
    planner.isHere && capture.info.hostname ? undefined : bundle,
  ];
}

function missingBinaryCures(context: CauseContext): (Cure | undefined)[] {
  const [{ module }] = mainModules(context);
  // A command whose own program is gone cannot be run again.
  const { plan, capture } = context;
  const isFirst = module === capture.modules.find(({ kind }) => kind === "file");
  const isNamed = plan.fields.workload.some((word) => basename(word) === basename(module.path) && !existsSync(word));
  const isRunnable = plan.attaches || plan.isSystemWide || !(isFirst || isNamed);
  const text = "Or, if it went with its container or was deleted by the command, record again and keep it:";
  return [
    ...findingCures(context, `${whyMissing(context)} Point`),
    isRunnable ? keepingCure(context, text) : undefined,
  ];
}

function wrongBinaryCures(context: CauseContext): (Cure | undefined)[] {
  const why = whyWrong(context);
  const again = keepingCure(context, `${why} Record again, and keep a copy of what runs:`);
  return [again, ...findingCures(context, again ? "Or point" : `${why} Point`)];
}

/** In the mode that the sampled code suits, so that no other cause takes this one's place. */
function withSuitableStacks(context: CauseContext): Plan {
  const { plan, capture, leaves, sites } = context;
  const [busiest] = runtimesIn(capture, leaves);
  if (busiest && busiest.samples > capture.samples / 2) return plan.withRecipe(busiest.runtime.recipe(busiest.paths));
  if (plan.fields.stacks?.mode === "dwarf") return plan.withStacks(plan.fields.stacks);
  const keepsFrames = mainModules(context).every(({ module }) => {
    const { code } = sites.binaries.of(module);
    return !code || mostlyKeepsFramePointers(code);
  });
  const walks =
    keepsFrames &&
    shareOf(context, ({ blamed }) => blamed.code !== undefined && blamed.state !== FrameState.Framed) <= MAY_REMAIN;
  const cannotUnwind = obstacleToCopies(context).share > 1 / 2;
  return plan.withStacks(walks || cannotUnwind ? { mode: "fp" } : { mode: "dwarf", dumpSize: MAX_DUMP });
}

function noCallchainsReason({ capture, event, plan }: CauseContext): string {
  const { userStacks, kernelStacks } = capture.info.events[event];
  if (userStacks === "lbr") return "stackproof does not read branch-record stacks. Record others:";
  if (plan.fields.stacks?.mode === "dwarf" && plan.fields.chains !== "kernel") {
    return "An event's own max-stack or call-graph term overrides --call-graph. Leave it out:";
  }
  return kernelStacks && userStacks === "none"
    ? "Only kernel stacks were asked for. For user stacks too:"
    : "Ask for call stacks:";
}

function noMappingCure(context: CauseContext): Cure | undefined {
  const { plan, planner } = context;
  if (plan.has("synth"))
    return recordCure(context, "--synth kept perf from reading what was mapped already:", plan.without("synth"));
  const roomy = context.capture.info.lostSamples > 0 ? withLargerRing(plan, planner.limitsFor(plan)) : plan;
  const readsMaps =
    (plan.attaches || plan.isSystemWide) && Number(plan.option("proc-map-timeout")?.value ?? 0) < PROC_MAP_MS;
  const text = "Mapping records were lost, or perf gave up reading a large process's maps. Give it more room and time:";
  return recordCure(
    context,
    text,
    readsMaps ? roomy.withOption({ name: "--proc-map-timeout", value: `${PROC_MAP_MS}` }) : roomy,
  );
}

function lostSamplesCure(context: CauseContext): Cure {
  const { plan, planner } = context;
  const eased = withLessPressure(plan, planner.limitsFor(plan));
  const [before, after] = [plan.optionWords(), eased.optionWords()];
  const changes = [
    ...(`${before.ring}` === `${after.ring}` ? [] : ["use a larger buffer"]),
    ...(`${before.rate}` === `${after.rate}` ? [] : ["sample less often"]),
  ];
  const harm = "Busy moments are under-counted";
  const lastResort = `${harm}, and the buffer is as large as this user may map. Record fewer events, with --filter, or to a faster disk.`;
  return recordCure(context, `${harm}, so ${listed(changes)}:`, eased) ?? { text: lastResort };
}

function whyMissing(context: CauseContext): string {
  const [{ module }] = mainModules(context);
  const tried = attemptsFor(context, module).slice(0, PATHS_TO_SHOW);
  const paths = tried.map(({ path, outcome, reason }) => (outcome === "absent" ? path : `${path} (${reason})`));
  return paths.length ? `Looked for ${paths.join(", ")}.` : `Nothing was saved of ${module.path}.`;
}

function whyWrong(context: CauseContext): string {
  const [{ module }] = mainModules(context);
  const binary = context.sites.binaries.of(module);
  const refused = attemptsFor(context, module).find(({ outcome }) => outcome === "mismatch");
  const [path, reason] =
    binary.status === "wrong" && binary.reason ? [module.path, binary.reason] : [refused?.path, refused?.reason];
  return `${path} was refused: ${reason}.`;
}

export const EVIDENCE_CAUSES = {
  "missing-binary": {
    title: "a binary was not found, so its frames cannot be checked",
    mark: "its binary was not found",
    isLack: true,
    needsOriginal: true,
    cures: missingBinaryCures,
  },
  "wrong-binary": {
    title: "the file at hand is not the binary that ran",
    mark: "its binary has been replaced",
    needsOriginal: true,
    cures: wrongBinaryCures,
  },
  "no-callchains": {
    title: "samples were recorded without their callers",
    mark: "nothing more was recorded",
    cures: (context) => [recordCure(context, noCallchainsReason(context), withSuitableStacks(context))],
  },
  "no-mapping": {
    title: "the recording does not say what was mapped at the sampled address",
    mark: "in no known mapping",
    cures: (context) => [noMappingCure(context)],
  },
  "in-exec": {
    title: "the process was inside exec, where its old stack is already gone",
    mark: "the call to exec",
    isNoFault: true,
    cures: () => [{ text: "Nothing can cure this. The kernel frames are not affected." }],
  },
  "unsupported-architecture": {
    title: "stackproof cannot check this architecture's code",
    mark: "code for another architecture",
    cures: ({ capture }) => [
      {
        text: `This is ${capture.info.arch ?? "other"} code, and only x86-64, i386 and aarch64 processes are checked. Stacks are exported as recorded.`,
      },
    ],
  },
  "lost-samples": {
    title: "the kernel dropped samples, because perf did not empty its buffer in time",
    mark: "",
    notice: ({ capture: { info } }) => (info.lostSamples > 0 ? { samples: info.lostSamples } : undefined),
    cures: (context) => [lostSamplesCure(context)],
  },
} satisfies Record<string, CauseText>;
