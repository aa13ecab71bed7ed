/** Stacks that are sound, and of little use because their frames have no names. */
import { SiteKind } from "../../binary/code/sites.ts";
import type { FrameId } from "../../binary/frames.ts";
import { distributionOf, isSystemFile } from "../../binary/locate/distribution.ts";
import type { Module } from "../../binary/module.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { remember } from "../../util/memo.ts";
import { kernelSetting, kernelSymbolsVisible } from "../../util/proc.ts";
import {
  type CauseContext,
  type CauseText,
  listed,
  mainModules,
  moduleName,
  type Notice,
  type RecordingFacts,
} from "./cause.ts";
import { recordAfterCure } from "./cures.ts";

/** Nameless frames are worth a finding when they are in this share of the samples. */
const HOT = 0.05;
/** Modules with less than this share are not looked into, since names are dear. */
const NEGLIGIBLE = 0.005;
const KERNEL_FRAMES_TO_TRY = 20;
const SAVED_KALLSYMS = "kallsyms.txt";

const total = (samples: Iterable<number>): number => [...samples].reduce((sum, count) => sum + count, 0);

const namesOf = (modules: Module[]): string => listed(modules.map(moduleName));

function isStripped({ sites }: RecordingFacts, module: Module): boolean {
  const elf = module.kind === "file" ? sites.binaries.of(module).code?.elf : undefined;
  return elf !== undefined && (!elf.section(".symtab") || elf.section(".gnu_debuglink") !== undefined);
}

/** Looks each function up once. */
function namelessTest({ sites, names }: RecordingFacts): (frame: FrameId) => boolean {
  const known = new Map<unknown, boolean>();
  return (frame) => {
    const { kind, code, routine } = sites.of(frame);
    const hasName = (): boolean =>
      (routine && (routine.isStub || !!code?.namesAt(routine.start).length)) || !!names.symbol(frame)?.named;
    return kind === SiteKind.Code && !remember(known, routine ?? frame, hasName);
  };
}

function namelessCode(facts: RecordingFacts): Notice | undefined {
  const { capture, leaves } = facts;
  const isNameless = namelessTest(facts);
  const shares = new Map<Module, number>();
  for (const [frame, samples] of leaves.user) {
    const module = capture.frames.module(frame);
    shares.set(module, (shares.get(module) ?? 0) + samples / leaves.total);
  }
  const suspects = new Set(
    [...shares].flatMap(([module, share]) => (share >= NEGLIGIBLE && isStripped(facts, module) ? module : [])),
  );
  const blames = new Map(
    [...leaves.user].filter(([frame]) => suspects.has(capture.frames.module(frame)) && isNameless(frame)),
  );
  addNamelessCallers(facts, blames, isNameless);
  const samples = total(blames.values());
  return samples > 0 && samples >= HOT * leaves.total ? { samples, blames } : undefined;
}

/** The user's own program may spend its time in the distribution's libraries, which do have names. */
function addNamelessCallers(
  facts: RecordingFacts,
  blames: Map<FrameId, number>,
  isNameless: (frame: FrameId) => boolean,
): void {
  const { frames, stacks, traces } = facts.capture;
  const programs = new Set([...facts.leaves.user.keys()].map((frame) => frames.image(frame).program));
  const executables = [...programs].flatMap(({ images }) => images[0]?.module ?? []);
  const stripped = new Set(executables.filter((module) => !isSystemFile(module.path) && isStripped(facts, module)));
  if (stripped.size === 0) return;
  const blamedLeaves = new Set(blames.keys());
  for (let trace = 0; trace < traces.size; trace++) {
    let stack = traces.user(trace);
    if (stack === NO_STACK || !facts.leaves.samplesOf(trace) || blamedLeaves.has(stacks.frame(stack))) continue;
    while (stack !== NO_STACK && isSystemFile(frames.module(stacks.frame(stack)).path)) stack = stacks.parent(stack);
    const frame = stack === NO_STACK ? undefined : stacks.frame(stack);
    if (frame !== undefined && stripped.has(frames.module(frame)) && isNameless(frame)) {
      blames.set(frame, (blames.get(frame) ?? 0) + facts.leaves.samplesOf(trace));
    }
  }
}

function ownSymbolCures(context: CauseContext, modules: Module[]): Cure[] {
  const text = `The symbols of ${namesOf(modules)} were stripped. Point to a folder with the unstripped file or its debug file, from the same build:`;
  return [
    { text, command: context.again("check", "--debug-dir", "FOLDER") },
    recordAfterCure(context, "Or build it without -s and strip, and record again:"),
  ];
}

function systemSymbolCures({ planner, again }: CauseContext, modules: Module[]): Cure[] {
  const { debuginfod, debugPackage } = (planner.isHere ? distributionOf() : undefined) ?? {};
  const cures: Cure[] = [];
  if (debuginfod && !process.env.DEBUGINFOD_URLS?.includes(debuginfod)) {
    const text = `Fetch the symbols of ${namesOf(modules)} from the distribution's debuginfod server:`;
    cures.push({ text, command: `DEBUGINFOD_URLS=${debuginfod} ${again("check")}` });
  }
  const verb = cures.length ? "Or install" : "Install";
  for (const { name, install, remark } of modules.flatMap(({ path }) => debugPackage?.(path) ?? [])) {
    if (cures.some(({ command }) => command === install)) continue;
    cures.push({ text: `${verb} ${name}${remark ? `, ${remark},` : ""} and check again:`, command: install });
  }
  const elsewhere = `Install the debug package of ${namesOf(modules)}, or set DEBUGINFOD_URLS to its distribution's server.`;
  return cures.length ? cures : [{ text: elsewhere }];
}

function symbolCures(context: CauseContext): Cure[] {
  const modules = mainModules(context).map(({ module }) => module);
  const system = modules.filter(({ path }) => isSystemFile(path));
  const own = modules.filter((module) => !system.includes(module));
  return [
    ...(own.length ? ownSymbolCures(context, own) : []),
    ...(system.length ? systemSymbolCures(context, system) : []),
  ];
}

/** The kernel's names come from one table, so a few frames tell whether it is there. */
function namelessKernel({ leaves, names }: RecordingFacts): Notice | undefined {
  const samples = total(leaves.kernel.values());
  if (samples === 0 || samples < HOT * leaves.total) return undefined;
  const hottest = [...leaves.kernel].sort(([, a], [, b]) => b - a).slice(0, KERNEL_FRAMES_TO_TRY);
  const nameless = hottest.filter(([frame]) => !names.symbol(frame)?.named);
  return 2 * nameless.length > hottest.length ? { samples, blames: new Map([[nameless[0][0], samples]]) } : undefined;
}

function kernelSymbolCure({ capture: { info }, locator, again }: CauseContext): Cure {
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

export const MISSING_NAMES = {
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
} satisfies Record<string, CauseText>;
