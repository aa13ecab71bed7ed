/**
 * A process deep in a computation can neither run a signal handler nor survive a full heap. So a run that may leave files
 * behind, or run out of memory, happens in a child, while this process stays idle to clean up and to say what happened.
 */

import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync, writeSync } from "node:fs";
import { Writable } from "node:stream";
import { isatty } from "node:tty";
import { getHeapStatistics } from "node:v8";
import type { Command } from "commander";
import { looksLikeArchive } from "../import/archive/unpack.ts";
import { compressionOf } from "../import/compression.ts";
import { inheritedDescriptors } from "../live/record/descriptors.ts";
import { unlessFileProblem, withFile } from "../util/files.ts";
import { limitOn } from "../util/proc.ts";
import { guardTemporariesWith, removePath, STOP_SIGNALS } from "../util/temporary.ts";
import { SMALL_WASM_FLAG } from "../util/wasm.ts";
import { printOutOfMemory } from "./terminal.ts";

/** Set for the child: the descriptor of the real standard error. Its own takes only the report of a crash. */
const CHILD_VARIABLE = "STACKPROOF_ERRORS_TO";
const LARGE_BYTES = 2 ** 30;
const HEAD_BYTES = 512;
/** In the last words of V8, Node or the C++ library. */
const MEMORY_WORDS =
  /out of memory|OOM|bad_alloc|allocation failed|invalid (table )?size|Assertion failed: .*(nullptr|uv_thread)/i;

/** Starting a child takes as long as a small check, so a run that needs none has none. */
export function needsSupervisor(command: Command): boolean {
  if (limitOn("address space") < Number.POSITIVE_INFINITY) return true;
  if (!onlyReads(command)) return false;
  const { output, html, archive } = command.opts();
  const isMemoryTight =
    limitOn("data size") < Number.POSITIVE_INFINITY || getHeapStatistics().heap_size_limit < LARGE_BYTES;
  const files = command.processedArgs.flat().filter((file) => typeof file === "string");
  return Boolean(output ?? html ?? archive) || isMemoryTight || !files.every(isPlainFile);
}

/** The other commands start programs, which share their standard error, and stop them in their own way. */
function onlyReads(command: Command): boolean {
  return !command.registeredArguments.some((argument) => argument.name() === "command");
}

/** Of modest size, and surely no archive to unpack. */
function isPlainFile(path: string): boolean {
  const stats = unlessFileProblem(() => statSync(path));
  if (!stats || stats.isDirectory()) return path !== "-";
  const head = unlessFileProblem(() => withFile(path, (file) => file.read(0, HEAD_BYTES)));
  return head !== undefined && stats.size < LARGE_BYTES && !compressionOf(head) && !looksLikeArchive(head);
}

/** Runs this same command line in a child, and ends as it ended. */
export async function supervise(command: Command): Promise<never> {
  const child = startChild(onlyReads(command));
  const temporaries = new Set<string>();
  child.on("message", (path: string) => temporaries.delete(path) || temporaries.add(path));
  let crashReport = "";
  child.stderr?.on("data", (text) => {
    crashReport += text;
  });
  const forward = (signal: NodeJS.Signals): boolean => child.kill(signal);
  for (const signal of STOP_SIGNALS) process.on(signal, forward);
  const [status, signal] = await once(child, "close");
  for (const path of temporaries) removePath(path);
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

/** In a child, hands the cleaning up to the supervisor, so that a signal can end this process at once. */
export function joinSupervisor(): boolean {
  const errorsTo = Number(process.env[CHILD_VARIABLE]);
  if (!errorsTo) return false;
  delete process.env[CHILD_VARIABLE];
  if (!process.send) return true;
  Object.defineProperty(process, "stderr", { value: errorStream(errorsTo) });
  const temporaries = new Set<string>();
  // Each path is sent twice: when it is made, and when it is gone.
  guardTemporariesWith((path) => {
    temporaries.add(path);
    process.send?.(path, () => {});
    return () => temporaries.delete(path) && process.send?.(path, () => {});
  });
  process.on("disconnect", () => {
    for (const path of temporaries) removePath(path);
    process.kill(process.pid, "SIGTERM");
  });
  process.channel?.unref();
  return true;
}
