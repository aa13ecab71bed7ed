import type { FrameId } from "../../binary/frames.ts";
import type { FrameNames } from "../../binary/symbolize/frame-names.ts";
import type { SourceFrame } from "../../binary/symbolize/symbolizer.ts";
import { NO_STACK_NAME, NONE, type Profile } from "../../profile/profile.ts";
import { type Row, rowsOf, tableOfRows } from "../../profile/tables.ts";
import { withoutCloneSuffix } from "../../util/clones.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Detail } from "./detail.ts";
import { type Body, identify } from "./namesakes.ts";

/** The module that a function is in. Modules with one path, such as a file that was replaced, count as one. */
export interface Home {
  module: number;
  path: string;
}

/** All the code with one name in one module or script. */
interface Namesakes {
  row: Pick<Row<"functions">, "name" | "module" | "script" | "package">;
  /** By where a symbol starts, or where inlined code was defined. */
  bodies: Map<number | string, NumberedBody>;
}

interface NumberedBody extends Body {
  id: number;
  otherNames: readonly string[];
}

/** Fills the tables of texts, functions and locations. This alone decides what counts as the same function. */
export class ProfileNames {
  private readonly texts: Map<string, number>;
  private readonly functions: Partial<Row<"functions">>[];
  /** Until the end, the `function` of a new row is a body's id. */
  private readonly locations: Row<"locations">[];
  private readonly firstNewLocation: number;
  private readonly namesakeIds = new TupleTable();
  private readonly namesakes: Namesakes[] = [];
  private bodies = 0;
  /** Names without their clone suffixes. */
  private readonly plainNames = new Map<string, number>();
  /** The body that each description of an inlined function stood for, and where. */
  private readonly inlinedBodies = new Map<object, { path: string; id: number }>();
  private readonly locationIds = new TupleTable();
  private readonly sourceIds = new TupleTable();

  /** All that an earlier profile has keeps its id. */
  constructor(earlier?: Profile) {
    this.texts = new Map((earlier?.texts ?? [""]).map((text, id) => [text, id]));
    this.functions = earlier ? rowsOf("functions", earlier.functions) : [{ name: this.textId(NO_STACK_NAME) }];
    this.locations = earlier
      ? rowsOf("locations", earlier.locations)
      : [{ function: 0, name: 0, file: 0, line: 0, inlinedInto: NONE }];
    this.firstNewLocation = this.locations.length;
  }

  textId(text = ""): number {
    return this.texts.get(text) ?? remember(this.texts, text, () => this.texts.size);
  }

  /** A frame's innermost location. */
  locate(frame: FrameId, home: Home, names: FrameNames, detail: Detail["names"]): number {
    const label = names.label(frame);
    let [location, body] = [NONE, NONE];
    for (const source of sourcesOf(frame, names, detail)) {
      // Inlined code with no name counts in the function around it.
      if (location === NONE)
        body = this.physicalBody(this.namesakesOf(source.name || label, home, source), frame, names).id;
      else if (source.name) body = this.inlinedBodyOf(source, source.name, home, detail === "inlined");
      location = this.locationOf(body, source, location);
    }
    return location;
  }

  /** The location of a row that stands for many functions, such as `(garbage collector)`. */
  locateGroup(name: string, home: Home): number {
    return this.locationOf(this.inlinedBody(this.namesakesOf(name, home, {}), {}).id, { name }, NONE);
  }

  /** Call it once, when all frames are located. */
  tables(): Pick<Profile, "texts" | "functions" | "locations"> {
    const { functions, locations } = this;
    const functionOfBody: number[] = [];
    for (const { row, bodies } of this.namesakes) {
      const all = [...bodies.values()];
      const ids = new Map<string, number>();
      for (const [at, { key, definedAt }] of identify(all).entries()) {
        const id = remember(ids, key, () => functions.push({ ...row }) - 1);
        functionOfBody[all[at].id] = id;
        functions[id].file ||= this.textId(definedAt?.file);
        functions[id].line ||= definedAt?.line;
        functions[id].column ||= definedAt?.column;
        functions[id].otherNames ||= this.textId(all[at].otherNames.join("\n"));
      }
    }
    for (const location of locations.slice(this.firstNewLocation))
      location.function = functionOfBody[location.function];
    return {
      texts: [...this.texts.keys()],
      functions: tableOfRows("functions", functions),
      locations: tableOfRows("locations", locations),
    };
  }

  /** `recurs`: the same object will be given for the function's other copies. */
  private inlinedBodyOf(source: Omit<SourceFrame, "inlined">, name: string, home: Home, recurs: boolean): number {
    const known = recurs ? this.inlinedBodies.get(source) : undefined;
    if (known?.path === home.path) return known.id;
    const { id } = this.inlinedBody(this.namesakesOf(name, home, source), source);
    if (recurs) this.inlinedBodies.set(source, { path: home.path, id });
    return id;
  }

  private namesakesOf(
    fullName: string,
    { module, path }: Home,
    source: Pick<SourceFrame, "script" | "package">,
  ): Namesakes {
    const { script } = source;
    const name = script
      ? this.textId(fullName)
      : remember(this.plainNames, fullName, () => this.textId(withoutCloneSuffix(fullName)));
    const id = this.namesakeIds.intern(name, this.textId(script ?? path), 0);
    this.namesakes[id] ??= {
      row: { name, module, script: this.textId(script), package: this.textId(source.package) },
      bodies: new Map(),
    };
    return this.namesakes[id];
  }

  private physicalBody({ bodies }: Namesakes, frame: FrameId, names: FrameNames): NumberedBody {
    const found = names.symbol(frame);
    if (!found?.stored) return this.inlinedBody({ bodies }, names.physicalFunction(frame));
    const { start, otherNames, ...symbol } = found.stored;
    return remember(bodies, start, () => ({
      id: this.bodies++,
      symbol,
      otherNames,
      definition: () => names.definition(frame),
    }));
  }

  /** Or any other code that no symbol stands for. */
  private inlinedBody(
    { bodies }: Pick<Namesakes, "bodies">,
    { definedAt }: Pick<SourceFrame, "definedAt">,
  ): NumberedBody {
    const key = definedAt ? `${definedAt.line} ${definedAt.column} ${definedAt.file}` : "";
    return remember(bodies, key, () => ({ id: this.bodies++, otherNames: [], definition: () => definedAt }));
  }

  private locationOf(body: number, source: Omit<SourceFrame, "inlined">, inlinedInto: number): number {
    const [name, file, line] = [this.textId(source.name), this.textId(source.file), source.line ?? 0];
    const id =
      this.firstNewLocation + this.locationIds.intern(this.sourceIds.intern(body, file, line), inlinedInto, name);
    this.locations[id] ??= { function: body, name, file, line, inlinedInto };
    return id;
  }
}

/** Outermost first. */
function sourcesOf(frame: FrameId, names: FrameNames, detail: Detail["names"]): Omit<SourceFrame, "inlined">[] {
  if (detail === "lines") return names.sourceFrames(frame).toReversed();
  const hasInlined = detail === "inlined" || names.wasRead(frame);
  return [names.physicalFunction(frame), ...(hasInlined ? names.inlinedFunctions(frame) : [])];
}
