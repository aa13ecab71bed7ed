/** What a function's machine code says about how it ends, and where it can be probed. */

import { type Op, OpKind } from "../../arch/arch.ts";
import { Decoder } from "../../arch/x86/decoder.ts";
import { Control } from "../../arch/x86/opcodes.ts";
import type { Address } from "../../util/address.ts";
import { inRanges, type Range } from "../probe/model.ts";
import { cfaAt } from "../probe/places.ts";
import type { Target } from "../probe/target.ts";

const MAX_FUNCTION_BYTES = 4 << 20;
const MAX_FOLLOWED = 32;
/** x86 uprobes refuse the lock prefix and these segment prefixes, and some kernels misread VEX and EVEX instructions. */
const UNPROBEABLE_FIRST_BYTES = [0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62];

export class Flow {
  readonly returns: Address[];
  /** Where it jumps in place of returning; undefined for a jump through a pointer. */
  readonly tailCalls: (Address | undefined)[];
  readonly loopsToEntry: boolean;
  private readonly jumpTargets: Set<Address | undefined>;

  constructor(
    private readonly target: Target,
    private readonly ranges: Range[],
    entry: Address,
  ) {
    const ops = ranges.flatMap(([address, end]) => {
      const bytes = target.elf.bytesAtAddress(address, Math.min(end - address, MAX_FUNCTION_BYTES));
      return target.arch.scan({ bytes, address, gotBase: 0 });
    });
    const jumps = ops.filter(({ kind }) => kind === OpKind.Jump || kind === OpKind.Branch);
    this.returns = ops.filter(({ kind }) => kind === OpKind.Return).map(({ start }) => start);
    this.tailCalls = jumps.filter((jump) => this.leaves(jump)).map((jump) => (jump.certain ? jump.target : undefined));
    this.jumpTargets = new Set(jumps.map((jump) => jump.target));
    this.loopsToEntry = this.jumpTargets.has(entry);
  }

  /** The first instruction from an address that takes a probe and that runs exactly when the address does. */
  probeableFrom(start: Address): Address | undefined {
    const { arch, elf } = this.target;
    let address = start;
    while (arch.name !== "aarch64") {
      const bytes = elf.bytesAtAddress(address, 15);
      if (!UNPROBEABLE_FIRST_BYTES.includes(bytes[bytes[0] === 0x66 ? 1 : 0])) break;
      address += straightLength(bytes, arch.wordSize);
      if (!inRanges(this.ranges, address) || this.jumpTargets.has(address)) return undefined;
    }
    return address;
  }

  private leaves(jump: Op): boolean {
    if (jump.target !== undefined && jump.certain) return !inRanges(this.ranges, jump.target);
    // While the function still has a frame, a jump through a pointer is a `switch` or a computed goto.
    const { stackPointer, pushed } = this.target.registers;
    const cfa = cfaAt(this.target.unwind, jump.start);
    return !cfa || (cfa.register === stackPointer && cfa.offset === pushed);
  }
}

/** The length of an x86 instruction that goes on to the next; NaN for any other. */
function straightLength(bytes: Uint8Array, wordSize: number): number {
  const decoder = new Decoder(bytes, wordSize);
  return decoder.next() && decoder.control === Control.Next ? decoder.end : Number.NaN;
}

/** The return instructions of the functions in this binary that tail calls lead to, directly or in turn. */
export function returnsAfter(target: Target, tailCalls: (Address | undefined)[]): Address[] {
  const reached = new Set(tailCalls);
  const returns: Address[] = [];
  for (const address of reached) {
    const code = address === undefined || reached.size > MAX_FOLLOWED ? undefined : target.unwind.fdeAt(address);
    if (!code) continue;
    const flow = new Flow(target, [[code.start, code.end]], code.start);
    returns.push(...flow.returns);
    for (const next of flow.tailCalls) reached.add(next);
  }
  return returns;
}
