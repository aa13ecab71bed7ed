/** CPython. From 3.12 it can call each function through a trampoline of its own, which its perf map names. */
import { basename } from "node:path";
import type { CodeName, Recipe, Runtime } from "./runtime.ts";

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
      "Python before 3.12 cannot show its functions to perf. Run the program under 3.12 or later, or use a " +
      "profiler that reads the interpreter's memory: py-spy record --native";
    return { ...stacks, environment: [], note };
  }
  const effect = "puts Python functions on the native stack, and names them";
  return { ...stacks, environment: [{ variable: "PYTHONPERFSUPPORT", value: "1", effect, join: "keep" }] };
}

/** `py::Class.method:/path/file.py`. */
function readName(symbol: string): CodeName | undefined {
  const [, name, file] = /^py::([^:]+):(.*)$/s.exec(symbol) ?? [];
  if (name === undefined) return undefined;
  const isNameless = name.startsWith("<") && !name.includes(".");
  return { name: isNameless ? `${name} ${basename(file)}` : name, file, kind: "interpreted" };
}

export const PYTHON: Runtime = {
  id: "python",
  name: "Python",
  binary: BINARY,
  launcher: /^(python[\d.]*t?|pytest|pip[\d.]*|uvx?|poetry|pipenv)$/,
  recipe,
  readName,
  template: ["_Py_trampoline_func_start", "_Py_trampoline_func_end"],
  interpreter: /^(_PyEval_EvalFrameDefault|PyEval_EvalFrameEx|_TAIL_CALL_)/,
  isMachinery: (fileName) => BINARY.test(fileName),
};
