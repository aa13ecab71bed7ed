import { remember } from "../../../util/memo.ts";
import { TupleTable } from "../../../util/tuple-table.ts";
import { ELIDED, GAP, type PrintedFrame, printedFrame, UNKNOWN } from "../printed.ts";

/** The distinct frame lines of a text. Each line's `slot` is its id. */
export class LineTable {
  /** All but junk. `ELIDED` is the first. */
  readonly all: PrintedFrame[] = [ELIDED];
  private readonly ids = new TupleTable();
  /** Junk can run to millions of addresses, so it gets no objects. Its ids count down from -2. */
  private readonly junk = new TupleTable();
  private readonly wordings = new Map<string, PrintedFrame>();

  intern(line: PrintedFrame): number {
    if (line.slot === -1) line.slot = this.idOf(line);
    return line.slot;
  }

  private idOf(line: PrintedFrame): number {
    if (isJunk(line)) return -2 - this.junk.intern(line.low, line.high, 0);
    // No function is at address 0: that is how our own script export shows a frame that had no address, or a gap.
    if (line.low !== 0 || line.high !== 0 || !line.hasAddress || line.symbol === undefined) return this.add(line);
    return line.symbol === GAP ? 0 : this.add({ ...line, hasAddress: false });
  }

  get(id: number): PrintedFrame {
    if (id >= 0) return this.all[id];
    const [low, high] = [this.junk.first(-2 - id), this.junk.second(-2 - id)];
    return printedFrame({ hasAddress: true, low, high, module: UNKNOWN });
  }

  private add(line: PrintedFrame): number {
    // The lines of one function share one copy of its name, which in C++ can be kilobytes long.
    const key = `${+line.hasAddress}${+line.raw}${+line.kernel}${+line.user}${+line.inlined}${line.derived}${line.module}\n${line.source}\n${line.symbol}`;
    const first = remember(this.wordings, key, () => ({ ...line, slot: this.wordings.size }));
    const [low, high] = line.hasAddress ? [line.low, line.high] : [line.symbolOffset ?? -1, 0];
    const slot = this.ids.intern(low, high, first.slot) + 1;
    if (slot === this.all.length) {
      const { symbol, module, source } = first;
      this.all.push(Object.assign(printedFrame(line), { symbol, module, source, slot }));
    }
    return slot;
  }
}

function isJunk(line: PrintedFrame): boolean {
  return line.module === UNKNOWN && line.hasAddress && line.symbol === undefined && !line.kernel && !line.inlined;
}
