import { fork } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { bareEnvironment, ROOT } from "../support/tools.ts";

const MAX_CPU_SECONDS = 10;
const MAX_MEGABYTES = 512;
/** Only for ending a hang. They are counted one by one, so that a run can be suspended. */
const PATIENCE_SECONDS = 120;

/** Commands leave large buffers and few objects, which the simplest collector frees at least cost. */
const NODE_FLAGS = [`--max-old-space-size=${4 * MAX_MEGABYTES}`, "--single-threaded-gc", "--no-incremental-marking"];

/** What must never reach a terminal: controls other than tab and newline, and changes of text direction. */
export const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/u;

/** What JavaScript makes of a value that is not there. */
const NONSENSE = /\b(NaN|Infinity|(?<!return address )undefined)\b|\[object /;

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
    this.temporary = join(folder, "temporary");
    this.script = join(folder, "worker/worker.cjs");
    /** The arguments of each command so far. */
    this.history = [];
    for (const name of ["temporary", "worker"]) {
      rmSync(join(folder, name), { recursive: true, force: true });
      mkdirSync(join(folder, name));
    }
    symlinkSync(join(ROOT, "node_modules"), join(folder, "worker/node_modules"));
    // The commands look beside themselves for the HTML pages and the scripts of their threads.
    for (const name of readdirSync(join(ROOT, "dist")))
      symlinkSync(join(ROOT, "dist", name), join(folder, "worker", name));
    // They find WebAssembly by way of their package.
    for (const name of ["package.json", "dist"])
      cpSync(join(ROOT, name), join(folder, "worker", name), { recursive: true });
    const settings = { bundle: true, platform: "node", packages: "external", logLevel: "error" };
    buildSync({ ...settings, entryPoints: [join(ROOT, "test/hostile/worker.ts")], outfile: this.script });
  }

  /** `fault` is empty if the promise held. */
  async run(args) {
    this.history.push(args);
    const isFresh = !this.child;
    const result = await this.send(args);
    const left = this.removeLeftovers();
    const fault = faultOf(result) || (left.length > 0 ? `left ${left} behind` : "");
    if (fault || result.megabytes > MAX_MEGABYTES) this.stop();
    // The peak may be an earlier command's garbage.
    if (!isFresh && result.megabytes > MAX_MEGABYTES) return this.run(args);
    return { ...result, fault: fault && `${args.join(" ")}: ${fault}` };
  }

  send(args) {
    const options = {
      cwd: this.folder,
      env: { ...bareEnvironment(this.folder), TMPDIR: this.temporary },
      stdio: "ignore",
    };
    this.child ??= fork(this.script, { ...options, execArgv: NODE_FLAGS });
    const { child } = this;
    return new Promise((resolve) => {
      const finish = (result) => {
        clearInterval(timer);
        child.off("message", finish).off("exit", died);
        resolve(result);
      };
      const died = (code, signal) => finish({ crash: `ended with ${signal ?? code}`, output: "" });
      let waited = 0;
      const timer = setInterval(() => ++waited > PATIENCE_SECONDS && finish({ crash: "no answer", output: "" }), 1000);
      child.on("message", finish).on("exit", died).send(args);
    });
  }

  removeLeftovers() {
    const within = (folder) => readdirSync(folder).map((name) => join(folder, name));
    const paths = [...within(this.temporary), ...within(this.folder).filter((path) => path.endsWith(".tmp"))];
    for (const path of paths) rmSync(path, { recursive: true });
    return paths;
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
  const at = Math.max(output.search(UNSAFE), output.search(NONSENSE));
  return at < 0 ? "" : `printed ${JSON.stringify(output.slice(Math.max(0, at - 80), at + 20))}`;
}
