import { join } from "node:path";
import { program, run } from "../support/tools.ts";

export const GUEST_TIMEOUT = 3_600_000;

/** For `runInGuest`: test/programs/kernel-failures.c as the command `failures`. */
export function failuresProgram(folder) {
  const path = join(folder, "failures");
  run("gcc", ["-O1", "-g", "-w", "-pthread", program("kernel-failures.c"), "-o", path]);
  return { "/usr/bin/failures": path };
}

/** Shell functions for a guest. `keep NAME COMMAND...` saves what a command gives, and the probes that it leaves. */
export const GUEST_FUNCTIONS = `
T=/sys/kernel/tracing
state() { cat $T/kprobe_events $T/set_event; ls $T/instances; cat $T/current_tracer $T/tracing_on; }
keep() { name=$1; shift; "$@" >$name.out 2>$name.err; echo $? >$name.status; state >$name.state; }
await() { until grep -qs "$1" $2; do sleep 1; done; }
state >first.state
`;

export function resultsOf(guest, name) {
  const [out, err, status, state] = ["out", "err", "status", "state"].map((part) => guest.read(`${name}.${part}`));
  const calls = () => out.split("\n").filter(Boolean).map(JSON.parse);
  return { out, err, status: Number(status), calls, isClean: state === guest.read("first.state") };
}
