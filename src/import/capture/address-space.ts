import type { Image } from "../../binary/frames.ts";
import type { Address } from "../../util/address.ts";
import { lastAtMost } from "../../util/search.ts";

export interface Mapping {
  readonly start: Address;
  readonly end: Address;
  readonly image: Image;
  /** Run-time address minus the frame's offset. */
  readonly bias: number;
}

/** Neighbouring mappings in order. A block is never changed, so a fork shares it with its parent. */
interface Block {
  readonly starts: readonly Address[];
  readonly mappings: readonly Mapping[];
}

/** Keeps a change cheap in a process whose JIT has made a mapping for each function. */
const BLOCK_MAPPINGS = 256;

/** The executable mappings of a process, or of the kernel, as they are now. */
export class AddressSpace {
  private starts: Address[] = [];
  private blocks: Block[] = [];

  /** A new mapping replaces whatever part of others it covers. */
  map(mapping: Mapping): void {
    if (!(mapping.start < mapping.end)) return;
    const first = Math.max(0, lastAtMost(this.starts, mapping.start));
    const touched = this.blocks.slice(first, Math.max(first, lastAtMost(this.starts, mapping.end)) + 1);
    const mappings = ([] as Mapping[]).concat(...touched.map((block) => block.mappings));
    const starts = ([] as Address[]).concat(...touched.map((block) => block.starts));
    insert(mapping, starts, mappings);
    const size = Math.ceil(starts.length / Math.ceil(starts.length / BLOCK_MAPPINGS));
    const blocks: Block[] = [];
    for (let at = 0; at < starts.length; at += size) {
      blocks.push({ starts: starts.slice(at, at + size), mappings: mappings.slice(at, at + size) });
    }
    this.blocks.splice(first, touched.length, ...blocks);
    this.starts.splice(first, touched.length, ...blocks.map((block) => block.starts[0]));
  }

  find(address: Address): Mapping | undefined {
    const index = lastAtMost(this.starts, address);
    if (index < 0) return undefined;
    const { starts, mappings } = this.blocks[index];
    const mapping = mappings[lastAtMost(starts, address)];
    return address < mapping.end ? mapping : undefined;
  }

  /** The end of the highest mapping that lies in user space. */
  get top(): Address {
    return this.blocks.at(-1)?.mappings.at(-1)?.end ?? 0;
  }

  copy(): AddressSpace {
    const copy = new AddressSpace();
    copy.starts = this.starts.slice();
    copy.blocks = this.blocks.slice();
    return copy;
  }
}

function insert(mapping: Mapping, starts: Address[], mappings: Mapping[]): void {
  let first = lastAtMost(starts, mapping.start);
  if (first < 0 || mappings[first].end <= mapping.start) first++;
  let after = first;
  while (after < starts.length && starts[after] < mapping.end) after++;
  const pieces = [mapping];
  if (after > first) {
    const [low, high] = [mappings[first], mappings[after - 1]];
    if (low.start < mapping.start) pieces.unshift({ ...low, end: mapping.start });
    if (high.end > mapping.end) pieces.push({ ...high, start: mapping.end });
  }
  mappings.splice(first, after - first, ...pieces);
  starts.splice(first, after - first, ...pieces.map((piece) => piece.start));
}
