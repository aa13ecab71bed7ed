/** HotSpot. Its perf map has no code bytes, and lists only the methods that are compiled when it is written. */
import { GeneratedPlacer, type GeneratedReading } from "../memory/generated.ts";
import type { MemoryReading } from "../memory/reader.ts";
import type { CodeName, Recipe, Runtime } from "../runtime.ts";
import { withoutRunTimeParts } from "./names.ts";
import { JavaReader } from "./reader.ts";

const KEEP_FRAME_POINTERS = "-XX:+PreserveFramePointer";
const FLAGS = [
  // Without this, a JDK before 17 would refuse to start.
  "-XX:+IgnoreUnrecognizedVMOptions",
  KEEP_FRAME_POINTERS,
  // Otherwise later methods take the place of discarded ones, and lend their names to earlier samples.
  "-XX:-MethodFlushing",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:+DumpPerfMapAtExit",
];

const RECIPE: Recipe = {
  mode: "dwarf",
  modeReason: "Java stacks outgrow the kernel's walk, and the libraries below them keep no frame pointers",
  environment: [
    {
      variable: "JAVA_TOOL_OPTIONS",
      value: FLAGS.join(" "),
      effect: "keeps frame pointers in Java code and, from JDK 17, names it",
      join: "prepend",
      flags: { program: /^java$/, words: FLAGS },
    },
  ],
  perfOptions: [],
  cost: "interpreted and inlined methods will be missing, and there will be no lines",
  note: 'the JVM will say "Picked up JAVA_TOOL_OPTIONS" on stderr',
};

const METHOD = /^[^\s(]+ ([^\s(]+\.[^\s(.]+\([^()]*\))$/;
const FRAMELESS_STUB = /^([iv]table (stub|chunks)|I2C\/C2I adapters|MethodHandles adapters|InlineCacheBuffer)/;
const STUB =
  /^(StubRoutines|call_stub$|\w+Blob$|_\w+_Java$|resolve_\w+_call$|g1_\w+_slow$|[CO]\w+ Runtime )|Runtime1 stub$/;

/** A method is `int shop.Cart.total(int, boolean)`. */
function readName(symbol: string): CodeName | undefined {
  const method = METHOD.exec(symbol)?.[1];
  if (method) return { name: withoutRunTimeParts(method), kind: "function" };
  if (symbol === "Interpreter") return { name: symbol, kind: "interpreter", frame: "always" };
  if (FRAMELESS_STUB.test(symbol)) return { name: symbol, kind: "stub", frame: "none" };
  return STUB.test(symbol) ? { name: symbol, kind: "stub", frame: "always" } : undefined;
}

const READING: MemoryReading<GeneratedReading> = {
  symbol: "gHotSpotVMStructs",
  // Sealed classes, and with them this function, were previewed in JDK 16.
  objection: ({ symbol }) => (symbol("JVM_GetPermittedSubclasses") ? undefined : "it is older than JDK 17"),
  open: (binary) => new JavaReader(binary),
  newPlacer: () => new GeneratedPlacer(),
  patienceMs: 5,
  gapAdvice:
    "The JVM does not say which methods it has inlined into a loop that calls nothing. It does if it is started with " +
    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.",
  loadedBy: (path) => (path.endsWith("/libjli.so") ? path.replace(/libjli.so$/, "server/libjvm.so") : undefined),
};

export const JAVA: Runtime = {
  id: "java",
  name: "Java",
  binary: /^lib(jli|jvm)\.so$/,
  launcher: /^(java|mvnw?|gradlew?|ant|sbt|kotlinc?|scala|groovy|clojure|lein)$/,
  reading: READING,
  recipe: () => RECIPE,
  mapRequest: (pid) => ["jcmd", String(pid), "Compiler.perfmap"],
  readName,
  framePointers: { option: KEEP_FRAME_POINTERS },
  interpreterAdvice:
    "The JVM names a method only once it has compiled it. Record a longer run, or add -Xcomp, which compiles every " +
    "method at its first call and so slows the start",
  entersByStub: true,
  alignsFrames: true,
  isMachinery: (fileName) => /^lib(jli|jvm)\.so$/.test(fileName),
  activities: {
    "(garbage collector)":
      /^((Gang|Worker|ConcurrentGC)(Worker|Thread)::run|VM_(G1|Gen|Serial|Parallel|Shenandoah|[XZ]|GC_|CollectFor)\w*::doit)\b/,
    "(JIT compiler)": /^(CompileBroker::compiler_thread_loop|NMethodSweeper::sweeper_loop)\b/,
  },
};
