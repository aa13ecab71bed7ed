import type { FunctionInput, LocationInput, MappingInput, StringTable } from "pprof-format";
import { hasFlag, locationsOf, offsetOf } from "../../profile/frames.ts";
import type { Profile, ProfileModule } from "../../profile/profile.ts";
import { functionsAt, hexDigitsOf } from "../../query/shown-frames.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type ExportSettings, marked } from "./settings.ts";

const unsigned = (address: number): bigint => BigInt.asUintN(64, BigInt(address));

/** The locations, functions and mappings that pprof's samples refer to. Ids start at 1. */
export class PprofTables {
  readonly locations: LocationInput[] = [];
  readonly functions: FunctionInput[] = [];
  private readonly modules = new Set<number>();
  private readonly functionIds = new Map<string, number>();
  private readonly syntheticIds = new Map<string, number>();
  private readonly frameIds = new Map<number, number>();

  constructor(
    private readonly profile: Profile,
    private readonly settings: ExportSettings,
    private readonly strings: StringTable,
  ) {}

  text(text: string): number {
    return this.strings.dedup(printable(text));
  }

  locationOf(judged: number): number {
    return this.frameIds.get(judged) ?? remember(this.frameIds, judged, () => this.addFrame(judged));
  }

  /** A location that is only a name. */
  synthetic(name: string): number {
    return remember(this.syntheticIds, name, () => this.addLocation({ line: [{ functionId: this.functionId(name) }] }));
  }

  /** pprof takes the first mapping for the program. */
  mappings(): MappingInput[] {
    const { modules } = this.profile;
    const rank = ({ kind, path }: ProfileModule): number => (kind === "file" && !/\.so\b/.test(path) ? 0 : 1);
    return [...this.modules]
      .sort((a, b) => rank(modules[a]) - rank(modules[b]))
      .map((module) => this.mappingOf(module));
  }

  private mappingOf(id: number): MappingInput {
    const module = this.profile.modules[id];
    const { mapping, path, buildId } = module;
    return {
      id: id + 1,
      memoryStart: unsigned(mapping?.start ?? 0),
      memoryLimit: unsigned(mapping?.end || -1),
      fileOffset: hasFileOffsets(module) ? unsigned(mapping?.fileOffset ?? 0) : 0,
      filename: this.text(path),
      buildId: this.text(buildId ?? ""),
      // Otherwise pprof would name the addresses again from local files, and lose the marks.
      hasFunctions: true,
      hasFilenames: true,
      hasLineNumbers: true,
      hasInlineFrames: true,
    };
  }

  /** Every process shares a module's one mapping, so an address is where the first to map it had that code. */
  private addFrame(judged: number): number {
    const { profile, settings } = this;
    const [frame, origin] = [profile.judgedFrames.frame[judged], profile.judgedFrames.origin[judged]];
    const moduleId = profile.frames.module[frame];
    const module = profile.modules[moduleId];
    // pprof can tell functions apart by their files, which a frame with no exact place does not give.
    const [outermost] = locationsOf(profile, frame).slice(-1);
    const fileOfFunction = settings.inline ? profile.texts[profile.locations.file[outermost]] : undefined;
    const line = functionsAt(profile, judged, settings).map(({ name, file, line, inlined }) => ({
      functionId: this.functionId(name, inlined ? file : fileOfFunction, settings.marks ? marked(name, origin) : name),
      line,
    }));
    if (module.kind === "unmapped")
      return this.addLocation({ address: BigInt(`0x${hexDigitsOf(profile, frame)}`), line });
    this.modules.add(moduleId);
    const bias = module.mapping && hasFileOffsets(module) ? module.mapping.start - module.mapping.fileOffset : 0;
    const instruction = offsetOf(profile, frame) - Number(hasFlag(profile, frame, "Return"));
    const address = hasFlag(profile, frame, "NoAddress") ? 0 : unsigned(instruction + bias);
    return this.addLocation({ mappingId: moduleId + 1, address, line });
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

function hasFileOffsets({ kind }: ProfileModule): boolean {
  return kind === "file" || kind === "vdso";
}
