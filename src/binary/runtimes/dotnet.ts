/** .NET's CoreCLR. Its jitdump holds the code of compiled methods, and of the precompiled ones that it runs. */
import { type CodeName, MONOTONIC_CLOCK, type Recipe, type Runtime } from "./runtime.ts";

const RECIPE: Recipe = {
  mode: "dwarf",
  modeReason: "a frame-pointer walk skips the callers of small methods, and of loops that were compiled as they ran",
  environment: [
    { variable: "DOTNET_PerfMapEnabled", value: "1", effect: "names .NET methods", join: "keep" },
    {
      variable: "DOTNET_PerfMapStubGranularity",
      value: "2",
      effect: "without it, .NET 10 abandons its jitdump at the first block of stubs",
      join: "keep",
    },
  ],
  perfOptions: [MONOTONIC_CLOCK],
};

/** The assembly's name, in brackets, comes between the result's type and the method. The tier, if any, comes last. */
const METHOD = / \[[\w.-]+\] (.*)/s;
const TIER = /\)(?:\[(\w+)\])?$/;

/** `instance int32 [Shop] Shop.Cart::Total(int32)[OptimizedTier1]`. */
function readName(symbol: string): CodeName | undefined {
  if (/^stub[ <]/.test(symbol)) return { name: symbol, kind: "stub", frame: "none" };
  const method = METHOD.exec(symbol)?.[1];
  const ending = method?.includes("::") && TIER.exec(method);
  if (!method || !ending) return undefined;
  const [name, tier] = [method.slice(0, ending.index + 1), ending[1]];
  return {
    name,
    kind: name.includes("::IL_STUB_") ? "stub" : "function",
    ...(tier?.endsWith("OSR") && { frame: "continued" }),
  };
}

export const DOTNET: Runtime = {
  id: "dotnet",
  name: ".NET",
  binary: /^(dotnet|libcoreclr\.so|memfd:doublemapper)$/,
  launcher: /^(dotnet|pwsh)$|\.runtimeconfig\.json$/,
  companion: ".runtimeconfig.json",
  recipe: () => RECIPE,
  readName,
  framePointers: "always",
  alignsFrames: true,
  precompiled: /\.dll( \(deleted\))?$/,
  isMachinery: (fileName) => /^(dotnet|lib(coreclr|clrjit|clrgc\w*|hostfxr|hostpolicy)\.so)$/.test(fileName),
};
