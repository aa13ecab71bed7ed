/** Works out which executable a command line ends up running, without running anything. */
import { accessSync, closeSync, constants, openSync, readSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import { LAUNCHERS } from "../../judge/plan/workload.ts";
import { InputError } from "../../util/errors.ts";

/** The kernel reads this much of a `#!` line, and follows this many in a row. */
const [SHEBANG_BYTES, MAX_INTERPRETERS] = [256, 5];

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** As a shell finds it. */
export function findExecutable(name: string): string | undefined {
  const folders = name.includes("/") ? ["."] : (process.env.PATH ?? "/usr/bin:/bin").split(delimiter);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

export function requireExecutable(name: string): string {
  const path = findExecutable(name);
  if (path) return path;
  if (name.includes("/")) throw new InputError(`cannot run ${name}: there is no such executable file`);
  throw new InputError(`cannot run ${name}: it is not on the PATH${isExecutable(name) ? `; write ./${name}` : ""}`);
}

/** A binary named on the command line: a file, or else a command. */
export function findBinary(name: string): string {
  const found = statSync(name, { throwIfNoEntry: false });
  const path = found?.isFile() ? name : findExecutable(name);
  if (!path) throw new InputError(`${name}: ${found ? "not a regular file" : "no such file or command"}`);
  return realpathSync(path);
}

function shebangWords(path: string): string[] | undefined {
  const head = Buffer.alloc(SHEBANG_BYTES);
  try {
    const descriptor = openSync(path, "r");
    readSync(descriptor, head);
    closeSync(descriptor);
  } catch {
    return undefined; // A program can be executable without being readable.
  }
  return head
    .toString()
    .match(/^#![ \t]*([^\n\0]+)/)?.[1]
    .trim()
    .split(/\s+/);
}

/** The scripts and launchers, such as `env`, that a command goes through, and last the real path of what runs. */
export function launchChain(path: string, args: readonly string[], depth = 0): string[] {
  if (depth < 2 * MAX_INTERPRETERS) {
    const shebang = shebangWords(path);
    const words = shebang ? [...shebang, path, ...args] : LAUNCHERS.has(basename(path)) ? args : [];
    for (const [index, word] of words.entries()) {
      const next = findExecutable(word);
      if (next) return [path, ...launchChain(next, words.slice(index + 1), depth + 1)];
      if (shebang) throw new InputError(`${path}: its interpreter ${word} is missing`);
    }
  }
  return [realpathSync(path)];
}

export function finalExecutable(path: string, args: string[]): string {
  return launchChain(path, args).at(-1) as string;
}
