import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inUserNamespace, showsCapability } from "../../src/util/proc.ts";
import { bareEnvironment, CLI, perfRefused, program, run } from "../support/tools.ts";

export const isRoot = process.getuid() === 0;

/** Runs a shell script where tracefs is mounted, as $T, for it alone. */
export function withTracefs(folder, script, ...args) {
  const mounted = `T=/sys/kernel/tracing; test -e $T/uprobe_events || mount -t tracefs tracefs $T || exit; ${script}`;
  return spawnSync("unshare", ["-m", "sh", "-ec", mounted, "sh", ...args], {
    cwd: folder,
    env: bareEnvironment(folder),
    encoding: "utf8",
  });
}

export const uprobesRefused = perfRefused || withTracefs("/", "test -w $T/uprobe_events").status !== 0;
const mayProbe =
  existsSync("/sys/bus/event_source/devices/uprobe") && showsCapability("sysAdmin") && !inUserNamespace();
if (uprobesRefused && !perfRefused && mayProbe)
  throw new Error("The kernel has uprobes and this process may mount tracefs, so their tests may not be skipped.");
if (uprobesRefused) console.warn("Skipping tests that set uprobes, which need root and tracefs.");

export function compile(folder, name, source, [compiler, ...flags]) {
  run(compiler, [program(source), ...flags, "-o", name], { cwd: folder });
  return join(folder, name);
}

/** The number of the line of a test program that ends with `// mark`. */
export function lineOf(source, mark) {
  const index = readFileSync(program(source), "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith(`// ${mark}`));
  if (index < 0) throw new Error(`no line is marked ${mark}`);
  return index + 1;
}

/** Runs the built command under a wrapper such as `setpriv ...`. */
export function stackproofUnder(folder, wrapper, args, env = {}) {
  const [command, ...rest] = [...wrapper, process.execPath, CLI, ...args];
  return spawnSync(command, rest, { cwd: folder, env: { ...bareEnvironment(folder), ...env }, encoding: "utf8" });
}

/** Starts a program in a process group of its own, and waits until it has printed `word`. */
export async function started(folder, [command, ...args], word) {
  const child = spawn(command, args, { cwd: folder, env: bareEnvironment(folder), detached: true });
  const output = { stdout: "", stderr: "" };
  const closed = once(child, "close");
  const seen = new Promise((resolve) => {
    for (const stream of ["stdout", "stderr"]) {
      child[stream].on("data", (text) => {
        output[stream] += text;
        if (output[stream].includes(`${word}\n`)) resolve();
      });
    }
  });
  await Promise.race([seen, closed]);
  return { child, ended: closed.then(([status]) => ({ status, ...output })) };
}

/** A machine on which everything works, for tests of what cannot be set up for real. */
export const MACHINE = {
  platform: "host",
  kernelRelease: "6.1.0",
  cpus: 8,
  pageSize: 4096,
  root: true,
  userNamespace: false,
  seccompFilter: false,
  perfmon: true,
  paranoid: 2,
  maxStack: 127,
  maxSampleRate: 100_000,
  kernelSymbols: true,
  kptrRestrict: 0,
  tracefs: "writable",
  perf: { version: "6.1.0", unwinding: true, zstd: true, buildIdMmap: true },
  access: { via: "system call", nullAttribute: "EFAULT", user: "ok", kernel: "ok", hardware: "ok" },
};
