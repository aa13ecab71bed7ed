/** The BEAM. Each Erlang process has a stack of its own, and the runtime's C code runs on the thread's. */
import { type CodeName, MONOTONIC_CLOCK, type Recipe, type Runtime } from "./runtime.ts";

const BINARY = /^beam(\.\w+)+$/;

const RECIPE: Recipe = {
  mode: "fp",
  modeReason: "Erlang code runs on a stack of its own, which frame pointers reach and a stack copy does not",
  environment: [
    {
      variable: "ERL_FLAGS",
      value: "+JPperf true",
      effect: "keeps frame pointers in Erlang code, and names it",
      join: "prepend",
      // Only a BEAM with a JIT knows the flag. It stops at +V, before it gets to the variable.
      trial: (workload) => {
        const flavor = workload.indexOf("-emu_flavor");
        return ["erl", ...(flavor < 0 ? [] : workload.slice(flavor, flavor + 2)), "+JPperf", "true", "+V"];
      },
    },
  ],
  perfOptions: [MONOTONIC_CLOCK],
};

/** `lists:sort/1`. The perf map puts `$` first, and the bytes before a function's body have a name of their own. */
function readName(symbol: string): CodeName | undefined {
  const shared = /^\$?(global::\w+)$/.exec(symbol)?.[1];
  // The scheduler's loop clears the frame pointer.
  if (shared) return { name: shared, kind: "stub", isRoot: shared === "global::process_main" };
  const [, name, prologue] = /^\$?((?:'[^']+'|[a-z][\w@]*):\S.*\/\d+)(-CodeInfoPrologue)?$/.exec(symbol) ?? [];
  if (!name) return undefined;
  // A process's first function returns to this one.
  if (name === "erts_beamasm:normal_exit/0") return { name, kind: "stub", isRoot: true };
  return { name, kind: "function", ...(prologue && { frame: "none" }) };
}

export const ERLANG: Runtime = {
  id: "erlang",
  name: "Erlang",
  binary: BINARY,
  launcher: /^(erl|erlc|erlexec|escript|rebar3|elixirc?|iex|mix|gleam)$/,
  recipe: () => RECIPE,
  readName,
  framePointers: { option: "+JPperf true" },
  isMachinery: (fileName) => BINARY.test(fileName),
};
