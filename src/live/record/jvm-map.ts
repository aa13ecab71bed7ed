/**
 * Asks a running JVM to write its perf map, over HotSpot's attach socket.
 *
 * A JVM opens that socket when it gets SIGQUIT and finds a file `.attach_pidN`. The same signal ends a process that does
 * not catch it, and makes a JVM that refuses attachment print its threads. `jcmd` sends it regardless, and repeatedly.
 */
import { existsSync, lchownSync, lstatSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Warn } from "../../util/errors.ts";
import { isFileProblem, namesIn, smallFile } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { innerPid } from "../../util/processes.ts";

const [LISTEN_MS, POLL_MS, ANSWER_MS] = [10_000, 20, 60_000];
const FIRST_JDK_WITH_MAP = 17;
const SIGQUIT_BIT = 1n << 2n;
/** The protocol's version, a command, and its three arguments. */
const REQUEST = ["1", "jcmd", "Compiler.perfmap", "", "", ""].join("\0");

/** Asks each JVM once, however many of its threads are among the tasks. */
export async function requestJvmMaps(tasks: readonly number[], warn: Warn): Promise<void> {
  for (const pid of new Set(tasks.map((task) => Number(statusOf(task, "Tgid"))))) {
    // A program can link libjvm.so and never start a JVM.
    if (!hasThread(pid, "VM Thread")) continue;
    const failure = await requestMap(pid).catch((error) => {
      if (isFileProblem(error) || error.name === "AbortError") return error.message;
      throw error;
    });
    if (failure) warn(`the compiled code of process ${pid} may have no names: ${failure}`);
  }
}

/** Returns why there is no map, if there is none. */
async function requestMap(pid: number): Promise<string | undefined> {
  const folder = `/proc/${pid}/root/tmp`;
  const socket = `${folder}/.java_pid${innerPid(pid)}`;
  // A link would be followed from our root, not from the process's.
  if (!lstatSync(folder).isDirectory()) return "its /tmp is not a folder";
  if (!existsSync(socket)) {
    if (!takesSignalAsRequest(pid))
      return `it might not take SIGQUIT as a request for them. If it does, run \`jcmd ${pid} Compiler.perfmap\``;
    const trigger = `${folder}/.attach_pid${innerPid(pid)}`;
    rmSync(trigger, { force: true });
    writeFileSync(trigger, "", { flag: "wx" });
    lchownSync(trigger, Number(statusOf(pid, "Uid")?.split("\t")[1]), -1);
    process.kill(pid, "SIGQUIT");
    for (let waited = 0; !existsSync(socket); waited += POLL_MS) {
      // The file stays, since a JVM that is stopped now will look for it when it runs again.
      if (waited >= LISTEN_MS) return "it did not answer";
      await sleep(POLL_MS);
    }
    rmSync(trigger, { force: true });
  }
  if (!lstatSync(socket).isSocket()) return `${socket} is not a socket`;
  const connection = connect({ path: socket, signal: AbortSignal.timeout(ANSWER_MS) });
  connection.write(REQUEST);
  return (await text(connection)).startsWith("0\n") ? undefined : "it refused to write its perf map";
}

function takesSignalAsRequest(pid: number): boolean {
  const maps = smallFile(`/proc/${pid}/maps`)?.toString() ?? "";
  // A JVM publishes facts about itself in this file, unless it is told not to.
  const path = /\/tmp\/hsperfdata_[^/\n]+\/\d+$/m.exec(maps)?.[0];
  const facts = (path && smallFile(`/proc/${pid}/root${path}`)?.toString("latin1")) || "";
  const fact = (name: string): string => facts.split(`${name}\0`)[1]?.match(/[^\0]+/)?.[0] ?? "";
  return (
    // This is the launcher's library. A program that embeds a JVM may have put in a handler of its own.
    maps.includes("/libjli.so") &&
    (BigInt(`0x${statusOf(pid, "SigCgt") ?? 0}`) & SIGQUIT_BIT) !== 0n &&
    hasThread(pid, "Signal Dispatch") &&
    // The first digit says whether attaching is allowed.
    fact("sun.rt.jvmCapabilities").startsWith("1") &&
    Number(fact("java.property.java.vm.specification.version")) >= FIRST_JDK_WITH_MAP
  );
}

function statusOf(task: number, field: string): string | undefined {
  return kernelText(`/proc/${task}/status`)?.match(new RegExp(`^${field}:\\s*(.*)$`, "m"))?.[1];
}

function hasThread(pid: number, name: string): boolean {
  return namesIn(`/proc/${pid}/task`).some((tid) => kernelText(`/proc/${pid}/task/${tid}/comm`) === `${name}\n`);
}
