import type { OpenOptions } from "./open.ts";

/** The flag for each option that chooses samples or finds files. */
export const OPTION_FLAGS = {
  events: "--event",
  pids: "--pid",
  tids: "--tid",
  comms: "--comm",
  time: "--time",
  exes: "--exe",
  symfs: "--symfs",
  buildIdDir: "--buildid-dir",
  debugDirs: "--debug-dir",
  archives: "--archive",
  kallsyms: "--kallsyms",
  vmlinux: "--vmlinux",
  minAddress: "--mmap-min-addr",
} as const;
type Name = keyof typeof OPTION_FLAGS;

/** Those options alone, each from `valueFor`. */
export function readerOptions(valueFor: (name: Name) => unknown): Pick<OpenOptions, Name> {
  return Object.fromEntries(Object.keys(OPTION_FLAGS).map((name) => [name, structuredClone(valueFor(name as Name))]));
}

/** The options as they would be typed, so that commands in advice see the same samples and files. */
export function flagsFor(options: Partial<Record<Name, string | number | readonly (string | number)[]>>): string[] {
  return Object.entries(OPTION_FLAGS).flatMap(([name, flag]) =>
    [...new Set([options[name as Name] ?? []].flat())].flatMap((value) => [flag, String(value)]),
  );
}
