/** The options that every command that reads a recording shares. */

import { type Command, InvalidArgumentError, Option } from "commander";
import { loadProfile } from "../judge/load.ts";
import type { OpenOptions } from "../judge/open.ts";
import { OPTION_FLAGS, readerOptions } from "../judge/option-flags.ts";
import type { Detail } from "../judge/write/detail.ts";
import type { Profile } from "../profile/profile.ts";
import { clearProgress, progressFor, warn } from "./terminal.ts";

export const DEFAULT_FILE = "perf.data";

export interface ReaderFlags {
  event?: string[];
  pid?: number[];
  tid?: number[];
  comm?: string[];
  time?: string;
  exe?: string[];
  symfs?: string;
  buildidDir?: string;
  debugDir?: string[];
  kallsyms?: string;
  vmlinux?: string;
  archive?: string[];
  mmapMinAddr?: number;
  hide?: readonly string[];
  hideRuntime?: boolean;
}

export function wholeNumber(text: string): number {
  if (!/^(\d+|0x[\da-f]+)$/i.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function percentage(most = Number.POSITIVE_INFINITY): (text: string) => number {
  return (text) => {
    const value = /^\d+(\.\d+)?%?$/.test(text) ? Number.parseFloat(text) : Number.NaN;
    if (value <= most) return value;
    throw new InvalidArgumentError(`Expected a percentage${Number.isFinite(most) ? ` from 0 to ${most}` : ""}.`);
  };
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const numbers = (list: string, earlier: number[] = []): number[] => [...earlier, ...list.split(",").map(wholeNumber)];
/** A name may hold commas itself, so the whole text counts as a name too. */
const names = (list: string, earlier: string[] = []): string[] => [...earlier, list, ...list.split(",")];

function addGroup(command: Command, heading: string, options: Option[]): Command {
  for (const option of options) command.addOption(option.helpGroup(heading));
  return command;
}

export function debugDirOption(): Option {
  return new Option("--debug-dir <dir>", "search here for binaries and debug files; can be repeated").argParser(
    repeated,
  );
}

export function sourceDirOption(): Option {
  const help = "search here for source, or with OLD=NEW replace the start of its paths; can be repeated";
  return new Option("--source-dir <dir>", help).argParser(repeated);
}

export function hideOption(): Option {
  const help = "charge the functions or modules that match to their callers; can be repeated";
  return new Option("--hide <pattern>", help).argParser(repeated);
}

export function hideRuntimeOption(): Option {
  return new Option("--hide-runtime", "leave out the frames of language runtimes, schedulers and other plumbing");
}

/** For the commands that hide it unasked. */
export function showRuntimeOption(): Option {
  return new Option("--no-hide-runtime", "show the frames of Python, the JVM or Node among the program's functions");
}

export function withFilters(command: Command): Command {
  return addGroup(command, "Choosing samples:", [
    new Option("--event <name>", "only this event; can be repeated").argParser(repeated),
    new Option("--pid <list>", "only these processes").argParser(numbers),
    new Option("--tid <list>", "only these threads").argParser(numbers),
    new Option("--comm <list>", "only threads with these names").argParser(names),
    new Option("--time <range>", "only this part, in seconds from the start or percent: 1.5-2, 3-, 10%-20%"),
  ]);
}

export function withFileSearch(command: Command): Command {
  return addGroup(command, "Finding binaries:", [
    new Option("--exe <file>", "the program, for text that names none; can be repeated").argParser(repeated),
    new Option("--symfs <dir>", "look for the recording's paths under this root"),
    new Option("--buildid-dir <dir>", "perf's build-id cache (default: ~/.debug)"),
    debugDirOption(),
    new Option("--archive <file>", "take them from an archive, ours or perf's; can be repeated").argParser(repeated),
    new Option("--kallsyms <file>", "the recorded kernel's symbols"),
    new Option("--vmlinux <file>", "the recorded kernel: a vmlinux, or the image that it booted from"),
    new Option("--mmap-min-addr <n>", "addresses below this count as zeros (default: 4096)").argParser(wholeNumber),
  ]);
}

export function withReaderOptions(command: Command): Command {
  return withFileSearch(withFilters(command));
}

export function openOptions(file: string, flags: ReaderFlags): OpenOptions {
  const options = readerOptions((name) => flags[new Option(OPTION_FLAGS[name]).attributeName() as keyof ReaderFlags]);
  return { ...options, onWarning: warn, onProgress: progressFor(file) };
}

export function readProfile(file: string, flags: ReaderFlags, detail: Detail): Promise<Profile> {
  return loadProfile(file, openOptions(file, flags), detail).finally(clearProgress);
}
