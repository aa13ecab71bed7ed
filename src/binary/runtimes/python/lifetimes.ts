/** How soon each function's calls end, and so whether a frame that was read was already there at the sample. */
import { remember } from "../../../util/memo.ts";
import type { PythonCode } from "./code-objects.ts";

/** Older looks count for less, since a function's calls can become shorter. */
const MAX_LOOKS = 256;

/** For one length of time: how often a function's frame was gone when it was looked at again. */
export class Lifetimes {
  private readonly counts = new Map<PythonCode, { looks: number; ends: number }>();

  constructor(
    private readonly leastLooks: number,
    private readonly mostEnding: number,
  ) {}

  count(code: PythonCode, hasEnded: boolean): void {
    const counts = remember(this.counts, code, () => ({ looks: 0, ends: 0 }));
    if (counts.looks >= MAX_LOOKS) [counts.looks, counts.ends] = [counts.looks / 2, counts.ends / 2];
    counts.looks++;
    if (hasEnded) counts.ends++;
  }

  lasts(code: PythonCode): boolean {
    const { looks = 0, ends = 0 } = this.counts.get(code) ?? {};
    return looks >= this.leastLooks && ends <= this.mostEnding * looks;
  }
}
