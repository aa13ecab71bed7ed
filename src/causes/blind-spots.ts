/** What makes a profile useless although its stacks are sound. None of these changes a verdict. */
import { SiteKind } from "../code/sites.ts";
import { distributionOf, isSystemFile } from "../locate/distribution.ts";
import { isKernelOnly, isTracepoint, isUserOnly, withoutModifiers } from "../plan/events.ts";
import type { FrameId } from "../profile/frames.ts";
import type { Module } from "../profile/module.ts";
import { remember } from "../util/memo.ts";
import { kernelSetting, kernelSymbolsVisible } from "../util/proc.ts";
import { ProcessTree } from "../util/processes.ts";
import { counted } from "../util/text.ts";
import {
  type CauseContext,
  type CauseText,
  type Cure,
  listed,
  mainModules,
  moduleName,
  type Notice,
  type RecordingFacts,
} from "./cause.ts";
import { recordAfterCure, recordCure } from "./cures.ts";

/** Nameless frames are worth a finding when they are innermost in this share of the samples. */
const HOT = 0.05;
/** Modules with less than this share are not looked into, since names are dear. */
const NEGLIGIBLE = 0.005;
const KERNEL_FRAMES_TO_TRY = 20;
const SAVED_KALLSYMS = "kallsyms.txt";

const total = (samples: Iterable<number>): number => [...samples].reduce((sum, count) => sum + count, 0);

function namelessCode({ profile, leaves, sites, names }: RecordingFacts): Notice | undefined {
  const byModule = new Map<Module, Map<FrameId, number>>();
  for (const [frame, samples] of leaves.user)
    remember(byModule, profile.frames.module(frame), () => new Map()).set(frame, samples);
  const blames = new Map<FrameId, number>();
  for (const [module, frames] of byModule) {
    if (module.kind !== "file" || total(frames.values()) < NEGLIGIBLE * profile.samples) continue;
    const { code } = sites.binaries.of(module);
    if (!code || (code.elf.section(".symtab") && !code.elf.section(".gnu_debuglink"))) continue;
    const isNameless = new Map<unknown, boolean>();
    for (const [frame, samples] of frames) {
      const { kind, routine } = sites.of(frame);
      const lacksName = (): boolean =>
        !(routine && (routine.isStub || code.namesAt(routine.start).length)) && !names.symbol(frame)?.named;
      if (kind === SiteKind.Code && remember(isNameless, routine ?? frame, lacksName)) blames.set(frame, samples);
    }
  }
  const samples = total(blames.values());
  return samples > 0 && samples >= HOT * profile.samples ? { samples, blames } : undefined;
}

function symbolCures(context: CauseContext): (Cure | undefined)[] {
  const modules = mainModules(context).map(({ module }) => module);
  const distribution = context.planner.isHere ? distributionOf() : undefined;
  const system = modules.filter(({ path }) => isSystemFile(path));
  const own = modules.filter((module) => !system.includes(module));
  const namesOf = (some: Module[]): string => listed(some.map(moduleName));
  const packages = system.flatMap(({ path }) => distribution?.debugPackage?.(path) ?? []);
  const server = distribution?.debuginfod;
  const fetch = server &&
    !process.env.DEBUGINFOD_URLS?.includes(server) && {
      text: `Fetch the symbols of ${namesOf(system)} from the distribution's debuginfod server:`,
      command: `DEBUGINFOD_URLS=${server} ${context.again("check")}`,
    };
  const installs = [...new Map(packages.map((one) => [one.name, one])).values()].map(({ name, install, remark }) => ({
    text: `${fetch ? "Or install" : "Install"} ${name}${remark ? `, ${remark}` : ""}. The recording need not be made again:`,
    command: install,
  }));
  const elsewhere = {
    text: `Install the debug package of ${namesOf(system)}, or set DEBUGINFOD_URLS to its distribution's server.`,
  };
  const ownCures = [
    {
      text: `${namesOf(own)} was stripped. Point to a folder with the unstripped file or its debug file, from the same build:`,
      command: context.again("check", "--debug-dir", "FOLDER"),
    },
    recordAfterCure(context, "Or build it without -s and strip, and record again:"),
  ];
  return [
    ...(own.length ? ownCures : []),
    ...(!system.length ? [] : fetch ? [fetch, ...installs] : installs.length ? installs : [elsewhere]),
  ];
}

/** The kernel's names come from one table, so a few frames tell whether it is there. */
function namelessKernel({ profile, leaves, names }: RecordingFacts): Notice | undefined {
  const samples = total(leaves.kernel.values());
  if (samples === 0 || samples < HOT * profile.samples) return undefined;
  const hottest = [...leaves.kernel].sort(([, a], [, b]) => b - a).slice(0, KERNEL_FRAMES_TO_TRY);
  const nameless = hottest.filter(([frame]) => !names.symbol(frame)?.named);
  return 2 * nameless.length > hottest.length ? { samples, blames: new Map([[nameless[0][0], samples]]) } : undefined;
}

function kernelSymbolCure({ profile: { info }, locator, again }: CauseContext): Cure {
  if (info.printed) {
    const text =
      "The tool that printed this text could not read the kernel's symbols. Print it as root, on the machine that recorded";
    return info.format === "perf script"
      ? { text: `${text}:`, command: "sudo perf script --force > named.txt" }
      : { text: `${text}.` };
  }
  const { recordedHost } = locator;
  if (recordedHost.places.options.kallsyms) {
    return {
      text: "The file given with --kallsyms does not name these addresses. Root must copy /proc/kallsyms, on the kernel that was recorded.",
    };
  }
  const save = `sudo cat /proc/kallsyms > ${SAVED_KALLSYMS}`;
  const read = again("check", "--kallsyms", SAVED_KALLSYMS);
  const isUnfinished = !info.hostname;
  if (!isUnfinished && recordedHost.judgeRunningKernel().outcome !== "used") {
    return {
      text: `Another kernel was recorded. On a machine that runs it, run \`${save}\`, and bring that file here:`,
      command: read,
    };
  }
  const why = isUnfinished
    ? "perf did not finish the file, so it does not say which kernel ran. If that is the one that runs here,"
    : "/proc/kallsyms hides its addresses from this user, so";
  if (kernelSymbolsVisible())
    return { text: `${why} use its symbols:`, command: again("check", "--kallsyms", "/proc/kallsyms") };
  const unhide = (kernelSetting("kptr_restrict") ?? 0) > 1 ? "sudo sysctl kernel.kptr_restrict=1 && " : "";
  return { text: `${why} have root copy its symbols:`, command: `${unhide}${save} && ${read}` };
}

function omitsKernel({ profile, planner, plan }: RecordingFacts): boolean {
  const sampled = planner.events.filter((event) => !isTracepoint(event));
  return profile.samples > 0 && sampled.length > 0 && (plan.has("all-user") || sampled.every(isUserOnly));
}

function kernelSamplingCure(context: CauseContext): Cure {
  const { plan, planner } = context;
  const asRoot = !planner.allowance().kernel;
  const both = plan.without("all-user").withEachEvent((event) => withoutModifiers(event, /[uh]/));
  const text = `If \`time\` shows much sys time, sample the kernel too${asRoot ? ", which takes privilege" : ""}:`;
  return recordAfterCure(context, text, both.with({ chains: undefined, asRoot }));
}

function idleProcessCure(context: CauseContext): Cure {
  const { plan, planner } = context;
  const { pids } = plan.fields;
  const living = planner.isHere ? new ProcessTree().under(pids) : [];
  const children = living.filter((pid) => !pids.includes(pid));
  const why = "The process was idle, and perf -p leaves out the children that it had already";
  const text = `${why}. Record its ${counted(children.length, "descendant")} too:`;
  const followed = children.length > 0 && recordCure(context, text, plan.without("no-inherit").with({ pids: living }));
  if (followed) return followed;
  if (living.length > 0 || pids.length !== 1)
    return { text: "The tasks were idle. Only time on a CPU is sampled, so record them under load." };
  const following = plan.without("no-inherit").with({ keepsFiles: true });
  return recordAfterCure(context, `${why}. If they do the work, this follows them:`, following);
}

function noSamplesCure(context: CauseContext): Cure | undefined {
  const { profile, plan, planner } = context;
  const { events } = planner;
  if (profile.filteredOut > 0)
    return {
      text: `The filters match none of its ${counted(profile.filteredOut, "sample")}. Widen them, or leave them out.`,
    };
  if (plan.attaches) return idleProcessCure(context);
  if (plan.has("no-inherit"))
    return recordCure(context, "--no-inherit left out the command's threads and children:", plan.without("no-inherit"));
  if (plan.has("delay"))
    return recordCure(context, "The command may have ended before --delay was over:", plan.without("delay"));
  if (events.length > 0 && events.every(isTracepoint))
    return { text: "The event never happened in the recorded tasks, or its filter matched nothing." };
  const space =
    events.length === 0
      ? ""
      : events.every(isUserOnly)
        ? " in user space"
        : events.every(isKernelOnly)
          ? " in the kernel"
          : "";
  return {
    text: `The command used too little CPU${space} to be sampled: it failed at once, waited, or left the work to a server. Give it more to do, or record the server with -p.`,
  };
}

export const BLIND_SPOTS = {
  "no-symbols": {
    title: "hot frames have no names, because their binary is stripped",
    mark: "no symbol covers this address",
    isNoFault: true,
    notice: namelessCode,
    cures: symbolCures,
  },
  "no-kernel-symbols": {
    title: "kernel frames have no names",
    mark: "no kernel symbol covers this address",
    isNoFault: true,
    notice: namelessKernel,
    cures: (context) => [kernelSymbolCure(context)],
  },
  "kernel-not-sampled": {
    title: "only user space was sampled, so all time in system calls and page faults is left out",
    mark: "",
    isNoFault: true,
    // The samples that it affects are those that were never taken.
    notice: (facts) => (omitsKernel(facts) ? { samples: 0 } : undefined),
    cures: (context) => [kernelSamplingCure(context)],
  },
  "no-samples": {
    title: "the recording has no samples",
    mark: "",
    isNoFault: true,
    notice: ({ profile }) => (profile.samples === 0 && profile.info.lostSamples === 0 ? { samples: 0 } : undefined),
    cures: (context) => [noSamplesCure(context)],
  },
} satisfies Record<string, CauseText>;
