/** A program that reads a `Request`, asks all the servers at once, and prints an `Answer`. See debuginfod-client-config(7). */
import { closeSync, mkdirSync, openSync, readFileSync, renameSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { writeFully } from "../../../util/atomic-file.ts";
import { systemReason } from "../../../util/errors.ts";
import { temporary } from "../../../util/temporary.ts";
import { printable } from "../../../util/text.ts";
import { type Answer, type DownloadResult, isWholeBuild, type Request, withoutCredentials } from "./messages.ts";
import { get, type Reply } from "./transport.ts";

/** A server must send this much in each period of the timeout. */
const LEAST_PROGRESS_BYTES = 100_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const RETRY_PAUSE_MS = 200;
/** These are not about one file: wrong credentials, for the server or a proxy; a timeout; too many requests. */
const ABOUT_THE_SERVER = [401, 407, 408, 429];

function setting(name: string, usual: number): number {
  const value = Number.parseInt(process.env[`DEBUGINFOD_${name}`] ?? "", 10);
  return Number.isNaN(value) ? usual : value;
}

const orNoLimit = (value: number): number => (value > 0 ? value : Number.POSITIVE_INFINITY);
const timeout = orNoLimit(setting("TIMEOUT", 90));
const maxTime = orNoLimit(setting("MAXTIME", 0));
const maxSize = orNoLimit(setting("MAXSIZE", 0));
const { servers, buildId, kind, target }: Request = JSON.parse(readFileSync(0, "utf8"));
const answer: Answer = servers.map(() => null);
/** Only one server's file is downloaded at a time, in the order of their replies. */
let queue: Promise<unknown> = Promise.resolve();

function after(seconds: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(1000 * seconds, LONGEST_TIMER_MS));
}

function log(server: string, message: string): void {
  if (process.env.DEBUGINFOD_VERBOSE || process.env.DEBUGINFOD_PROGRESS)
    writeSync(2, `${printable(`debuginfod: ${withoutCredentials(server)}: ${kind} for ${buildId}: ${message}`)}\n`);
}

function finish(): never {
  writeSync(1, JSON.stringify(answer));
  process.exit(0);
}

async function ask(server: string, retries: number): Promise<DownloadResult> {
  log(server, "asking");
  const controller = new AbortController();
  const startTimer = (): NodeJS.Timeout => after(timeout, () => controller.abort());
  const timer = startTimer();
  let reason: string;
  try {
    const reply = await get(`${server.replace(/\/+$/, "")}/buildid/${buildId}/${kind}`, controller.signal);
    clearTimeout(timer);
    if (reply.status === 404) return { status: "absent" };
    if (reply.status === 200) {
      const saved = queue.then(() => save(reply, startTimer()));
      // The turn passes on only once a success has had the time to end the program.
      queue = saved.catch(() => {}).then(() => new Promise(setImmediate));
      return await saved;
    }
    reason = `HTTP status ${reply.status}`;
    // The server is well, and may give other files.
    if (reply.status < 500 && !ABOUT_THE_SERVER.includes(reply.status)) return { status: "refused", reason };
  } catch (error) {
    if (controller.signal.aborted) return { status: "failed", reason: `no answer in ${timeout} s` };
    reason = reasonOf(error as Error);
  }
  clearTimeout(timer);
  if (retries <= 0) return { status: "failed", reason };
  await new Promise((resolve) => setTimeout(resolve, RETRY_PAUSE_MS));
  return ask(server, retries - 1);
}

function reasonOf(error: NodeJS.ErrnoException): string {
  const cause = (error.cause ?? error) as NodeJS.ErrnoException;
  return cause.path ? `${cause.path}: ${systemReason(cause)}` : cause.message || (cause.code ?? error.message);
}

/** gdb trusts the cache, so nothing takes its place there before its build id has been read. */
async function save(reply: Reply, timer: NodeJS.Timeout): Promise<DownloadResult> {
  const tooLarge: DownloadResult = { status: "refused", reason: "it is larger than DEBUGINFOD_MAXSIZE" };
  if (reply.size > maxSize) return tooLarge;
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  const partial = `${target}.${process.pid}`;
  const discard = temporary(partial);
  const file = openSync(partial, "wx", 0o400);
  try {
    let [size, mark] = [0, 0];
    for await (const chunk of reply.body()) {
      size += chunk.length;
      if (size > maxSize) return tooLarge;
      writeFully(file, chunk);
      if (size - mark < LEAST_PROGRESS_BYTES) continue;
      mark = size;
      timer.refresh();
    }
    if (!kind.startsWith("source/") && !isWholeBuild(partial, buildId))
      return { status: "refused", reason: "it is not a whole ELF file with that build id" };
    renameSync(partial, target);
    return { status: "found" };
  } finally {
    clearTimeout(timer);
    closeSync(file);
    discard();
  }
}

servers.forEach(async (server, index) => {
  const outcome = await ask(server, setting("RETRY_LIMIT", 2));
  answer[index] = outcome;
  log(server, outcome.status);
  if (outcome.status === "found" || answer.every(Boolean)) finish();
});

after(maxTime, () => {
  for (const index of answer.keys())
    answer[index] ??= { status: "refused", reason: "it took longer than DEBUGINFOD_MAXTIME" };
  finish();
});

// The process that waits for this one dies of a signal without passing it on.
const parent = process.ppid;
setInterval(() => process.ppid === parent || process.exit(1), 100);
