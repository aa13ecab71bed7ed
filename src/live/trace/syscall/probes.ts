/** Writes a plan as kernel probes, and sets them. */
import type { Address } from "../../../util/address.ts";
import { InputError } from "../../../util/errors.ts";
import { MAX_ERRNO } from "../kernel/errno.ts";
import { kprobePlaces } from "../kernel/live-kernel.ts";
import { kernelReturnType } from "../why/probe-group.ts";
import type { Session } from "../why/session.ts";
import type { KernelFunction, Routines } from "./kernel-function.ts";
import type { ProbePlan } from "./plan.ts";
import type { Syscall } from "./signature.ts";
import type { SiteProbe } from "./site-probes.ts";

/** `entered`: the system call began. `returned`: a function did. `denied`: seccomp said no. The others are a `SiteProbe`'s. */
export type ProbeEvent = "entered" | "returned" | "denied" | "called" | "jumped" | "came_back";

export interface Probe {
  event: ProbeEvent;
  /** The function that it is in. */
  routine: KernelFunction;
  site?: SiteProbe;
  type: string;
  /** The ways to name its place, to be tried in turn. */
  places: string[];
  fields: string;
}

/** The entry probe, and the one on seccomp. */
export const FIXED_PROBES = 2;
/** It returns -1 for a call that seccomp stops. */
export const SECCOMP_FUNCTION = "__secure_computing";
/** The same from Linux 7.3 on, which returns false instead. */
const SECCOMP_PREDICATE = "__seccomp_permit_syscall";
/** Where `struct pt_regs` has the registers in which a system call gets its arguments. */
const ARGUMENT_OFFSETS = [112, 104, 96, 56, 72, 64];
const USER_STACK_BYTES = 16384;
/** An `int` is in the low half of the register, and so is enough of a `long` or a pointer to rule out the rest. */
const IS_ERROR = `low < 0 && low >= -${MAX_ERRNO}`;

export function probesOf(routines: Routines, syscall: Syscall, handler: KernelFunction, plan: ProbePlan): Probe[] {
  const probes: Probe[] = [];
  const returnType = kernelReturnType();
  const add = (
    event: ProbeEvent,
    routine: KernelFunction,
    address: Address,
    fetches: string[],
    site?: SiteProbe,
  ): void => {
    const places = kprobePlaces(routines.kernel.symbols, routines.symbolAt(address) ?? routine.symbol, address);
    const fields = [`probe=\\${probes.length}:u32`, ...fetches].join(" ");
    probes.push({
      event,
      routine,
      site,
      type: event === "returned" || event === "denied" ? returnType : "p",
      places,
      fields,
    });
  };
  const result = ["bits=%ax:u64", "low=%ax:s32"];
  const args = [...syscall.parameters.values()].flatMap(({ kind }, at) => {
    const value = `+${ARGUMENT_OFFSETS[at]}(%di)`;
    return [`value${at}=${value}:u64`, ...(kind === "string" ? [`text${at}=+0(${value}):ustring`] : [])];
  });
  add("entered", handler, handler.start, ["caller=+0(%sp):u64", ...args]);
  const jumpers = new Set([...plan.sites.values()].flatMap((site) => (site.isResultProbed ? [] : site.routine)));
  // A return probe would hide the handler's return address from the entry probe. Its result is the call's anyway.
  const returning = [...plan.returns].filter((routine) => routine !== handler);
  for (const routine of [...routines.named(SECCOMP_FUNCTION), ...returning])
    add("returned", routine, routine.start, [...result, "frame=%sp:u64", `jumps=\\${Number(jumpers.has(routine))}:u8`]);
  // Only the register's lowest byte holds a bool.
  for (const routine of routines.named(SECCOMP_PREDICATE)) add("denied", routine, routine.start, ["permits=%ax:u8"]);
  for (const site of plan.sites.values()) {
    for (const { address, target } of site.approaches)
      add(
        site.isResultProbed ? "called" : "jumped",
        site.routine,
        address,
        [`target=${target}:u64`, "frame=%sp:u64"],
        site,
      );
    if (site.isResultProbed) add("came_back", site.routine, site.step.end, result, site);
  }
  return probes;
}

/** Gives the probes that the kernel took. */
export async function setProbes(session: Session, probes: Probe[]): Promise<Probe[]> {
  const accepted: Probe[] = [];
  for (const probe of probes) {
    let refusal: string | undefined;
    for (const place of probe.places) {
      refusal = await session.define(probe.type, probe.event, `${place} ${probe.fields}`);
      if (!refusal) break;
    }
    if (!refusal) accepted.push(probe);
    else if (probe.event === "entered")
      throw new InputError(
        `the kernel refused a probe on the system call (${refusal}); --syscall needs Linux 5.16 or later`,
      );
  }
  return accepted;
}

/** A plan without what depends on some of its probes. */
export function planWithout(plan: ProbePlan, probes: Probe[]): ProbePlan {
  const lost = new Set(probes.map(({ routine, site }) => site ?? routine));
  return {
    ...plan,
    returns: new Set([...plan.returns].filter((routine) => !lost.has(routine))),
    sites: new Map([...plan.sites].filter(([, site]) => !lost.has(site))),
  };
}

export const exitEventOf = ({ kernelName }: Syscall): string => `syscalls:sys_exit_${kernelName}`;

/** Only errors are recorded, each with its kernel stack, and only a call that fails costs a copy of the user's. */
export function perfOptions(group: string, syscall: Syscall, probes: Probe[]): string[] {
  const options: Record<ProbeEvent, string[]> = {
    entered: [`${group}:entered`],
    // Each return of a function that can end in a jump is needed, to tell which of them a jump belongs to.
    returned: [`${group}:returned/call-graph=fp/`, "--filter", `(${IS_ERROR}) || jumps == 1`],
    denied: [`${group}:denied`, "--filter", "permits == 0"],
    called: [`${group}:called/call-graph=fp/`],
    jumped: [`${group}:jumped`],
    came_back: [`${group}:came_back`, "--filter", IS_ERROR],
  };
  return [
    "--kernel-callchains",
    ...[...new Set(probes.map(({ event }) => event))].flatMap((event) => ["-e", ...options[event]]),
    ...["-e", `${exitEventOf(syscall)}/call-graph=dwarf,stack-size=${USER_STACK_BYTES}/`, "--filter", "ret < 0"],
    ...["-e", exitEventOf(syscall), "--filter", "ret >= 0"],
  ];
}
