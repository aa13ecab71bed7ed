/** What a function's machine code says about how it ends, and where it can be probed. */

import { OpKind } from "../../../binary/arch/arch.ts";
import { type Code, isTailJump } from "../../../binary/code/routine.ts";
import type { Address } from "../../../util/address.ts";
import type { KprobeRules } from "../probe/kprobe-rules.ts";
import { inRanges, type Range } from "../probe/model.ts";

const MAX_FUNCTION_BYTES = 4 << 20;
const MAX_FOLLOWED = 32;
const LONGEST_INSTRUCTION = 15;

export class Flow {
  readonly returns: Address[];
  /** Where it jumps in place of returning; undefined for a jump through a pointer. */
  readonly tailCalls: (Address | undefined)[];
  readonly loopsToEntry: boolean;
  private readonly jumpTargets: Set<Address | undefined>;

  constructor(
    private readonly code: Code,
    private readonly ranges: Range[],
    entry: Address,
  ) {
    const ops = ranges.flatMap(([start, end]) =>
      code.arch.scan(code.range(start, Math.min(end - start, MAX_FUNCTION_BYTES))),
    );
    const jumps = ops.filter(({ kind }) => kind === OpKind.Jump || kind === OpKind.Branch);
    this.returns = ops.filter(({ kind }) => kind === OpKind.Return).map(({ start }) => start);
    this.tailCalls = jumps
      .filter((jump) => isTailJump(code, jump, (address) => inRanges(ranges, address)))
      .map((jump) => (jump.certain ? jump.target : undefined));
    this.jumpTargets = new Set(jumps.map((jump) => jump.target));
    this.loopsToEntry = this.jumpTargets.has(entry);
  }

  /** The first instruction from an address that takes a probe and that runs exactly when the address does. */
  probeableFrom(start: Address, kprobes?: KprobeRules): Address | undefined {
    const { code } = this;
    for (let address = start; ; ) {
      const skipped =
        kprobes?.bytesToSkip(address) ?? code.arch.probes.bytesToSkip(code.range(address, LONGEST_INSTRUCTION));
      if (skipped === 0) return kprobes?.obstacleAt(address) ? undefined : address;
      address += skipped;
      if (!inRanges(this.ranges, address) || this.jumpTargets.has(address)) return undefined;
    }
  }
}

/** The return instructions of the functions in this binary that tail calls lead to, directly or in turn. */
export function returnsAfter(code: Code, tailCalls: (Address | undefined)[]): Address[] {
  const reached = new Set(tailCalls);
  const returns: Address[] = [];
  for (const address of reached) {
    const entry = address === undefined || reached.size > MAX_FOLLOWED ? undefined : code.tables.functionAt(address);
    if (!entry) continue;
    const flow = new Flow(code, [[entry.start, entry.end]], entry.start);
    returns.push(...flow.returns);
    for (const next of flow.tailCalls) reached.add(next);
  }
  return returns;
}
