/** An explained system call as plain data: the form that `--json` prints, and that the terminal's report is made from. */

import type { Verdict } from "../../../profile/verdicts.ts";
import type { Frame } from "../../../query/samples.ts";
import type { Address } from "../../../util/address.ts";
import { errnoName } from "../kernel/errno.ts";
import { jsonArguments, jsonValue, resultOf } from "../why/values.ts";
import type { PathStep } from "./error-path.ts";
import type { ExplainedCall, Inquiry } from "./inquiry.ts";
import type { KernelLines } from "./kernel-lines.ts";

/** The line is in the innermost of the inlined functions, if there are any. */
export interface KernelPlace {
  file?: string;
  line?: number;
  /** Innermost first. */
  inlined?: string[];
}

export interface DescribedStep extends KernelPlace {
  /** Null for the unknown callee of a call through a pointer. */
  function: string | null;
  ret: number;
  module?: string;
  /** Where the place is not known: it is one of these. Null stands for anywhere else. */
  candidates?: (KernelPlace | null)[];
  uncertain?: true;
}

export interface DescribedCall {
  call: number;
  tid: number;
  syscall: string;
  ret: string | number | null;
  errno: string | null;
  path: DescribedStep[];
  stoppedBy?: "seccomp";
  because?: DescribedStep[];
  unprobed?: (string | null)[];
  incomplete?: "start-unseen" | "kernel-stack";
  args: object;
  stack?: Frame[];
  stackVerdict?: Verdict;
}

function placesAt(addresses: (Address | undefined)[], lines: KernelLines): (KernelPlace | null)[] {
  const places = addresses.map((address): KernelPlace | null => {
    const frames = address === undefined ? [] : lines.at(address);
    const inlined = frames.slice(0, -1).map(({ name }) => name ?? "?");
    const { file, line } = frames[0] ?? {};
    return line ? { file, line, inlined: inlined.length ? inlined : undefined } : null;
  });
  const distinct = [...new Map(places.map((place) => [JSON.stringify(place), place])).values()];
  return distinct.sort((a, b) => (a?.line ?? Infinity) - (b?.line ?? Infinity));
}

function describeSteps(steps: PathStep[], lines: KernelLines): DescribedStep[] {
  // The compiler splits a function into a head and a `.part`, which are one in the source.
  const isHead = ({ routine }: PathStep, at: number): boolean =>
    routine?.name === steps[at - 1]?.routine?.name && routine !== steps[at - 1]?.routine;
  return steps
    .filter((step, at) => at === 0 || !isHead(step, at))
    .map(({ routine, ret, places, isUncertain }) => {
      const known = lines.isAvailable && !routine?.symbol.module ? placesAt(places(), lines) : [];
      return {
        function: routine?.name ?? null,
        ret,
        module: routine?.symbol.module,
        ...(known.length > 1 ? { candidates: known } : known[0]),
        uncertain: isUncertain || undefined,
      };
    });
}

export function describeCall(call: ExplainedCall, { syscall, lines }: Inquiry): DescribedCall {
  const { path = [], because = [], unprobed = [] } = call.explanation ?? {};
  return {
    call: call.number,
    tid: call.tid,
    syscall: syscall.name,
    ret: jsonValue(resultOf(call, syscall), syscall.result),
    errno: errnoName(call.result ?? 0) ?? null,
    path: describeSteps(path, lines),
    stoppedBy: call.start === "seccomp" ? "seccomp" : undefined,
    because: because.length ? describeSteps(because, lines) : undefined,
    unprobed: unprobed.length ? unprobed.map((routine) => routine?.name ?? null) : undefined,
    incomplete: call.start === "unseen" ? "start-unseen" : call.hasStrayHits ? "kernel-stack" : undefined,
    args: call.start === "seen" ? jsonArguments(call, syscall) : {},
    stack: call.stack?.frames,
    stackVerdict: call.stack?.verdict,
  };
}
