/**
 * A process cannot survive a full heap, and V8's last words help nobody. So a run that may run out of memory happens in a
 * child, while this process stays idle to say what happened.
 */

import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync, writeSync } from "node:fs";
import { Writable } from "node:stream";
import { isatty } from "node:tty";
import { getHeapStatistics } from "node:v8";
import type { Command } from "commander";
import { inheritedDescriptors } from "../live/record/descriptors.ts";
import { unlessFileProblem, withFile } from "../util/files.ts";
import { limitOn } from "../util/proc.ts";
import { STOP_SIGNALS } from "../util/temporary.ts";
import { SMALL_WASM_FLAG } from "../util/wasm.ts";
import { printOutOfMemory } from "./terminal.ts";

/** Set for the child: the descriptor of the real standard error. Its own takes only the report of a crash. */
const CHILD_VARIABLE = "STACKPROOF_ERRORS_TO";
const LARGE_BYTES = 2 ** 30;
/** A compressed file or an archive of this size may unpack to that. */
const LARGE_PACKED_BYTES = LARGE_BYTES / 64;
const HEAD_BYTES = 512;
/** In the last words of V8, Node or the C++ library. */
const MEMORY_WORDS =
  /out of memory|OOM|bad_alloc|allocation failed|invalid (table )?size|Assertion failed: .*(nullptr|uv_thread)/i;

/** Starting a child takes as long as a small check, so a run that needs none has none. */
export async function needsSupervisor(command: Command): Promise<boolean> {
  if (limitOn("address space") < Number.POSITIVE_INFINITY) return true;
  if (!onlyReads(command)) return false;
  const isMemoryTight =
    limitOn("data size") < Number.POSITIVE_INFINITY || getHeapStatistics().heap_size_limit < LARGE_BYTES;
  const files = [...command.processedArgs, command.opts().archive].flat().filter((file) => typeof file === "string");
  return isMemoryTight || (await Promise.all(files.map(mayBeLarge))).includes(true);
}

/** The other commands start programs, which share their standard error, and stop them in their own way. */
function onlyReads(command: Command): boolean {
  return !command.registeredArguments.some((argument) => argument.name() === "command");
}

async function mayBeLarge(path: string): Promise<boolean> {
  const stats = unlessFileProblem(() => statSync(path === "-" ? "/dev/stdin" : path));
  if (!stats || stats.isDirectory()) return false;
  // Nothing tells how much a pipe will bring.
  if (!stats.isFile() || stats.size >= LARGE_BYTES) return true;
  if (stats.size < LARGE_PACKED_BYTES) return false;
  const head = unlessFileProblem(() => withFile(path, (file) => file.read(0, HEAD_BYTES)));
  const { compressionOf } = await import("../import/compression.ts");
  const { looksLikeArchive } = await import("../import/archive/unpack.ts");
  return !head || Boolean(compressionOf(head)) || looksLikeArchive(head);
}

/** Runs this same command line in a child, and ends as it ended. */
export async function supervise(command: Command): Promise<never> {
  const child = startChild(onlyReads(command));
  let crashReport = "";
  child.stderr?.on("data", (text) => {
    crashReport += text;
  });
  const forward = (signal: NodeJS.Signals): boolean => child.kill(signal);
  for (const signal of STOP_SIGNALS) process.on(signal, forward);
  const [status, signal] = await once(child, "close");
  for (const signal of STOP_SIGNALS) process.off(signal, forward);
  if (signal === "SIGKILL" || (signal && MEMORY_WORDS.test(crashReport))) {
    printOutOfMemory(signal === "SIGKILL" ? "killed, most likely for lack of memory" : undefined);
    process.exit(2);
  }
  await new Promise((resolve) => process.stderr.write(crashReport, resolve));
  if (signal) process.kill(process.pid, signal);
  process.exit(status ?? 2);
}

/** A child that starts programs hands them its descriptors, so it gets none but the shell's. */
function startChild(isWatched: boolean): ChildProcess {
  const stdio = inheritedDescriptors() as Exclude<StdioOptions, string>;
  const errorsTo = isWatched ? stdio.length : 2;
  if (isWatched) {
    stdio[2] = "pipe";
    stdio.push(2, "ipc");
  }
  const flags = limitOn("address space") < Number.POSITIVE_INFINITY ? [SMALL_WASM_FLAG] : [];
  const args = [...process.execArgv, ...flags, __filename, ...process.argv.slice(2)];
  return spawn(process.execPath, args, { stdio, env: { ...process.env, [CHILD_VARIABLE]: String(errorsTo) } });
}

/** Writes at once, so that warnings keep their place among the results. */
function errorStream(descriptor: number): Writable {
  const write = (bytes: Buffer, _: unknown, done: (error?: Error) => void): void => {
    try {
      for (let at = 0; at < bytes.length; ) at += writeWhenReady(descriptor, bytes.subarray(at));
      done();
    } catch (error) {
      done(error as Error);
    }
  };
  return Object.assign(new Writable({ write }), { isTTY: isatty(descriptor) });
}

/** A pipe that is also standard output does not block. */
function writeWhenReady(descriptor: number, bytes: Uint8Array): number {
  try {
    return writeSync(descriptor, bytes);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return 0;
  }
}

/** Whether this is a supervisor's child. If so, it is made to write to the real standard error, and to end with its parent. */
export function joinSupervisor(): boolean {
  const errorsTo = Number(process.env[CHILD_VARIABLE]);
  if (!errorsTo) return false;
  delete process.env[CHILD_VARIABLE];
  if (!process.send) return true;
  Object.defineProperty(process, "stderr", { value: errorStream(errorsTo) });
  process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));
  process.channel?.unref();
  return true;
}
