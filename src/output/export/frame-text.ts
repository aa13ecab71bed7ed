import { TupleTable } from "../../util/tuple-table.ts";
import type { ByteRun } from "./chunks.ts";

const MAX_CACHED_BYTES = 32 << 20;
const BYTES_PER_ENTRY = 128;

/** The text of judged frames, encoded once each, for the formats that print every sample. Its memory is bounded. */
export class FrameText {
  private cache = { keys: new TupleTable(), texts: [] as Uint8Array[], bytes: 0 };

  constructor(private readonly textOf: (judgedFrame: number) => string) {}

  /** `variant` stands for whatever the text depends on besides the frame. */
  write(judgedFrames: readonly number[], variant: number, out: ByteRun): void {
    if (this.cache.bytes > MAX_CACHED_BYTES) this.cache = { keys: new TupleTable(), texts: [], bytes: 0 };
    const { cache } = this;
    for (const judged of judgedFrames) {
      const id = cache.keys.intern(judged, variant, 0);
      if (id === cache.texts.length) {
        cache.texts.push(Buffer.from(this.textOf(judged)));
        cache.bytes += cache.texts[id].length + BYTES_PER_ENTRY;
      }
      out.add(cache.texts[id]);
    }
  }
}
