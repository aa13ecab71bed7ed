/** What keeps a runtime's functions out of the stacks, or nameless. The cure is nearly always its recipe. */
import type { Module } from "../../binary/module.ts";
import { readModulePathOf, runtimeOf } from "../../binary/runtimes/index.ts";
import type { Recipe, Runtime } from "../../binary/runtimes/runtime.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { shellCommand, shellWord } from "../../util/text.ts";
import type { CauseContext, CauseText } from "./cause.ts";
import { recordAfterCure, recordCure } from "./cures.ts";
import { hiddenByInterpreters } from "./interpreters.ts";
import { keepingCure } from "./keeping.ts";

/** A smaller share of nameless code is what was discarded before it was read. */
const WORTH_FLAGS = 0.01;

export interface BlamedRuntime {
  runtime: Runtime;
  recipe: Recipe;
  module: Module;
}

const RECORD_LONGER =
  "They had returned before the memory was read. Calls that recur are learnt as the recording goes on, so a longer one " +
  "has fewer of these. So has one with a core to spare.";

/** The runtime of the program that a cause blames most. */
export function blamedRuntime({ capture, modules: [blamed] }: CauseContext): BlamedRuntime | undefined {
  const paths = blamed ? capture.frames.image(blamed.frame).program.images.map(({ module }) => module.path) : [];
  const runtime = runtimeOf(paths);
  return runtime && { runtime, recipe: runtime.recipe(paths), module: blamed.module };
}

/** The blamed runtime, if its frames were read from its memory. */
function readRuntimeOf(context: CauseContext): Runtime | undefined {
  const { runtime } = blamedRuntime(context) ?? {};
  return runtime && context.capture.modules.some(({ path }) => path === readModulePathOf(runtime))
    ? runtime
    : undefined;
}

/** For a runtime whose frames were read from its memory, in place of its flags, which would show less. */
function alreadyReadCure(context: CauseContext): Cure | undefined {
  const runtime = readRuntimeOf(context);
  if (!runtime) return undefined;
  return {
    text: `${runtime.name}'s frames were read from its memory. These were being made or taken down, or their code had gone before it was read. No option changes that.`,
  };
}

/** `isUnset`: the recording shows that a setting was not in effect, whatever the environment may have held. */
export function recipeCure(context: CauseContext, purpose: string, isUnset: boolean): Cure | undefined {
  return alreadyReadCure(context) ?? flagsCure(context, purpose, isUnset);
}

function flagsCure(context: CauseContext, purpose: string, isUnset: boolean): Cure | undefined {
  const { plan, capture } = context;
  const { runtime, recipe } = blamedRuntime(context) ?? {};
  if (!runtime || !recipe) return undefined;
  const text = `To ${purpose}, record ${runtime.name} like this:`;
  const changed = plan.withRecipe(recipe);
  const commandLine = capture.info.commandLine?.join(" ") ?? "";
  const missing = recipe.environment.filter(({ value }) => !commandLine.includes(value));
  if (!isUnset || recipe.environment.length === 0) return recordCure(context, text, changed);
  if (!plan.attaches && plan.fields.workload.length > 0)
    return recordCure(context, text, changed) ?? (missing.length ? recordAfterCure(context, text, changed) : undefined);
  const options = shellCommand(recipe.perfOptions.flatMap(({ words }) => words));
  const then = options && `, and give perf ${options}`;
  return {
    text: `To ${purpose}, start the ${runtime.name} process with this in its environment${then}:`,
    command: recipe.environment.map(({ variable, value }) => `${variable}=${shellWord(value)}`).join(" "),
  };
}

function namingCures(context: CauseContext): (Cure | undefined)[] {
  const { locator, plan, capture } = context;
  const [{ module }] = context.modules;
  const { runtime } = blamedRuntime(context) ?? {};
  const hasNames = locator.hasJitSymbols(module);
  const { reading } = readRuntimeOf(context) ?? {};
  const isLeftOut = reading?.leavesOut && !hasNames && context.tally.samples > WORTH_FLAGS * capture.samples;
  if (isLeftOut) return [flagsCure(context, `name ${reading.leavesOut}, which is not read from memory`, true)];
  if (reading) return [alreadyReadCure(context)];
  if (runtime?.mapRequest && module.pid !== undefined && (plan.attaches || plan.isSystemWide)) {
    const text = `While the process still runs, have it write its map${hasNames ? " again" : ""}. The recording need not be made again:`;
    return [{ text, command: shellCommand(runtime.mapRequest(module.pid)) }];
  }
  const isUnset = !hasNames || locator.jit.dump(module).code?.damage !== undefined;
  const cure = isUnset ? recipeCure(context, "name its compiled code", true) : undefined;
  if (cure || hasNames) return [cure ?? { text: "The runtime's map leaves this code out. No option changes that." }];
  const map = module.pid === undefined ? "/tmp/perf-PID.map" : module.path;
  const until = `until the recording has been ${capture.info.printed ? "printed" : "read"}`;
  const text = runtime
    ? `${runtime.name} was told to name its code, but ${map} is not here. Let the process end by itself, and keep that file ${until}.`
    : `Turn on the runtime's perf map or jitdump output, and keep ${map} ${until}.`;
  return [(runtime && keepingCure(context, `${text} If it went with a container, this keeps it:`)) ?? { text }];
}

function overlapCure(context: CauseContext): Cure | undefined {
  const { locator, plan } = context;
  const hasDump = locator.jit.dump(context.modules[0].module).code !== undefined;
  const isDated = context.capture.info.events.some(({ monotonic }) => monotonic);
  const purpose = "tell which function held an address when";
  if (hasDump && isDated)
    return { text: "The end of the jitdump is missing. The process writes it as it exits, so check again after that." };
  const cure = recipeCure(context, purpose, !hasDump);
  if (cure) return cure;
  if (!hasDump) return { text: "A perf map has no times. Have the runtime write a jitdump, and give perf -k mono." };
  const dated = plan.without("clockid").withOption({ name: "-k", value: "mono" });
  return recordAfterCure(context, `To ${purpose}, record by the jitdump's clock:`, dated);
}

function interpreterCure(context: CauseContext): Cure | undefined {
  const { runtime, recipe } = blamedRuntime(context) ?? {};
  const advice = recipe?.environment.length === 0 ? recipe.note : runtime?.interpreterAdvice;
  if (advice) return { text: `${advice}.` };
  // Its stand-ins may be there, beyond the point where a walk derails.
  const hasStandIns =
    runtime?.template &&
    context.capture.frames
      .image(context.modules[0].frame)
      .program.images.some(({ module }) => context.locator.hasJitSymbols(module));
  return recipeCure(context, "see the program's own functions", !hasStandIns);
}

export const RUNTIME_CAUSES = {
  "jit-unmapped": {
    title: "JIT code has no names",
    mark: "no perf map or jitdump names this code",
    cures: namingCures,
  },
  "jit-overlap": {
    title: "several JIT functions held the same address in turn, and nothing tells which one ran",
    mark: "the runtime reused this address",
    needsOriginal: true,
    cures: (context) => [overlapCure(context)],
  },
  "interpreter-frames": {
    title: "an interpreter's frames stand in for the program's own functions",
    mark: "runs a function that is not named",
    isNoFault: true,
    notice: hiddenByInterpreters,
    cures: (context) => [interpreterCure(context)],
  },
  "unread-frames": {
    title: "some of the program's functions could not be told from its memory",
    mark: "stands for functions that could not be told",
    isNoFault: true,
    cures: (context) => [{ text: readRuntimeOf(context)?.reading?.gapAdvice ?? RECORD_LONGER }],
  },
  "alike-callers": {
    title: "several callers take turns at a short Python function, and a sample does not show which it had",
    mark: "may be another of its callers",
    isNoFault: true,
    cures: () => [
      { text: "Each caller gets its share of these samples, so totals hold, though a single stack may not." },
    ],
  },
} satisfies Record<string, CauseText>;
