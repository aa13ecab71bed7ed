import { basename } from "node:path";
import { DOTNET } from "./dotnet.ts";
import { ERLANG } from "./erlang.ts";
import { GO } from "./go.ts";
import { JAVA } from "./java/java.ts";
import { NODE } from "./node/node.ts";
import { PYTHON } from "./python/python.ts";
import type { CodeName, Runtime } from "./runtime.ts";

/** Python comes late because other programs embed it. */
export const RUNTIMES: readonly Runtime[] = [NODE, DOTNET, JAVA, ERLANG, PYTHON, GO];

/** From the paths of a program's executable, its libraries and the scripts that start it. Go has no file of its own. */
export function runtimeOf(paths: readonly string[]): Runtime | undefined {
  const names = paths.map(fileNameOf);
  const matching = (pattern: RegExp | undefined): boolean => names.some((name) => pattern?.test(name));
  return RUNTIMES.find(({ binary }) => matching(binary)) ?? RUNTIMES.find(({ launcher }) => matching(launcher));
}

export function runtimeById(id: Runtime["id"]): Runtime {
  return RUNTIMES.find((runtime) => runtime.id === id) as Runtime;
}

/** The style of a name tells whose it is, so this also serves text, and processes with several runtimes. */
export function readCodeName(symbol: string): (CodeName & { runtime: Runtime }) | undefined {
  for (const runtime of RUNTIMES) {
    const read = runtime.readName?.(symbol);
    if (read) return { ...read, runtime };
  }
  return undefined;
}

export function isPrecompiled(path: string): boolean {
  return RUNTIMES.some(({ precompiled }) => precompiled?.test(path));
}

/** A runtime that was upgraded while it ran is still that runtime. */
export function fileNameOf(path: string): string {
  return basename(path).replace(/ \(deleted\)$/, "");
}

/** The module of all the frames that are read from a runtime's memory. */
export function readModulePathOf({ id }: Runtime): string {
  return `[${id}]`;
}

export function runtimeReadAt(path: string): Runtime | undefined {
  return RUNTIMES.find((runtime) => runtime.reading && readModulePathOf(runtime) === path);
}

export function isReadFromMemory({ kind, path }: { kind: string; path: string }): boolean {
  return kind === "jit" && runtimeReadAt(path) !== undefined;
}
