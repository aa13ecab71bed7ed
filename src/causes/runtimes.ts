import { runtimeOf } from "../runtimes/index.ts";
import { shellWord } from "../util/text.ts";
import type { CauseContext, Cure } from "./cause.ts";
import { recordCure } from "./cures.ts";

/** The recording's command again, with the flags of the runtime that made the blamed JIT code. */
export function runtimeCure(context: CauseContext, purpose: string): Cure | undefined {
  const { profile, plan } = context;
  const blamed = context.modules.find(({ module }) => module.kind === "jit");
  const paths = blamed ? profile.frames.image(blamed.frame).program.images.map(({ module }) => module.path) : [];
  const runtime = runtimeOf(paths);
  if (!runtime) return undefined;
  const recipe = runtime.recipe(paths);
  if (!plan.attaches) return recordCure(context, `Have ${runtime.name} ${purpose}:`, plan.withRecipe(recipe));
  return {
    text: `To ${purpose}, start the ${runtime.name} process with this in its environment:`,
    command: recipe.environment.map(({ variable, value }) => `${variable}=${shellWord(value)}`).join(" "),
  };
}
