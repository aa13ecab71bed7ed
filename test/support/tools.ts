import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export { scratchFolder } from "./scratch.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli.cjs");
const MAX_OUTPUT = 1 << 30;

export const program = (name) => join(ROOT, "test/programs", name);

const BUILDS = process.env.STACKPROOF_TEST_BUILDS;
const COMPILERS = BUILDS ? ["gcc", "g++", "clang", "clang++", "musl-gcc", "javac"] : [];
const COMPILE_ONCE = join(ROOT, "test/support/compile-once.sh");

/** For the top of a bash script, so that its compilers use the cache too. */
export const COMPILER_FUNCTIONS = COMPILERS.map(
  (name) => `${name}() { '${COMPILE_ONCE}' '${BUILDS}' ${name} "$@"; }\n`,
).join("");

/** Runs a tool that must succeed, and gives its output. */
export function run(command, args, options = {}) {
  if (COMPILERS.includes(command)) return run(COMPILE_ONCE, [BUILDS, command, ...args], options);
  return execFileSync(command, args, { encoding: "utf8", maxBuffer: MAX_OUTPUT, stdio: "pipe", ...options });
}

/** Stack copies hold the environment, so recorded programs get almost none. */
export const bareEnvironment = (folder) => ({ PATH: "/usr/local/bin:/usr/bin:/bin", HOME: folder });

/** Locked memory is counted for each user, so test files that run at once must not share one. */
export const ORDINARY_UID = 100_000 + process.pid;
const DROP_ROOT = `setpriv --reuid=${ORDINARY_UID} --regid=${ORDINARY_UID} --clear-groups --inh-caps=+dac_read_search --ambient-caps=+dac_read_search`;
/** Drops root. Reading any file stays allowed, since the checkout may lie in a private home folder. */
export const AS_ORDINARY_USER = process.getuid() === 0 ? DROP_ROOT.split(" ") : [];

/** perf's default holds 60 stack copies, and loses the rest while it waits for a CPU. Only root may lock more. */
export const LARGE_BUFFER = process.getuid() === 0 ? ["-m", "8M"] : [];

export function perf(folder, args, options = {}) {
  return run("perf", args, { cwd: folder, env: bareEnvironment(folder), ...options });
}

/** Records a command with cpu-clock into `folder`, and gives the file's path. */
export function record(folder, name, perfOptions, command) {
  const usual = ["-q", "-N", "-e", "cpu-clock", "-F", "999", ...LARGE_BUFFER];
  perf(folder, ["record", ...usual, ...perfOptions, "-o", name, "--", ...command]);
  return join(folder, name);
}

/** Runs the built command in `folder`, which is also its HOME, so that no cache of the user's is seen. */
export function stackproof(folder, args, options = {}) {
  const settings = { cwd: folder, env: bareEnvironment(folder), encoding: "utf8", maxBuffer: MAX_OUTPUT, ...options };
  return spawnSync(process.execPath, [CLI, ...args], settings);
}

function whyPerfIsRefused() {
  const args = ["stat", "-e", "cpu-clock", "true"];
  const { error, status, stderr } = spawnSync("perf", args, { encoding: "utf8", env: bareEnvironment("/") });
  if (error) throw new Error("perf is not installed: run `npm run test:all`");
  if (status === 0) return undefined;
  // `doctor` makes the system call itself, so a broken perf does not pass for a kernel that refuses.
  const { checks } = JSON.parse(stackproof("/", ["doctor", "--json"]).stdout);
  if (process.getuid() === 0 && checks.some(({ id, status }) => id === "user-sampling" && status === "ok"))
    throw new Error(`The kernel allows recording, so its tests may not be skipped. But perf fails:\n${stderr}`);
  console.warn(`Skipping tests that record, because the kernel refuses perf_event_open:\n${stderr}`);
  return stderr;
}

/** For `describe.skipIf`. */
export const perfRefused = whyPerfIsRefused();
