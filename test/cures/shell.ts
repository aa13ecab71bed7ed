/** A user at a shell, in a folder of their own, with `stackproof` on the PATH. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { AS_ORDINARY_USER, bareEnvironment, CLI, COMPILER_FUNCTIONS, ORDINARY_UID, program } from "../support/tools.ts";

const isRoot = process.getuid() === 0;

/** Those that this process can act as. */
export const USERS = isRoot ? ["root", "user"] : ["user"];

export function shellIn(parent, user) {
  chmodSync(parent, 0o755);
  const [folder, tools] = ["work-", "bin-"].map((prefix) => mkdtempSync(join(parent, prefix)));
  chmodSync(tools, 0o755);
  if (isRoot && user === "user") chownSync(folder, ORDINARY_UID, ORDINARY_UID);
  symlinkSync(process.execPath, join(tools, "node"));
  writeFileSync(join(tools, "stackproof"), `#!/bin/sh\nexec node '${CLI}' "$@"\n`, { mode: 0o755 });
  // TEST_PERF names another perf to try.
  if (process.env.TEST_PERF) symlinkSync(process.env.TEST_PERF, join(tools, "perf"));
  const env = { ...bareEnvironment(folder), PROGRAMS: program("") };
  env.PATH = `${tools}:${env.PATH}`;

  const commandFor = (script, who) => {
    const functions = [
      COMPILER_FUNCTIONS,
      'rec_plain() { rm -f .arguments; printf "%s\\0" "$@" > .arguments; perf record -q --no-bpf-event -F 999 "$@"; }',
      `rec() { rec_plain ${who === "user" ? "--user-callchains" : ""} "$@"; }`,
      // A script with sudo in it is run as root, so sudo itself has nothing left to do.
      'sudo() { "$@"; }',
    ];
    const wrapper = who === "user" ? AS_ORDINARY_USER : [];
    return [...wrapper, "bash", "-ec", [...functions, script].join("\n")];
  };
  const attempt = (script, who = user) => {
    const [command, ...args] = commandFor(script, who);
    return spawnSync(command, args, { cwd: folder, env, encoding: "utf8", maxBuffer: 1 << 30 });
  };
  const run = (script, who = user) => {
    const { status, stdout, stderr } = attempt(script, who);
    expect(status, `${script}\n${stderr}`).toBe(0);
    return stdout;
  };
  return {
    folder,
    env,
    attempt,
    run,
    check: (file = "perf.data") => JSON.parse(run(`stackproof check --json ${file}`)),
    /** Sets $PID once the program has written something. The function returned ends it. */
    async start(script) {
      const [command, ...args] = commandFor(`exec ${script}`, user);
      const child = spawn(command, args, { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
      await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
      env.PID = String(child.pid);
      return () => child.kill();
    },
  };
}

export const shareOf = (report, cause) =>
  (report.findings.find((finding) => finding.cause === cause)?.samples ?? 0) / (report.samples + report.lostSamples);
