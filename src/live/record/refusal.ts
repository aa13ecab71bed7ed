/** Says why the kernel refused to record, and what to do about it. */
import { InputError } from "../../util/errors.ts";
import { checkHost } from "../doctor/checks.ts";
import type { HostFacts } from "../machine/machine.ts";
import type { Recording } from "./recording.ts";

const REASONS: Record<string, string> = {
  ENOENT: "this machine has no such counter, as most virtual machines have none. Sample by time, with -e cpu-clock",
  EOPNOTSUPP: "this machine cannot take samples with that counter. Sample by time, with -e cpu-clock",
  EOVERFLOW: "the depth is above kernel.perf_event_max_stack",
  EMFILE: "each thread needs a descriptor for each CPU. Raise ulimit -n, or choose threads with -t",
};
const OTHERS_PROCESS = "it is another user's, or has changed its privileges. Run this with sudo";

/** `doctor`'s finding with its first cure, in one line. */
function finding(host: HostFacts, id: string): string | undefined {
  const check = checkHost(host).find((check) => check.id === id && check.status !== "ok");
  const cure = check?.cures[0];
  return (
    check &&
    [check.message, ...(cure ? [`To cure it, ${cure.text}${cure.command ? `: ${cure.command}` : ""}`] : [])].join(". ")
  );
}

/** What stands in the way before anything is tried. */
export function obstacleTo({ host, events }: Pick<Recording, "host" | "events">): string | undefined {
  const missing = events || host.perf ? undefined : finding(host, "perf");
  return finding(host, "user-sampling") ?? (missing && `these options need perf, and ${missing}`);
}

export function explainRefusal(
  { message, errno }: { message: string; errno?: string },
  { host, plan }: Recording,
): InputError {
  if (!errno) return new InputError(message);
  const wantsKernel = plan.events.some(({ modifiers }) => modifiers.includes("k"));
  const denial = (wantsKernel && finding(host, "kernel-sampling")) || (plan.attaches ? OTHERS_PROCESS : undefined);
  const reason = errno === "EACCES" || errno === "EPERM" ? denial : REASONS[errno];
  return new InputError(
    `${message} (${errno}): ${reason ?? "`stackproof doctor` may know why, and --perf may do better"}`,
  );
}
