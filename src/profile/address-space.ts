import type { Address } from "../util/address.ts";
import { lastAtMost } from "../util/search.ts";
import type { Image } from "./frames.ts";

export interface Mapping {
  readonly start: Address;
  readonly end: Address;
  readonly image: Image;
  /** Run-time address minus the frame's offset. */
  readonly bias: number;
}

/** The executable mappings of a process, or of the kernel, as they are now. */
export class AddressSpace {
  private starts: Address[] = [];
  private mappings: Mapping[] = [];

  /** A new mapping replaces whatever part of others it covers. */
  map(mapping: Mapping): void {
    if (!(mapping.start < mapping.end)) return;
    let first = lastAtMost(this.starts, mapping.start);
    if (first < 0 || this.mappings[first].end <= mapping.start) first++;
    let after = first;
    while (after < this.starts.length && this.starts[after] < mapping.end) after++;
    const pieces = [mapping];
    if (after > first) {
      const [low, high] = [this.mappings[first], this.mappings[after - 1]];
      if (low.start < mapping.start) pieces.unshift({ ...low, end: mapping.start });
      if (high.end > mapping.end) pieces.push({ ...high, start: mapping.end });
    }
    this.mappings.splice(first, after - first, ...pieces);
    this.starts.splice(first, after - first, ...pieces.map((piece) => piece.start));
  }

  find(address: Address): Mapping | undefined {
    const index = lastAtMost(this.starts, address);
    return index >= 0 && address < this.mappings[index].end ? this.mappings[index] : undefined;
  }

  /** The end of the highest mapping that lies in user space. */
  get top(): Address {
    return this.mappings.at(-1)?.end ?? 0;
  }

  copy(): AddressSpace {
    const copy = new AddressSpace();
    copy.starts = this.starts.slice();
    copy.mappings = this.mappings.slice();
    return copy;
  }
}
