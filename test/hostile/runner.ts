import { fork } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { bareEnvironment, ROOT } from "../support/tools.ts";

const MAX_CPU_SECONDS = 10;
const MAX_MEGABYTES = 512;
/** Only for ending a hang: on a busy machine, the clock says little of the work done. */
const PATIENCE_MS = 120_000;

/** What must never reach a terminal: controls other than tab and newline, and changes of text direction. */
export const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/u;

/** What a user does with a recording. */
export const commandsFor = (file, ...flags) =>
  [
    ["check", "-v"],
    ["explain"],
    ["explain", "--repair"],
    ["stacks", "--repair", "--tail-calls"],
    ["fix", "-o", "fixed.out"],
  ].map((command) => [...command, ...flags, file]);

/** Runs commands in `folder`, and holds each to the promise: a result or an InputError, in bounded time and memory. */
export class Runner {
  constructor(folder) {
    this.folder = folder;
    this.script = join(folder, "worker.cjs");
    symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
    const settings = { bundle: true, platform: "node", packages: "external", logLevel: "error" };
    buildSync({ ...settings, entryPoints: [join(ROOT, "test/hostile/worker.ts")], outfile: this.script });
  }

  /** `fault` is empty if the promise held. */
  async run(args) {
    const isFresh = !this.child;
    const result = await this.send(args);
    const fault = faultOf(result);
    if (fault || result.megabytes > MAX_MEGABYTES) this.stop();
    // The peak may be an earlier command's garbage.
    if (!isFresh && result.megabytes > MAX_MEGABYTES) return this.run(args);
    return { ...result, fault: fault && `${args.join(" ")}: ${fault}` };
  }

  send(args) {
    const options = { cwd: this.folder, env: bareEnvironment(this.folder), stdio: "ignore", execArgv: [] };
    this.child ??= fork(this.script, { ...options, execArgv: [`--max-old-space-size=${4 * MAX_MEGABYTES}`] });
    const { child } = this;
    return new Promise((resolve) => {
      const finish = (result) => {
        clearTimeout(timer);
        child.off("message", finish).off("exit", died);
        resolve(result);
      };
      const died = (code, signal) => finish({ crash: `ended with ${signal ?? code}`, output: "" });
      const timer = setTimeout(() => finish({ crash: "no answer", output: "" }), PATIENCE_MS);
      child.on("message", finish).on("exit", died).send(args);
    });
  }

  stop() {
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }
}

function faultOf({ crash, output, seconds, megabytes }) {
  if (crash) return crash;
  if (seconds > MAX_CPU_SECONDS) return `took ${seconds.toFixed(1)} s`;
  if (megabytes > MAX_MEGABYTES) return `took ${Math.round(megabytes)} MB`;
  const at = output.search(UNSAFE);
  return at < 0 ? "" : `printed a control character: ${JSON.stringify(output.slice(Math.max(0, at - 80), at + 20))}`;
}
