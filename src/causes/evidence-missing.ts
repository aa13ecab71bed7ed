/** What keeps stacks from being checked at all. */
import type { Attempt } from "../locate/locator.ts";
import type { Module } from "../profile/module.ts";
import { type CauseContext, type CauseText, type Cure, mainModules } from "./cause.ts";
import { runtimeCure } from "./runtimes.ts";

const PATHS_TO_SHOW = 3;

function attemptsFor({ locator }: CauseContext, module: Module): Attempt[] {
  return locator.binary(module).attempts;
}

function findingCures(context: CauseContext, problem: string): Cure[] {
  return [
    {
      text: `${problem} Point to a copy of the recorded machine's or container's files:`,
      command: context.again("check", "--symfs", "ROOT"),
    },
    {
      text: "Or bundle them where the recording was made, and check the bundle:",
      command: context.again("archive", "--with-recording", "-o", "recording.tar.gz"),
    },
  ];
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
  return `${path} was refused: ${reason}. If it was rebuilt, record again.`;
}

export const EVIDENCE_CAUSES = {
  "missing-binary": {
    title: "a binary was not found, so its frames cannot be checked",
    mark: "its binary was not found",
    needsOriginal: true,
    cures: (context) => findingCures(context, whyMissing(context)),
  },
  "wrong-binary": {
    title: "the file at hand is not the binary that ran",
    mark: "its binary has been replaced",
    needsOriginal: true,
    cures: (context) => findingCures(context, whyWrong(context)),
  },
  "jit-unmapped": {
    title: "JIT code has no names",
    mark: "no perf map or jitdump names this code",
    cures: (context) => [
      runtimeCure(context, "name its compiled code") ?? {
        text: `Turn on the runtime's perf map or jitdump output, and keep ${context.modules[0].module.path} until the recording has been read.`,
      },
    ],
  },
  "no-callchains": {
    title: "samples were recorded without their callers",
    mark: "nothing more was recorded",
    cures({ profile, event, perf }) {
      const { userStacks, kernelStacks } = profile.info.events[event];
      const text =
        userStacks === "lbr"
          ? "stackproof does not read branch-record stacks. Record frame pointers:"
          : kernelStacks && userStacks === "none"
            ? "Only kernel stacks were asked for. For user stacks too:"
            : "Ask for call stacks:";
      return [{ text, command: `${perf.withCallGraph("fp")}` }];
    },
  },
  "no-mapping": {
    title: "the recording does not say what was mapped at the sampled address",
    mark: "in no known mapping",
    cures: ({ perf }) => [
      {
        text: "Mapping records were lost, or perf gave up reading a large process's maps. Give it more room and time:",
        command: `${perf.replacing(["-m", "--mmap-pages"], { name: "-m", value: "16M" }).replacing(["--proc-map-timeout"], { name: "--proc-map-timeout", value: "10000" })}`,
      },
    ],
  },
  "in-exec": {
    title: "the process was inside exec, where its old stack is already gone",
    mark: "the call to exec",
    isNoFault: true,
    cures: () => [{ text: "Nothing can cure this. The kernel frames are sound." }],
  },
  "unsupported-architecture": {
    title: "stackproof cannot check this architecture's code",
    mark: "code for another architecture",
    cures: ({ profile }) => [
      {
        text: `This is ${profile.info.arch ?? "other"} code, and only x86-64, i386 and aarch64 processes are checked. Stacks are exported as recorded.`,
      },
    ],
  },
  "lost-samples": {
    title: "the kernel dropped samples, because perf did not empty its buffer in time",
    mark: "",
    cures({ perf }) {
      const megabytes = Number(/^(\d+)M$/i.exec(perf.valueOf("-m", "--mmap-pages") ?? "")?.[1] ?? 4);
      const larger = perf.replacing(["-m", "--mmap-pages"], { name: "-m", value: `${4 * megabytes}M` });
      return [
        {
          text: "Busy moments are under-counted. Sample less often with -F, or use a larger buffer:",
          command: `${larger}`,
        },
      ];
    },
  },
} satisfies Record<string, CauseText>;
