import type { Judgement } from "../../judge/verify/judgement.ts";
import { AppearanceCache } from "./appearance-cache.ts";
import type { ByteRun } from "./chunks.ts";

const MAX_CACHED_BYTES = 32 << 20;
const BYTES_PER_ENTRY = 128;

/** The text of frames, encoded once each, for the formats that print every sample. Its memory is bounded. */
export class FrameText {
  private cachedBytes = 0;
  private cache = this.emptyCache();

  constructor(private readonly textOf: (stack: Judgement, at: number) => string) {}

  /** `variant` stands for whatever the text depends on besides the frame. */
  write(stack: Judgement, variant: number, out: ByteRun): void {
    if (this.cachedBytes > MAX_CACHED_BYTES) this.cache = this.emptyCache();
    for (let at = 0; at < stack.length; at++) out.add(this.cache.get(stack, at, variant));
  }

  private emptyCache(): AppearanceCache<Uint8Array> {
    this.cachedBytes = 0;
    return new AppearanceCache((stack, at) => {
      const bytes = Buffer.from(this.textOf(stack, at));
      this.cachedBytes += bytes.length + BYTES_PER_ENTRY;
      return bytes;
    });
  }
}
