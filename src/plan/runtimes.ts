/** Runtimes that make code as they run, and what has them name it and keep frame pointers in it. */
import { basename } from "node:path";

export interface Runtime {
  id: "java" | "node" | "dotnet" | "erlang" | "python";
  name: string;
  /** Matches the name of an executable or a library that gives it away. */
  file: RegExp;
  variable: string;
  value: string;
  /** What the setting does. */
  effect: string;
}

export const NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"];

const RUNTIMES: Runtime[] = [
  {
    id: "java",
    name: "Java",
    file: /^lib(jli|jvm)\.so$/,
    variable: "JAVA_TOOL_OPTIONS",
    // Without the first, a JDK before 17 would refuse to start.
    value:
      "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
    effect: "keeps frame pointers in Java code and, from JDK 17, names it",
  },
  {
    id: "node",
    name: "Node",
    file: /^(node(js)?[\d.-]*|libnode\.so[\d.]*)$/,
    variable: "NODE_OPTIONS",
    value: NODE_FLAGS.join(" "),
    effect: "names JavaScript functions; node also leaves an isolate-*.log file",
  },
  {
    id: "dotnet",
    name: ".NET",
    file: /^(dotnet|libcoreclr\.so)$/,
    variable: "DOTNET_PerfMapEnabled",
    value: "1",
    effect: "names .NET methods",
  },
  {
    id: "erlang",
    name: "Erlang",
    file: /^beam\./,
    variable: "ERL_FLAGS",
    value: "+JPperf true",
    effect: "names Erlang functions",
  },
  {
    id: "python",
    name: "Python",
    file: /^(lib)?python3\.(1[2-9]|[2-9]\d)/,
    variable: "PYTHONPERFSUPPORT",
    value: "1",
    effect: "shows Python functions",
  },
];

/** From the paths of a program's executable and libraries. Python makes code from 3.12, and only when asked. */
export function runtimeOf(paths: readonly string[]): Runtime | undefined {
  return RUNTIMES.find(({ file }) => paths.some((path) => file.test(basename(path))));
}
