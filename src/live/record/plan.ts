/** Fills in what the user's options leave open, from what is known about the machine and the program. */

import type { Recipe, Runtime, Setting } from "../../binary/runtimes/runtime.ts";
import { isKernelOnly } from "../../judge/plan/events.ts";
import type { Plan, Stacks } from "../../judge/plan/plan.ts";
import { USUAL_RATE, usualRing, withUsualRate } from "../../judge/plan/throughput.ts";
import { byteSize } from "../../util/byte-size.ts";
import { atLeast, type HostFacts } from "../machine/machine.ts";
import { chooseMode } from "../program/mode.ts";
import { harmlessRecipe } from "../program/settings.ts";
import type { ProgramSurvey } from "../program/survey.ts";
import { objectionToReading } from "./readable.ts";

export interface Choice {
  /** Options for perf, or what is added to the command or its environment. */
  words: string[];
  reason: string;
}

export interface Proposal {
  plan: Plan;
  choices: Choice[];
  notes: string[];
  /** The runtime whose frames will be read from its memory, so that it needs no settings. */
  readRuntime?: Runtime;
  /** The user chose no rate, so it may rise while tasks are short-lived. */
  isRateOpen?: boolean;
}

/** The plan with one more thing decided, and why; undefined if that thing is decided already. */
type Decision = (plan: Plan, host: HostFacts, program: ProgramSurvey, recipe?: Recipe) => [Plan, Choice[]] | undefined;

const userSpaceOnly = (host: HostFacts): boolean => host.access?.kernel !== "ok";

function chose(plan: Plan, part: keyof ReturnType<Plan["optionWords"]>, reason: string): [Plan, Choice[]] {
  return [plan, [{ words: plan.optionWords()[part], reason }]];
}

function added(plan: Plan, name: string, reason: string): [Plan, Choice[]] {
  return [plan.withOption({ name }), [{ words: [name], reason }]];
}

const stacks: Decision = (plan, _, program) => {
  const { events, fields } = plan;
  if (fields.stacks || plan.has("call-graph")) return undefined;
  const choose = (stacks: Stacks, reason: string): [Plan, Choice[]] => chose(plan.with({ stacks }), "stacks", reason);
  if (fields.chains === "kernel" || plan.has("all-kernel") || (events.length > 0 && events.every(isKernelOnly))) {
    return choose({ mode: "fp" }, "only kernel stacks are wanted, and they need no stack copy");
  }
  if (events.some(({ terms }) => terms?.some((term) => term.startsWith("max-stack=")))) {
    return choose({ mode: "fp" }, "perf copies no stack for an event with a depth limit");
  }
  const { mode, dumpSize, reason } = chooseMode(program);
  return choose(mode === "fp" ? { mode } : { mode, dumpSize }, reason);
};

const event: Decision = (plan, host) => {
  if (plan.events.length > 0) return undefined;
  const named = plan.withEvents([{ name: "cpu-clock", modifiers: userSpaceOnly(host) ? "u" : "" }]);
  // Cycles would add up to no clock, and differ in length from core to core and from moment to moment.
  const reason = "its samples are time, which can be held to the kernel's own count";
  const { stacks } = plan.fields;
  if (stacks?.mode !== "fp" || stacks.depth) return chose(named, "events", reason);
  // The depth that an event states is stored in the file, while the system's limit is not.
  const deep = named.with({ stacks: { mode: "fp", depth: host.maxStack } });
  return chose(deep, "events", `${reason}; the deepest stacks that the kernel allows`);
};

const chains: Decision = (plan, host) =>
  userSpaceOnly(host) && !plan.fields.chains
    ? chose(plan.with({ chains: "user" }), "chains", "this process may not sample the kernel")
    : undefined;

const ring: Decision = (plan, host) => {
  if (plan.fields.ringBytes || plan.has("mmap-pages")) return undefined;
  const ringBytes = usualRing(plan, host);
  return chose(
    plan.with({ ringBytes }),
    "ring",
    `a ring buffer of ${byteSize(ringBytes)} for each CPU, against lost samples`,
  );
};

const rate: Decision = (plan, host) => {
  const timed = withUsualRate(plan, host);
  if (timed === plan) return undefined;
  const isUsual = timed.equals(plan.withRate({ hertz: USUAL_RATE }));
  const reason = isUsual
    ? "about a sample each millisecond, out of step with timers"
    : "as fast as the ring buffer and the kernel allow";
  return chose(timed, "rate", reason);
};

const compression: Decision = (plan, host) =>
  plan.fields.stacks?.mode === "dwarf" && host.perf?.zstd && !plan.has("compression-level", "overwrite")
    ? added(plan, "-z", "stack copies compress well")
    : undefined;

const buildIds: Decision = (plan, host) => {
  if (!host.perf?.buildIdMmap || !atLeast(host.kernelRelease, 5, 12)) return undefined;
  if (plan.has("buildid-mmap", "no-buildid-mmap", "buildid-all", "no-buildid")) return undefined;
  return added(plan, "--buildid-mmap", "identifies every binary, in containers too");
};

function usesVariable({ fields }: Plan, { variable }: Setting): boolean {
  return fields.workload.some((word) => word.startsWith(`${variable}=`));
}

const runtimeSettings: Decision = (plan, _, { runtime }, recipe) => {
  if (!runtime || !recipe) return undefined;
  const changes = (part: Partial<typeof recipe>): boolean =>
    !plan.withSettings({ ...recipe, environment: [], perfOptions: [], ...part }).equals(plan);
  const set = plan.withSettings(recipe);
  const settings = recipe.environment.filter((setting) => changes({ environment: [setting] }));
  return [
    set,
    [
      ...recipe.perfOptions.filter((option) => changes({ perfOptions: [option] })),
      ...settings.map((setting) => ({
        words: [usesVariable(set, setting) ? setting.variable : `${runtime.name}'s flags`],
        reason: setting.effect,
      })),
    ],
  ];
};

const STEPS = [stacks, event, chains, ring, rate, compression, buildIds, runtimeSettings];

function notesOn(plan: Plan, { missing }: ProgramSurvey, recipe?: Recipe): string[] {
  const settings = plan.attaches ? (recipe?.environment ?? []) : [];
  return [
    ...missing.map((name) => `${name} could not be read, so the choices leave it out`),
    ...settings.map(
      ({ variable, value, effect }) => `${variable}='${value}' ${effect}, if the process was started with it`,
    ),
    ...(recipe?.note && recipe.environment.every((setting) => usesVariable(plan, setting)) ? [recipe.note] : []),
  ];
}

/** `given` holds the user's own options, which always stand. */
export function planRecording(host: HostFacts, program: ProgramSurvey, given: Plan): Proposal {
  const proposal: Proposal = { plan: given, choices: [], notes: [] };
  const { runtime, paths } = program;
  const mayRead = runtime?.reading !== undefined && host.hasOwnRecorder;
  const objection = mayRead ? objectionToReading(runtime, paths, given) : undefined;
  if (mayRead && !objection) proposal.readRuntime = runtime;
  const recipe =
    runtime && !proposal.readRuntime
      ? given.attaches
        ? runtime.recipe(paths)
        : harmlessRecipe(runtime, paths, given.fields.workload)
      : undefined;
  for (const step of STEPS) {
    const [plan, choices] = step(proposal.plan, host, program, recipe) ?? [proposal.plan, []];
    proposal.plan = plan;
    proposal.choices.push(...choices);
  }
  const notes = notesOn(proposal.plan, program, recipe);
  if (objection && recipe?.environment.length && !given.attaches)
    notes.unshift(`${runtime?.name}'s memory will not be read, as ${objection}. It gets flags instead: ${recipe.cost}`);
  return { ...proposal, notes, isRateOpen: !given.fields.rate && proposal.plan.fields.rate !== undefined };
}
