import type { FrameId } from "../../binary/frames.ts";
import type { FrameNames } from "../../binary/symbolize/frame-names.ts";
import type { SourceFrame } from "../../binary/symbolize/symbolizer.ts";
import { NO_STACK_NAME, NONE, type Profile } from "../../profile/profile.ts";
import { type Row, tableOfRows } from "../../profile/tables.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Detail } from "./detail.ts";

/** The module that a function is in. Modules with one path, such as a file that was replaced, count as one. */
export interface Home {
  module: number;
  path: string;
}

/** Fills the tables of texts, functions and locations. This alone decides what counts as the same function. */
export class ProfileNames {
  private readonly texts: Map<string, number>;
  private readonly functions: Row<"functions">[] = [];
  private readonly functionIds = new TupleTable();
  private readonly locations: Row<"locations">[] = [];
  private readonly locationIds = new TupleTable();
  private readonly sourceIds = new TupleTable();

  /** The texts that are given keep their ids. */
  constructor(texts: readonly string[] = [""]) {
    this.texts = new Map(texts.map((text, id) => [text, id]));
    this.locationOf(this.functionOf(NO_STACK_NAME, { module: 0, path: "[unknown]" }), {}, NONE, true);
  }

  textId(text = ""): number {
    return this.texts.get(text) ?? remember(this.texts, text, () => this.texts.size);
  }

  /** A frame's innermost location. */
  locate(frame: FrameId, home: Home, names: FrameNames, detail: Detail["names"]): number {
    const label = names.label(frame);
    const script = names.codeName(frame)?.file;
    let location = NONE;
    for (const source of sourcesOf(frame, names, detail)) {
      location = this.locationOf(this.functionOf(source.name || label, home, script), source, location, !source.name);
    }
    return location;
  }

  functionOf(name: string, { module, path }: Home, script?: string): number {
    const id = this.functionIds.intern(this.textId(name), this.textId(script ?? path), 0);
    this.functions[id] ??= { name: this.textId(name), module, script: this.textId(script) };
    return id;
  }

  locationOf(fn: number, source: Pick<SourceFrame, "file" | "line">, inlinedInto: number, isNameless: boolean): number {
    const [file, line] = [this.textId(source.file), source.line ?? 0];
    const id = this.locationIds.intern(this.sourceIds.intern(fn, file, line), inlinedInto, Number(isNameless));
    this.locations[id] ??= { function: fn, file, line, inlinedInto, isNameless: Number(isNameless) };
    return id;
  }

  tables(): Pick<Profile, "texts" | "functions" | "locations"> {
    return {
      texts: [...this.texts.keys()],
      functions: tableOfRows("functions", this.functions),
      locations: tableOfRows("locations", this.locations),
    };
  }
}

/** Outermost first. */
function sourcesOf(frame: FrameId, names: FrameNames, detail: Detail["names"]): Omit<SourceFrame, "inlined">[] {
  if (detail === "lines") return names.sourceFrames(frame).toReversed();
  const inlined = detail === "inlined" ? names.inlinedNames(frame) : [];
  return [names.symbol(frame)?.name, ...inlined].map((name) => ({ name }));
}
