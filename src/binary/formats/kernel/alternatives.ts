import type { Address } from "../../../util/address.ts";
import { int32At } from "../../../util/cursor.ts";
import { lastAtMost } from "../../../util/search.ts";

/** Instructions that boot may copy over others, depending on the processor. */
export interface Alternative {
  site: Address;
  siteLength: number;
  replacement: Address;
  replacementLength: number;
}

/** Each entry starts with two relative pointers. Nothing says which of these layouts a kernel uses. */
const LAYOUTS = [
  { size: 14, lengthsAt: 12 },
  { size: 12, lengthsAt: 10 },
  { size: 13, lengthsAt: 10 },
];
const ENTRIES_TO_JUDGE_BY = 16;

/** The `.altinstructions` section. */
export class Alternatives {
  private readonly entries: Alternative[];
  private readonly sites: number[];

  constructor(table: { bytes: Uint8Array; address: Address } | undefined, isLoaded: (address: Address) => boolean) {
    const { bytes, address } = table ?? { bytes: new Uint8Array(0), address: 0 };
    const read = ({ size, lengthsAt }: (typeof LAYOUTS)[number], limit: number): Alternative[] =>
      Array.from({ length: Math.min(limit, bytes.length / size) }, (_, index) => {
        const at = index * size;
        return {
          site: address + at + int32At(bytes, at),
          siteLength: bytes[at + lengthsAt],
          replacement: address + at + 4 + int32At(bytes, at + 4),
          replacementLength: bytes[at + lengthsAt + 1],
        };
      });
    const isSound = ({ site, siteLength, replacement, replacementLength }: Alternative): boolean =>
      isLoaded(site) && replacementLength <= siteLength && (replacementLength === 0 || isLoaded(replacement));
    const layout = LAYOUTS.find(
      (one) => bytes.length % one.size === 0 && read(one, ENTRIES_TO_JUDGE_BY).every(isSound),
    );
    this.entries = layout ? read(layout, Infinity).sort((a, b) => a.site - b.site) : [];
    this.sites = this.entries.map(({ site }) => site);
  }

  between(start: Address, end: Address): Alternative[] {
    return this.entries.slice(lastAtMost(this.sites, start - 1) + 1, lastAtMost(this.sites, end - 1) + 1);
  }
}
