import type { FunctionInput, LocationInput, MappingInput, StringTable } from "pprof-format";
import type { Module } from "../../binary/module.ts";
import type { Results } from "../../judge/results.ts";
import { isVague, type Judgement } from "../../judge/verify/judgement.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { AppearanceCache } from "./appearance-cache.ts";
import { type ExportSettings, marked, namedFramesAt } from "./settings.ts";

const unsigned = (address: number): bigint => BigInt.asUintN(64, BigInt(address));

/** The locations, functions and mappings that pprof's samples refer to. Ids start at 1. */
export class PprofTables {
  readonly locations: LocationInput[] = [];
  readonly functions: FunctionInput[] = [];
  private readonly modules = new Set<Module>();
  private readonly functionIds = new Map<string, number>();
  private readonly syntheticIds = new Map<string, number>();
  private readonly frameIds = new AppearanceCache((stack, at) => this.addFrame(stack, at));

  constructor(
    private readonly results: Results,
    private readonly settings: ExportSettings,
    private readonly strings: StringTable,
  ) {}

  text(text: string): number {
    return this.strings.dedup(printable(text));
  }

  /** Leaf first. */
  locationsOf(stack: Judgement): number[] {
    const ids: number[] = [];
    for (let at = 0; at < stack.length; at++) ids.push(this.frameIds.get(stack, at));
    return ids;
  }

  /** A location that is only a name. */
  synthetic(name: string): number {
    return remember(this.syntheticIds, name, () => this.addLocation({ line: [{ functionId: this.functionId(name) }] }));
  }

  /** pprof takes the first mapping for the program. */
  mappings(): MappingInput[] {
    const rank = ({ kind, path }: Module): number => (kind === "file" && !/\.so\b/.test(path) ? 0 : 1);
    return [...this.modules].sort((a, b) => rank(a) - rank(b)).map((module) => this.mappingOf(module));
  }

  private mappingOf(module: Module): MappingInput {
    const { mapping, path } = module;
    return {
      id: module.id + 1,
      memoryStart: unsigned(mapping?.start ?? 0),
      memoryLimit: unsigned(mapping?.end || -1),
      fileOffset: hasFileOffsets(module) ? unsigned(mapping?.fileOffset ?? 0) : 0,
      filename: this.text(path),
      buildId: this.text(this.results.locator.buildId(module) ?? ""),
      // Otherwise pprof would name the addresses again from local files, and lose the marks.
      hasFunctions: true,
      hasFilenames: true,
      hasLineNumbers: true,
      hasInlineFrames: true,
    };
  }

  /** Every process shares a module's one mapping, so an address is where the first to map it had that code. */
  private addFrame(stack: Judgement, at: number): number {
    const { frames } = this.results.capture;
    const frame = stack.frames[at];
    const module = frames.module(frame);
    const { inline, marks } = this.settings;
    // pprof can tell functions apart by their files, which a frame with no exact place does not give.
    const fileOfFunction = inline ? this.results.names.sourceFrames(frame).at(-1)?.file : undefined;
    const line = namedFramesAt(this.results, stack, at, inline).map(({ name, file, line }) => ({
      functionId: this.functionId(
        name,
        isVague(stack, at) ? fileOfFunction : file,
        marks ? marked(name, stack.origins[at]) : name,
      ),
      line,
    }));
    if (module.kind === "unmapped")
      return this.addLocation({ address: BigInt(`0x${frames.hexDigits(frame, 0)}`), line });
    this.modules.add(module);
    const bias = module.mapping && hasFileOffsets(module) ? module.mapping.start - module.mapping.fileOffset : 0;
    const address = !frames.hasAddress(frame) ? 0 : unsigned(frames.lookupOffset(frame) + bias);
    return this.addLocation({ mappingId: module.id + 1, address, line });
  }

  private addLocation(location: LocationInput): number {
    return this.locations.push({ id: this.locations.length + 1, ...location });
  }

  /** pprof's reports go by the name alone, so a mark is kept in the system name, which `-raw` shows. */
  private functionId(shown: string, file = "", withMark = shown): number {
    const [name, filename, systemName] = [shown, file, withMark === shown ? "" : withMark].map((text) =>
      this.text(text),
    );
    return remember(this.functionIds, `${name} ${filename} ${systemName}`, () =>
      this.functions.push({ id: this.functions.length + 1, name, filename, systemName }),
    );
  }
}

function hasFileOffsets({ kind }: Module): boolean {
  return kind === "file" || kind === "vdso";
}
