import type { Address } from "../../util/address.ts";
import type { Capture } from "./capture.ts";
import { Space } from "./segments.ts";
import { NO_STACK } from "./stacks.ts";

const ENOUGH = 200;

/** How some of the samples came from a program into the kernel: the two outermost kernel return addresses of each. */
export function kernelEntries({ traces, stacks, frames, info }: Capture): { outer: Address; inner: Address }[] {
  const entries = [];
  const stride = Math.ceil(traces.size / (16 * ENOUGH));
  for (let trace = 0; !info.printed && trace < traces.size && entries.length < ENOUGH; trace += stride) {
    const kernel = traces.inner(trace).findLast(({ space }) => space === Space.Kernel);
    if (!kernel || traces.user(trace) === NO_STACK) continue;
    const addresses: Address[] = [];
    for (let at = kernel.stack; at !== NO_STACK; at = stacks.parent(at))
      addresses.push(frames.offset(stacks.frame(at)));
    const [inner, outer] = addresses.slice(-2);
    if (addresses.length > 2) entries.push({ outer, inner });
  }
  return entries;
}
