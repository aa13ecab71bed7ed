/** CPython. From 3.12 it can call each function through a trampoline of its own, which its perf map names. */
import { basename } from "node:path";
import type { MemoryReading } from "../memory/reader.ts";
import type { CodeName, Recipe, Runtime } from "../runtime.ts";
import { layoutOf } from "./layout.ts";
import { functionName, packageOf } from "./names.ts";
import { PythonPlacer } from "./placer.ts";
import { PythonReader, type PythonReading } from "./reader.ts";

const BINARY = /^(?:lib)?python(?:([23])(?:\.(\d+))?)?[dmtu]*(?:\.so[\d.]*)?$/;

function lacksTrampolines(path: string): boolean {
  const [, major, minor] = BINARY.exec(basename(path)) ?? [];
  return major === "2" || Number(minor) < 12;
}

function recipe(paths: readonly string[]): Recipe {
  const stacks = {
    mode: "dwarf" as const,
    modeReason: "most builds of Python and of its extensions keep no frame pointers",
    perfOptions: [],
  };
  if (paths.some(lacksTrampolines)) {
    const note =
      "Python before 3.12 cannot show its functions to perf. `stackproof record` reads them from the memory of " +
      "3.10 and later, on x86-64, if it records stack copies without perf";
    return { ...stacks, environment: [], note };
  }
  const effect = "puts Python functions on the native stack, and names them";
  const cost = "calls will be slower by half, which inflates their share, and there will be no lines";
  return { ...stacks, cost, environment: [{ variable: "PYTHONPERFSUPPORT", value: "1", effect, join: "keep" }] };
}

/** `py::Class.method:/path/file.py`. */
function readName(symbol: string): CodeName | undefined {
  const [, name, file] = /^py::([^:]+):(.*)$/s.exec(symbol) ?? [];
  if (name === undefined) return undefined;
  return { name: functionName(name, file), file, package: packageOf(file), kind: "interpreted" };
}

const READING: MemoryReading<PythonReading> = {
  symbol: "Py_Initialize",
  objection(binary) {
    const layout = layoutOf(binary);
    return typeof layout === "string" ? layout : undefined;
  },
  open: (binary) => new PythonReader(binary),
  newPlacer: () => new PythonPlacer(),
  patienceMs: 1,
  isUrgent: true,
  hindsightMs: 500,
  namesItself: /(^|\0)(PYTHON(PERFSUPPORT|_PERF_JIT_SUPPORT)=[1-9]|-X\0?perf)/,
};

export const PYTHON: Runtime = {
  id: "python",
  name: "Python",
  binary: BINARY,
  launcher: /^(python[\d.]*t?|pytest|pip[\d.]*|uvx?|poetry|pipenv)$/,
  reading: READING,
  recipe,
  readName,
  template: ["_Py_trampoline_func_start", "_Py_trampoline_func_end"],
  interpreter: /^(_PyEval_EvalFrameDefault|PyEval_EvalFrameEx|_TAIL_CALL_)/,
  isMachinery: (fileName) => BINARY.test(fileName),
};
