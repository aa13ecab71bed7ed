import { basename } from "node:path";
import { shellWord } from "../../util/text.ts";
import type { CauseContext, Cure } from "./cause.ts";

interface Runtime {
  name: string;
  /** Matches the executable or a library that gives it away. */
  file: RegExp;
  variable: string;
  /** The variable's value that names compiled code, and keeps frame pointers in it. */
  value: string;
}

const RUNTIMES: Runtime[] = [
  {
    name: "Java",
    file: /^libjvm\.so/,
    variable: "JAVA_TOOL_OPTIONS",
    value: "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
  },
  {
    name: "Node",
    file: /^(node(js)?|libnode\.so.*)$/,
    variable: "NODE_OPTIONS",
    value: "--perf-basic-prof --interpreted-frames-native-stack",
  },
  { name: ".NET", file: /^libcoreclr\.so/, variable: "DOTNET_PerfMapEnabled", value: "1" },
  { name: "Erlang", file: /^beam\./, variable: "ERL_FLAGS", value: "+JPperf true" },
  { name: "Python", file: /^(lib)?python3/, variable: "PYTHONPERFSUPPORT", value: "1" },
];

/** The recording's command again, with the flags of the runtime that made the blamed JIT code. */
export function runtimeCure(context: CauseContext, purpose: string): Cure | undefined {
  const { frames } = context.analysis.profile;
  const blamed = context.modules.find(({ module }) => module.kind === "jit");
  const files = blamed ? frames.image(blamed.frame).program.images.map(({ module }) => basename(module.path)) : [];
  const runtime = RUNTIMES.find(({ file }) => files.some((name) => file.test(name)));
  if (!runtime) return undefined;
  const attaches = context.perf.valueOf("-p", "--pid", "-t", "--tid") !== undefined;
  const setting = `${runtime.variable}=${shellWord(runtime.value)}`;
  return attaches
    ? { text: `To ${purpose}, start the ${runtime.name} process with this in its environment:`, command: setting }
    : { text: `Have ${runtime.name} ${purpose}:`, command: `${setting} ${context.perf}` };
}
