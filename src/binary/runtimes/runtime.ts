/** What there is to know about a language's runtime. Each one has a file or a folder beside this. */
import type { MemoryReading, SourceLine, SourceMaps } from "./memory/reader.ts";

export interface Runtime {
  id: "java" | "node" | "dotnet" | "erlang" | "python" | "go";
  name: string;
  /** Matches the file name of an executable or a library that gives it away. */
  binary?: RegExp;
  /** Matches the name of a script that ends up running it. */
  launcher?: RegExp;
  /** Appended to an executable's path, names a file that gives away a runtime which is loaded only later. */
  companion?: string;
  /** How its frames are read from its memory, with no help from it. */
  reading?: MemoryReading;
  /** How to record a program with these binaries when its memory is not read. */
  recipe(paths: readonly string[]): Recipe;
  /** Whether a file beside a process's jitdump is a by-product of the recipe. */
  litter?(pid: number, name: string): boolean;
  /** The command that has a running process write its perf map. */
  mapRequest?(pid: number): string[];

  /** Reads a name from its perf map or jitdump. Undefined if the name is not in its style. */
  readName?(symbol: string): CodeName | undefined;
  /** What a name says of the file that its author wrote, where a tool made the script from that. */
  originalOf?(source: SourceLine, maps: SourceMaps): SourceLine;
  /** Whether all the code that it makes keeps frame pointers, or the option without which it does not. */
  framePointers?: "always" | { option: string };
  /** Native code calls its compiled functions only by way of a stub. */
  entersByStub?: boolean;
  /** Its frames keep the stack aligned to 16 bytes, so code that runs with it unaligned has no frame yet. */
  alignsFrames?: boolean;
  /** Matches the paths of mapped files that hold its own kind of code, which is named like the code that it makes. */
  precompiled?: RegExp;
  /** Every function's code is a copy of what lies between these two symbols of its binary. */
  template?: [start: string, end: string];
  /** Matches the functions in its binary that its own compiler made, and that have no unwind tables. */
  tableless?: RegExp;
  /** Matches those that compiled code jumps to, and that go on in its frame. */
  guests?: RegExp;
  /** Matches the function in its binary that runs the program's functions, and so takes their place in a stack. */
  interpreter?: RegExp;
  /** What can be done about interpreted functions, where no setting names them. */
  interpreterAdvice?: string;
  /** Whether a native function is part of its machinery, as opposed to a library that the program uses. */
  isMachinery(fileName: string, name: string): boolean;
  /** Matches the functions of its machinery with which it begins work of its own. Those are shown as one row each. */
  activities?: Partial<Record<Activity, RegExp>>;
}

export type Activity = "(garbage collector)" | "(JIT compiler)";

export interface Recipe {
  mode: "fp" | "dwarf";
  modeReason: string;
  environment: Setting[];
  perfOptions: { words: string[]; reason: string }[];
  /** What is lost by it, beside reading the runtime's memory. */
  cost?: string;
  /** What the user should know when `environment` is all that can be done. */
  note?: string;
}

export interface Setting {
  variable: string;
  value: string;
  effect: string;
  /** What to do when the user has set the variable: add to it, or leave it. */
  join: "prepend" | "keep";
  /** Put after a word of the command that matches `program`, these take the variable's place. */
  flags?: { program: RegExp; words: string[] };
  /** Flags that must take the variable's place where the runtime cannot write to its working folder. */
  inReadOnlyFolder?: Setting["flags"];
  /** A command that does nothing, and fails if the build at hand would refuse the setting. It runs with the variable set. */
  trial?(workload: readonly string[]): string[];
}

/** What a runtime's name for a piece of code says. */
export interface CodeName extends Omit<SourceLine, "line"> {
  /**
   * - `function`: a function of the program, compiled.
   * - `interpreted`: a stand-in for a function of the program that the interpreter runs.
   * - `interpreter`: runs functions without saying which.
   * - `stub`: the runtime's own code.
   */
  kind: "function" | "interpreted" | "interpreter" | "stub";
  /**
   * - `none`: it never makes a frame.
   * - `always`: it has a frame wherever it makes a call, even if other code made it.
   * - `by-call`: its first call makes its frame.
   * - `continued`: it took over from another version of its function, whose frame it extends.
   */
  frame?: "none" | "always" | "by-call" | "continued";
  /** Stacks begin here. */
  isRoot?: boolean;
}

/** A jitdump's times are those of this clock, and tell which function held an address when. */
export const MONOTONIC_CLOCK = { words: ["-k", "mono"], reason: "the clock by which the jitdump file dates its code" };

/** Later options win, so the user's come last. */
export function settingValue({ value, join }: Setting, own: string | undefined): string {
  if (own === undefined) return value;
  return join === "keep" ? own : `${value} ${own}`;
}
