/** A tracer prints bare addresses for a process that has exited. Where its program was loaded shows in the calls. */
import type { PrintedFrame } from "../printed.ts";
import { type Candidate, PAGE, printedAddress } from "./candidate.ts";

/** More than the share of any code's bytes that follow a call. */
const CHANCE_OF_A_CALL = 0.08;
const ACCEPTABLE_CHANCE = 0.001;
const MOST_CALLERS = 24;
/** A derailed walk adds a few addresses that are no callers. */
const TOLERATED_SHARE = 0.125;

/** The only bias that puts these callers just after calls, if so many cannot be an accident. */
export function biasByCalls(candidate: Candidate, allCallers: PrintedFrame[]): number | undefined {
  const callers = [...new Map(allCallers.map((line) => [printedAddress(line), line])).values()].slice(0, MOST_CALLERS);
  const pages = Math.ceil(Math.max(0, ...candidate.segments.map(({ offset, fileSize }) => offset + fileSize)) / PAGE);
  const mayMiss = Math.floor(TOLERATED_SHARE * callers.length);
  if (Math.ceil(candidate.span / PAGE) * CHANCE_OF_A_CALL ** (callers.length - 2 * mayMiss) > ACCEPTABLE_CHANCE)
    return undefined;
  const fits = (bias: number): boolean => {
    let missed = 0;
    return callers.every((line) => {
      const address = candidate.addressOf(line, bias);
      const isAfterCall =
        address !== undefined && candidate.code.isCode(address - 1) && candidate.code.callEndingAt(address);
      return isAfterCall || ++missed <= mayMiss;
    });
  };
  const highest = Math.floor(printedAddress(callers[0]) / PAGE) * PAGE;
  const biases = Array.from({ length: pages }, (_, page) => highest - page * PAGE).filter(fits);
  return biases.length === 1 ? biases[0] : undefined;
}
