import { runtimeOf } from "../plan/runtimes.ts";
import { shellWord } from "../util/text.ts";
import type { CauseContext, Cure } from "./cause.ts";

/** The recording's command again, with the flags of the runtime that made the blamed JIT code. */
export function runtimeCure(context: CauseContext, purpose: string): Cure | undefined {
  const { frames } = context.profile;
  const blamed = context.modules.find(({ module }) => module.kind === "jit");
  const runtime = blamed && runtimeOf(frames.image(blamed.frame).program.images.map(({ module }) => module.path));
  if (!runtime) return undefined;
  const attaches = context.perf.valueOf("-p", "--pid", "-t", "--tid") !== undefined;
  const setting = `${runtime.variable}=${shellWord(runtime.value)}`;
  return attaches
    ? { text: `To ${purpose}, start the ${runtime.name} process with this in its environment:`, command: setting }
    : { text: `Have ${runtime.name} ${purpose}:`, command: `${setting} ${context.perf}` };
}
