import { basename } from "node:path";
import { remember } from "../../util/memo.ts";
import type { Sites } from "../code/sites.ts";
import { type FrameId, type FrameTable, Role } from "../frames.ts";
import type { SourceLine } from "../runtimes/memory/reader.ts";
import type { CodeName } from "../runtimes/runtime.ts";
import type { Definition, FoundSymbol, SourceFrame, Symbolizer } from "./symbolizer.ts";

/** Names frames from their binaries, or else as text printed them. A binary that was rejected names nothing. */
export class FrameNames {
  private readonly symbols = new Map<FrameId, FoundSymbol | undefined>();
  private readonly sources = new Map<FrameId, SourceFrame[]>();

  constructor(
    private readonly frames: FrameTable,
    private readonly sites: Sites,
    readonly symbolizer: Symbolizer,
  ) {}

  /** The physical function, from symbol tables alone. `distance` is to the lookup offset. */
  symbol(frame: FrameId): FoundSymbol | undefined {
    return remember(this.symbols, frame, () => {
      const found = this.symbolAsGiven(frame);
      return found && { ...found, name: this.codeName(frame)?.name ?? found.name };
    });
  }

  /** What a runtime's name for the frame's code says. */
  codeName(frame: FrameId): CodeName | undefined {
    return this.frames.module(frame).kind === "jit" ? this.sites.of(frame).jit?.name : undefined;
  }

  wasRead(frame: FrameId): boolean {
    return this.frames.printed.get(frame)?.read !== undefined;
  }

  private symbolAsGiven(frame: FrameId): FoundSymbol | undefined {
    const { module, epoch } = this.frames.image(frame);
    const printed = this.frames.printed.get(frame);
    const asPrinted = printed?.symbol
      ? { name: printed.symbol, distance: printed.distance ?? 0, named: true }
      : undefined;
    if (!this.canLookUp(frame)) return asPrinted;
    const found = this.symbolizer.symbol(module, this.frames.lookupOffset(frame), epoch);
    return found?.named ? found : (this.fromCode(frame) ?? asPrinted ?? found);
  }

  /** Innermost first; the last is the physical function. */
  sourceFrames(frame: FrameId): SourceFrame[] {
    return remember(this.sources, frame, () => {
      const { module, epoch } = this.frames.image(frame);
      const printed = this.frames.printed.get(frame);
      if (printed?.read)
        return printed.read.lines.map((source, index, all) => ({
          ...{ ...identityOf(source), file: source.file, line: source.line },
          inlined: index < all.length - 1,
        }));
      const found = this.canLookUp(frame) ? this.symbolizer.frames(module, this.frames.lookupOffset(frame), epoch) : [];
      const physical = found.at(-1);
      const own = this.physicalFunction(frame);
      if (own.script && !physical?.file && !printed?.file) return [{ ...own, file: own.script, inlined: false }];
      if (physical && (!printed || physical.file)) return [...found.slice(0, -1), { ...physical, ...own }];
      const inlined = (printed?.inlined ?? []).map((source) => ({ ...source, inlined: true }));
      return [...inlined, { ...own, file: printed?.file, line: printed?.line, inlined: false }];
    });
  }

  /** The `sourceFrames` that are inlined, outermost first, without the cost of finding lines. */
  inlinedFunctions(frame: FrameId): readonly Omit<SourceFrame, "inlined">[] {
    const { frames } = this;
    if (frames.printed.has(frame) || frames.module(frame).kind === "jit")
      return this.sourceFrames(frame).slice(0, -1).reverse();
    if (!this.canLookUp(frame)) return [];
    return this.symbolizer.inlinedFunctions(frames.module(frame), frames.lookupOffset(frame));
  }

  /** What is known of the physical function without its debug information. */
  physicalFunction(frame: FrameId): Omit<SourceFrame, "inlined"> {
    const source = this.codeName(frame);
    return source ? identityOf(source) : { name: this.symbol(frame)?.name };
  }

  /** Of the physical function, by the debug information. */
  definition(frame: FrameId): Definition | undefined {
    return this.sourceFrames(frame).at(-1)?.definedAt;
  }

  /** The function's name, or else the module's in brackets, so that nameless samples still group together. */
  label(frame: FrameId): string {
    const { path, kind } = this.frames.module(frame);
    const name = this.symbol(frame)?.name;
    if (name !== undefined) return name;
    // perf report shows an address, and no module, where it found no name.
    if (kind === "special" && path === "[unknown]" && this.frames.printed.get(frame)?.address === "unplaced") {
      return `0x${this.frames.hexDigits(frame, 0)}`;
    }
    return path.startsWith("[") ? path : `[${kind === "jit" ? "JIT code" : basename(path)}]`;
  }

  /** For what symbol tables miss: stripped Go functions and V8's builtins, and return addresses that are a function's first byte. */
  private fromCode(frame: FrameId): FoundSymbol | undefined {
    const { code, routine, address, role, call, isJunk } = this.sites.of(frame);
    if (!code || isJunk) return undefined;
    const { module } = this.frames.image(frame);
    const planted =
      role === Role.Return && !call ? this.symbolizer.symbol(module, this.frames.offset(frame)) : undefined;
    if (planted?.named) return { ...planted, distance: planted.distance - role };
    const name =
      routine && (code.isGo || code.symbols.fromProcess?.(routine.start)) ? code.namesAt(routine.start)[0] : undefined;
    return name && routine ? { name, distance: address - role - routine.start, named: true } : undefined;
  }

  private canLookUp(frame: FrameId): boolean {
    const module = this.frames.module(frame);
    const printed = this.frames.printed.get(frame);
    if (module.kind === "unmapped" || module.kind === "special") return false;
    // The text's kernel and JIT code were another machine's, or another moment's.
    if (printed && (printed.address !== "placed" || module.kind === "kernel" || module.kind === "jit")) return false;
    const binary = this.sites.binaries.of(module);
    return binary.status !== "wrong" || binary.reason === undefined;
  }
}

function identityOf({ name, file, definedAt, package: home }: SourceLine): Omit<SourceFrame, "inlined"> {
  return { name, script: file, package: home, definedAt: file && definedAt ? { file, ...definedAt } : undefined };
}
