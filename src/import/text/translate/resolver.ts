import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import type { EventInfo } from "../../../profile/recording-info.ts";
import { highHalf, lowHalf } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { ELIDED, type PrintedFrame, printedFrame, type TextSample, type TextSink } from "../printed.ts";
import { MANGLED } from "./function-index.ts";
import type { TextModules } from "./modules.ts";
import type { NamedBinaries, NamedBinary } from "./named-binaries.ts";
import { type Named, StandIns } from "./stand-ins.ts";

const MOST_REMEMBERED = 1 << 18;

/** Gives lines the module and the address that they lack, where a binary has their names. `Placement` then checks them. */
export class Resolver implements TextSink {
  private readonly resolved = { leaf: new Map<PrintedFrame, PrintedFrame>(), caller: new Map() };
  private readonly named = new Map<PrintedFrame, Named | undefined>();
  private readonly located = new Map<string, PrintedFrame>();
  private readonly standIns: StandIns;
  readonly mapping: TextSink["mapping"] = (record) =>
    this.sink.mapping({ ...record, path: this.binaries.pathOf(record.path) });
  readonly comm: TextSink["comm"] = (...fields) => this.sink.comm(...fields);
  readonly fork: TextSink["fork"] = (...fields) => this.sink.fork(...fields);

  constructor(
    private readonly binaries: NamedBinaries,
    private readonly modules: TextModules,
    private readonly sink: TextSink,
    private readonly events: EventInfo[],
  ) {
    this.standIns = new StandIns(binaries.graph);
  }

  sample(sample: TextSample): void {
    const { form, frames } = sample;
    if (this.binaries.exes.length === 0 && form !== "perf trace" && form !== "bpftrace") {
      this.sink.sample(sample);
      return;
    }
    const first = this.modules.kernelLength(frames);
    const user = frames.slice(first).map((line, at) => this.resolve(line, at === 0 ? "leaf" : "caller"));
    const names = user.map((line) => remember(this.named, line, () => this.nameOf(line)));
    // bcc reads what the kernel's walk of frame pointers gave. Other text may have been unwound.
    const addresses = this.standIns.choose(names, form === "bcc", first === 0 && this.isEntryProbe(sample.event));
    const placed = user.map((line, at) => {
      const [named, address] = [names[at], addresses[at]];
      return named && address !== undefined ? this.at(named.line, named.binary, address, "name") : line;
    });
    this.sink.sample({ ...sample, frames: [...frames.slice(0, first), ...placed] });
  }

  /** `stackcount` on a function, rather than on a tracepoint or a marker. */
  private isEntryProbe(event: number): boolean {
    return /^probe:(?![tu]:)/.test(this.events[event].name);
  }

  private resolve(line: PrintedFrame, role: "leaf" | "caller"): PrintedFrame {
    if (this.named.size > MOST_REMEMBERED) for (const map of [this.named, ...Object.values(this.resolved)]) map.clear();
    return line === ELIDED ? line : remember(this.resolved[role], line, () => this.withPlace(line, role === "leaf"));
  }

  private withPlace(printed: PrintedFrame, isLeaf: boolean): PrintedFrame {
    const { binaries } = this;
    const inModule = (module: string | undefined): PrintedFrame =>
      module === printed.module ? printed : printedFrame({ ...printed, module, raw: false });
    const line = inModule(printed.module && binaries.pathOf(printed.module));
    if (line.inlined || (line.hasAddress && line.module !== undefined)) return line;
    const found = binaries.lookUp(line);
    if (line.hasAddress) return inModule(found?.binary.path);
    const offset = line.symbolOffset;
    if (!found || offset === undefined) return line;
    const { binary, symbols } = found;
    const fits = ({ address, size }: ElfSymbol): boolean =>
      offset <= size && (isLeaf || binary.code.callEndingAt(address + offset) !== undefined);
    const fitting = symbols.length > 1 ? symbols.filter(fits) : symbols;
    return fitting.length === 1 ? this.at(line, binary, fitting[0].address + offset, "offset") : line;
  }

  private nameOf(line: PrintedFrame): Named | undefined {
    const isOnlyName = !line.hasAddress && !line.inlined && line.symbolOffset === undefined;
    const found = isOnlyName ? this.binaries.lookUp(line) : undefined;
    const routine = found?.symbols.length === 1 ? found.binary.code.routineAt(found.symbols[0].address) : undefined;
    if (!found || !routine) return undefined;
    // Repair names the frames that it adds with our demangler, and one function must not get two spellings.
    const { name } = found.symbols[0];
    return { binary: found.binary, routine, line: MANGLED.test(name) ? printedFrame({ ...line, symbol: name }) : line };
  }

  private at(
    line: PrintedFrame,
    { path, code }: NamedBinary,
    address: number,
    derived: "offset" | "name",
  ): PrintedFrame {
    // A return address may be the first byte after the code.
    const offset = code.elf.offsetOfAddress(address) ?? (code.elf.offsetOfAddress(address - 1) ?? -1) + 1;
    return remember(this.located, `${offset} ${derived} ${path}\n${line.symbol}`, () =>
      printedFrame({
        ...line,
        hasAddress: true,
        low: lowHalf(offset) | 0,
        high: highHalf(offset) | 0,
        module: path,
        derived,
      }),
    );
  }
}
