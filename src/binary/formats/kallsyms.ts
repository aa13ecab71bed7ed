import { type Address, fromHalves } from "../../util/address.ts";
import { bufferOf } from "../../util/cursor.ts";
import { FormatError } from "../../util/errors.ts";
import { lazy } from "../../util/memo.ts";
import { lastAtMost } from "../../util/search.ts";

export interface KernelSymbol {
  name: string;
  address: Address;
  binding: "local" | "global" | "weak";
  /** The loadable module that it belongs to. */
  module?: string;
}

/** kallsyms, or a vmlinux's own table. */
export interface KernelSymbols {
  covering(address: Address): KernelSymbol[];
  nextAfter(address: Address): Address | undefined;
  named(name: string): KernelSymbol[];
}

/** Of one of the kernel's own symbols. For a few names, searching the text of kallsyms beats indexing it. */
export function addressIn(symbols: KernelSymbols, name: string): Address | undefined {
  return symbols instanceof Kallsyms ? symbols.addressOf(name) : symbols.named(name)[0]?.address;
}

const BINDINGS: Record<string, KernelSymbol["binding"]> = { t: "local", T: "global", w: "weak", W: "weak" };
const SPACE = 32;
/** aarch64's modules list `$x` and `$d`, which mark where code and data start. */
const MAPPING_MARK = 36;
const MAX_SYMBOLS = 4_000_000;
const MAX_ALIASES = 64;

/** The text of /proc/kallsyms or System.map. Lines are decoded on request, since there are a hundred thousand. */
export class Kallsyms {
  private readonly text: Buffer;
  private readonly addresses: Float64Array;
  /** Where each symbol's type letter is in the text, in the order of `addresses`. */
  private readonly positions: number[];

  /** Throws what `isDamage` recognises. */
  constructor(bytes: Uint8Array) {
    this.text = bufferOf(bytes);
    const addresses: number[] = [];
    const positions: number[] = [];
    let isSorted = true;
    let previous = -Infinity;
    for (let at = 0; at < bytes.length && addresses.length < MAX_SYMBOLS; at++) {
      let low = 0;
      let high = 0;
      for (; bytes[at] > SPACE; at++) {
        high = (high << 4) | (low >>> 28);
        low = (low << 4) | ((bytes[at] & 15) + (bytes[at] > 57 ? 9 : 0));
      }
      if ((low || high) && bytes[at] === SPACE && bytes[at + 2] === SPACE && bytes[at + 3] !== MAPPING_MARK) {
        const address = fromHalves(low, high);
        if (address < previous) isSorted = false;
        previous = address;
        addresses.push(address);
        positions.push(at + 1);
      }
      at = bytes.indexOf(10, at);
      if (at < 0) break;
    }
    if (addresses.length === 0) throw new FormatError("it shows no addresses (see kernel.kptr_restrict)");
    this.addresses = new Float64Array(addresses);
    this.positions = positions;
    if (isSorted) return;
    const order = addresses.map((_, index) => index).sort((a, b) => addresses[a] - addresses[b]);
    this.addresses.sort();
    this.positions = order.map((index) => positions[index]);
  }

  /** The function that starts last at or before an address, under all of its names. */
  covering(address: Address): KernelSymbol[] {
    const last = lastAtMost(this.addresses, address);
    const found: KernelSymbol[] = [];
    for (let at = last; at > last - MAX_ALIASES && at >= 0 && this.addresses[at] === this.addresses[last]; at--) {
      const symbol = this.functionAt(at);
      if (symbol && !/^_e(init)?text$/.test(symbol.name)) found.push(symbol);
    }
    return found;
  }

  /** Where the first symbol after an address starts. */
  nextAfter(address: Address): Address | undefined {
    return this.addresses[lastAtMost(this.addresses, address) + 1];
  }

  /** The functions of this name, in the kernel and in its modules. */
  named(name: string): KernelSymbol[] {
    const [hashes, wanted] = [this.nameHashes(), hashOfName(Buffer.from(name), 0)];
    const found: KernelSymbol[] = [];
    for (let at = hashes.indexOf(wanted); at >= 0; at = hashes.indexOf(wanted, at + 1)) {
      const symbol = this.functionAt(at);
      if (symbol?.name === name) found.push(symbol);
    }
    return found;
  }

  /** The loadable module of the first symbol at or after an address, and where that symbol is. */
  firstFrom(address: Address): { module?: string; address: Address } | undefined {
    const index = lastAtMost(this.addresses, address - 1) + 1;
    if (index === this.addresses.length) return undefined;
    return { module: this.fieldsAt(index)[2]?.slice(1, -1), address: this.addresses[index] };
  }

  /** Every function, in address order. */
  *functions(): Generator<KernelSymbol> {
    for (let at = 0; at < this.addresses.length; at++) {
      const symbol = this.functionAt(at);
      if (symbol) yield symbol;
    }
  }

  addressOf(name: string): Address | undefined {
    const at = this.text.indexOf(` ${name}${this.text[this.text.indexOf(10) - 1] === 13 ? "\r" : "\n"}`);
    return this.addresses[this.positions.indexOf(at - 1)];
  }

  private functionAt(index: number): KernelSymbol | undefined {
    const [type, name, module] = this.fieldsAt(index);
    if (!name || !BINDINGS[type]) return undefined;
    return { name, address: this.addresses[index], binding: BINDINGS[type], module: module?.slice(1, -1) };
  }

  private fieldsAt(index: number): string[] {
    const end = this.text.indexOf(10, this.positions[index]);
    const line = this.text.toString("utf8", this.positions[index], end < 0 ? undefined : end);
    return line.trim().split(/\s+/);
  }

  /** Several times quicker to make than a map of strings. */
  private readonly nameHashes = lazy(() => new Int32Array(this.positions.map((at) => hashOfName(this.text, at + 2))));
}

function hashOfName(text: Uint8Array, start: number): number {
  let hash = 0;
  for (let at = start; text[at] > SPACE; at++) hash = (Math.imul(hash, 31) + text[at]) | 0;
  return hash;
}
