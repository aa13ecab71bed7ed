/** Node and V8. V8 reuses the addresses of dead code, so only its jitdump, which has times, names samples reliably. */

import type { MemoryReading } from "../memory/reader.ts";
import { type CodeName, MONOTONIC_CLOCK, type Recipe, type Runtime } from "../runtime.ts";
import { layoutOf } from "./layout.ts";
import { describeFunction, inOriginalSource, pathOf } from "./names.ts";
import { NodePlacer } from "./placer.ts";
import { NodeReader, type NodeReading } from "./reader.ts";

const BINARY = /^(node(js)?[\d.-]*|libnode\.so[\d.]*)$/;

const RECIPE: Recipe = {
  mode: "dwarf",
  modeReason: "many of V8's builtins make no frame, so a frame-pointer walk skips the function that called them",
  environment: [
    {
      variable: "NODE_OPTIONS",
      // The jitdump goes to the working folder, and the map to /tmp.
      value: "--perf-prof --perf-basic-prof --interpreted-frames-native-stack",
      effect: "names JavaScript functions, interpreted ones too",
      join: "prepend",
      // V8 writes its log to stdout if it cannot make the file, and NODE_OPTIONS may not name another. + is a temporary one.
      inReadOnlyFolder: {
        program: /^node(js)?$/,
        words: ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-logfile-per-isolate", "--logfile=+"],
      },
    },
  ],
  perfOptions: [MONOTONIC_CLOCK],
  cost: "inlined functions will count in their callers, and there will be no lines",
};

const SCRIPT_CODE = /^(JS|LazyCompile|Function|InterpretedFunction|Script|Eval):(?:o?([~^+*])'?)?(.*)$/s;
const OWN_CODE = /^(Builtin|BytecodeHandler|Handler|Stub|\w*IC):/;
/** Names and paths can both hold spaces, so the path is taken to start at the first thing that looks like one. */
const BEFORE_PATH = / (?:\/|[a-z]+:)/;

/** `JS:*total /app/cart.js:12:7`, where the mark tells the tier: ~ interpreted, ^ baseline, + and * optimised. */
function readName(symbol: string): CodeName | undefined {
  if (symbol.startsWith("RegExp"))
    return /^RegExp[:.]/.test(symbol) ? { name: symbol, kind: "function", frame: "always" } : undefined;
  // As Node's own symbol table has them.
  const builtin = symbol.replace(/^Builtin:/, "Builtins_").replace(/^BytecodeHandler:(.*)/s, "Builtins_$1Handler");
  if (OWN_CODE.test(symbol)) return { name: builtin, kind: "stub" };
  const [, tag, tier, rest] = SCRIPT_CODE.exec(symbol) ?? [];
  if (!tag) return undefined;
  const kind = tier === "~" || tag === "InterpretedFunction" ? "interpreted" : "function";
  const frame = tier === "^" ? "by-call" : "always";
  const place = /:(\d{1,10}):(\d{1,10})$/.exec(rest);
  if (!place) return { name: rest.trim() || "(anonymous)", kind, frame };
  const [named, line, column] = [rest.slice(0, place.index), Number(place[1]), Number(place[2])];
  const space = BEFORE_PATH.exec(named)?.index ?? named.lastIndexOf(" ");
  const [name, path] = [named.slice(0, Math.max(space, 0)), named.slice(space + 1)];
  return { ...describeFunction(name, pathOf(path), { line, column }), kind, frame };
}

/** Collecting and compiling are done in steps on the program's thread, and in jobs on others. */
const COLLECTOR =
  /^v8::internal::(Heap::CollectGarbage|IncrementalMarking::Advance|(Concurrent(Marking|Minor\w+)|Scavenger\w*|\w*Sweeper|MemoryAllocator::Unmapper)::\w*(Job|Task)\w*::Run|(PageEvacuation|PointersUpdating|ParallelClearing|YoungGenerationMarking)Job::Run)/;
const COMPILER =
  /^v8::internal::(Compiler::(CompileOptimized|FinalizeTurbofan|FinalizeMaglev|CompileSharedWithBaseline)|(OptimizingCompile\w+|maglev::MaglevConcurrentDispatcher|baseline::ConcurrentBaselineCompiler)::\w+::Run|wasm::.*CompileJob::Run)/;

const READING: MemoryReading<NodeReading> = {
  symbol: "v8dbg_SmiTag",
  objection(binary) {
    const layout = layoutOf(binary);
    return typeof layout === "string" ? layout : undefined;
  },
  open: (binary, code) => new NodeReader(binary, code),
  newPlacer: (sourceMaps) => new NodePlacer(sourceMaps),
  patienceMs: 2,
  leavesOut: "WebAssembly",
};

export const NODE: Runtime = {
  id: "node",
  name: "Node",
  binary: BINARY,
  launcher: /^(node|npm|npx|yarn|pnpm)$/,
  reading: READING,
  recipe: () => RECIPE,
  litter: (pid, name) => new RegExp(`^isolate-0x[\\da-f]+-${pid}-v8\\.log$`).test(name),
  readName,
  originalOf: inOriginalSource,
  framePointers: "always",
  tableless: /^Builtins_/,
  guests: /^Builtins_BaselineLeaveFrame$/,
  interpreter: /^Builtins_InterpreterEntryTrampoline$/,
  // Node's binary also holds libraries that programs call on purpose, such as OpenSSL, zlib and libuv.
  isMachinery: (fileName, name) => BINARY.test(fileName) && /^(Builtins_|std::)|\b(v8|node|cppgc|heap)::/.test(name),
  activities: { "(garbage collector)": COLLECTOR, "(JIT compiler)": COMPILER },
};
