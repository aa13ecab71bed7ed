import { hexOfHalves } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { ELIDED, type PrintedFrame, type TextSample } from "../printed.ts";

const MOST_WAITING = 1 << 14;

/** Under `--no-merge-callchains` a chain ends with a cookie, and its user part follows under the same cookie. */
export class DeferredSamples {
  private readonly waiting = new Map<string, TextSample[]>();

  constructor(private readonly deliver: (sample: TextSample) => void) {}

  /** False if the sample is complete. */
  hold(sample: TextSample): boolean {
    const last = sample.frames[sample.frames.length - 1];
    if (last?.symbol !== "(cookie)") return false;
    if (this.waiting.size === MOST_WAITING) this.giveUp();
    remember(this.waiting, hexOfHalves(last.low, last.high), () => []).push(sample);
    return true;
  }

  answer(cookie: string, frames: PrintedFrame[]): void {
    for (const sample of this.waiting.get(cookie) ?? []) {
      this.deliver({ ...sample, frames: [...sample.frames.slice(0, -1), ...frames] });
    }
    this.waiting.delete(cookie);
  }

  giveUp(): void {
    for (const cookie of this.waiting.keys()) this.answer(cookie, [ELIDED]);
  }
}
