/** Runs a plan that our own recorder cannot follow through perf. */
import { longNameOf } from "../../judge/plan/arguments.ts";
import { isTracepoint } from "../../judge/plan/events.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import { InputError } from "../../util/errors.ts";
import { perfProgram } from "../machine/perf-tool.ts";
import { withTracefs } from "../machine/tracefs.ts";
import type { Command, PerfJob } from "../recorder/protocol.ts";

/** With these perf needs a file of its own. */
const FILE_OPTIONS =
  `switch-output switch-output-event max-size overwrite tail-synthesize snapshot kcore off-cpu`.split(" ");
const REGISTER_OPTIONS = ["intr-regs", "user-regs"];
/** These only say how perf writes its file. */
const WRITING_OPTIONS = ["compression-level", "threads", "aio", "timestamp-filename"];
/** A POSIX shell can name no higher one. */
const LAST_SHELL_DESCRIPTOR = 9;

/** Refuses a plan that would put on a disk what the user has not asked to keep. */
export function needsOwnFile(plan: Plan, keepsStackCopies: boolean): boolean {
  const given = (names: string[]): string | undefined =>
    plan.fields.others.map(longNameOf).find((name) => names.includes(name));
  const [forFile, forRegisters] = [given(FILE_OPTIONS), given(REGISTER_OPTIONS)];
  if (keepsStackCopies) return Boolean(forFile ?? given(["threads"]));
  if (forRegisters)
    throw new InputError(`--${forRegisters} puts registers into the file: add --keep-stack-copies to allow that`);
  const copiesStacks =
    plan.fields.stacks?.mode === "dwarf" || plan.events.some(({ terms }) => terms?.includes("call-graph=dwarf"));
  if (forFile && copiesStacks) {
    throw new InputError(
      `with --${forFile} perf writes the file itself, with copies of the program's stack in it: add --keep-stack-copies to allow that, or -g to take none`,
    );
  }
  return forFile !== undefined;
}

export function perfCommand(plan: Plan): string[] {
  const words = plan.command().with(0, perfProgram());
  return plan.events.some(isTracepoint) ? withTracefs(words) : words;
}

/** Writing to a pipe, perf sends its command's output to standard error. So the real one is passed along, and put back. */
export function perfJob(plan: Plan, given: Command["descriptors"]): PerfJob {
  const { workload } = plan.fields;
  const descriptors = [...given];
  let spare = 3;
  while (typeof descriptors[spare] === "number") spare++;
  const restores = workload.length > 0 && spare <= LAST_SHELL_DESCRIPTOR;
  if (restores) descriptors[spare] = given[1];
  const restoring = restores ? ["/bin/sh", "-c", `exec "$@" >&${spare} ${spare}>&-`, "sh"] : [];
  const piped = plan.without(...WRITING_OPTIONS).with({ output: "-", workload: [...restoring, ...workload] });
  return { kind: "perf", words: perfCommand(piped), descriptors };
}
