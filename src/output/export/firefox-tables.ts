/** One thread's stacks, frames, functions and texts in the Firefox Profiler's processed format. */
import { hasFlag, instructionOffsetOf, judgedFramesOf } from "../../profile/frames.ts";
import { NO_STACK_NAME, Position, type Profile } from "../../profile/profile.ts";
import { Evidence, isAdded, isTrusted } from "../../profile/verdicts.ts";
import { CallTree, ROOT } from "../../query/call-tree.ts";
import { causeRootOf, functionsAt } from "../../query/shown-frames.ts";
import { remember } from "../../util/memo.ts";
import { basename, printable } from "../../util/text.ts";
import type { ExportSettings } from "./settings.ts";

/** The grey one is the default. */
export const CATEGORIES = [
  { name: "Other", color: "grey" },
  { name: "User", color: "yellow" },
  { name: "Kernel", color: "orange" },
  { name: "Doubtful", color: "red" },
  { name: "Added", color: "purple" },
  { name: "Asleep", color: "lightblue" },
  { name: "Waiting for a CPU", color: "magenta" },
] as const;
export type Category = (typeof CATEGORIES)[number]["name"];

const LIBRARY_RESOURCE = 1;

export const categoryIndex = (name: Category): number => CATEGORIES.findIndex((each) => each.name === name);

/** Rows as the format has them: an array for each column. */
export class Table<Column extends string> {
  private readonly columns: Record<Column, unknown[]>;
  private readonly ids = new Map<string | number, number>();
  length = 0;

  constructor(private readonly names: readonly Column[]) {
    this.columns = Object.fromEntries(names.map((name) => [name, []])) as unknown as Record<Column, unknown[]>;
  }

  /** What the row leaves out is null. */
  add(row: Partial<Record<Column, unknown>>): number {
    for (const name of this.names) this.columns[name].push(row[name] ?? null);
    return this.length++;
  }

  once(key: string | number, make: () => Partial<Record<Column, unknown>>): number {
    return remember(this.ids, key, () => this.add(make()));
  }

  toJSON(): object {
    return { length: this.length, ...this.columns };
  }
}

export class ThreadTables {
  private readonly strings = new Map<string, number>();
  private readonly tree = new CallTree();
  private readonly frames = new Table([
    "address",
    "inlineDepth",
    "category",
    "subcategory",
    "func",
    "nativeSymbol",
    "innerWindowID",
    "line",
    "column",
  ]);
  private readonly functions = new Table([
    "name",
    "isJS",
    "relevantForJS",
    "resource",
    "fileName",
    "lineNumber",
    "columnNumber",
  ]);
  private readonly resources = new Table(["lib", "name", "host", "type"]);
  private readonly symbols = new Table(["libIndex", "address", "name", "functionSize"]);
  private readonly framesOfJudged = new Map<number, number[]>();
  private readonly stacksOfTraces = new Map<number, number>();

  /** Each module is the library with its index. `nameOf` tells namesakes apart. */
  constructor(
    private readonly profile: Profile,
    private readonly settings: ExportSettings,
    private readonly nameOf: (functionId: number) => string,
  ) {}

  string(text: string): number {
    return remember(this.strings, text, () => this.strings.size);
  }

  stackOf(trace: number): number {
    return remember(this.stacksOfTraces, trace, () => {
      const { profile, settings } = this;
      const cause =
        settings.causeRoot && causeRootOf(profile.outcomes[profile.traces[`${settings.view}Outcome`][trace]]);
      const frames = judgedFramesOf(profile, profile.traces[`${settings.view}Stack`][trace])
        .reverse()
        .flatMap((judged) => remember(this.framesOfJudged, judged, () => this.framesOf(judged)));
      const root = cause ? this.tree.child(ROOT, this.label(cause, "Doubtful")) : ROOT;
      return this.tree.descend(root, frames.length > 0 ? frames : [this.label(NO_STACK_NAME, "Other")]) - 1;
    });
  }

  toJSON(): object {
    const { tree } = this;
    const stacks = new Table(["prefix", "frame"]);
    for (let node = 1; node < tree.size; node++)
      stacks.add({ prefix: tree.parent(node) === ROOT ? null : tree.parent(node) - 1, frame: tree.label(node) });
    return {
      stackTable: stacks,
      frameTable: this.frames,
      funcTable: this.functions,
      resourceTable: this.resources,
      nativeSymbols: this.symbols,
      stringArray: [...this.strings.keys()].map(printable),
    };
  }

  private label(name: string, category: Category): number {
    const func = this.functions.once(name, () => ({
      name: this.string(name),
      isJS: false,
      relevantForJS: false,
      resource: -1,
    }));
    return this.frames.once(name, () => ({
      address: -1,
      inlineDepth: 0,
      category: categoryIndex(category),
      subcategory: 0,
      func,
    }));
  }

  /** Outermost first. */
  private framesOf(judged: number): number[] {
    const { profile } = this;
    const frame = profile.judgedFrames.frame[judged];
    const module = profile.frames.module[frame];
    const category = categoryIndex(categoryOf(profile, judged));
    const shown = functionsAt(profile, judged, this.settings).reverse();
    // The viewer takes inlined frames to be one piece of machine code if they share a symbol.
    const start = instructionOffsetOf(profile, frame) - profile.frames.distance[frame];
    const isPlaced =
      profile.modules[module].kind === "file" && !hasFlag(profile, frame, "NoAddress") && start >= 0 && start < 2 ** 31;
    const nativeSymbol =
      shown.length > 0 && isPlaced
        ? this.symbols.once(`${module} ${start}`, () => ({
            libIndex: module,
            address: start,
            name: this.string(shown[0].symbol ?? shown[0].name),
          }))
        : undefined;
    return shown.map(({ id, file, line }, inlineDepth) => {
      const { func, fileName } = this.functionOf(id, file);
      // A function has one file there, so a line of another would point at the wrong text.
      const row = {
        address: -1,
        inlineDepth,
        category,
        subcategory: 0,
        func,
        nativeSymbol,
        line: file === fileName ? line : undefined,
      };
      return this.frames.once(`${func} ${inlineDepth} ${category} ${nativeSymbol} ${row.line}`, () => row);
    });
  }

  private readonly files = new Map<number, string | undefined>();

  private functionOf(id: number, file: string | undefined): { func: number; fileName: string | undefined } {
    const { functions, modules, texts } = this.profile;
    const fileName = remember(this.files, id, () => file ?? (texts[functions.file[id]] || undefined));
    const module = functions.module[id];
    const func = this.functions.once(id, () => ({
      name: this.string(this.nameOf(id)),
      // That is the viewer's word for a script's function, which it can show without the native ones.
      isJS: functions.script[id] !== 0,
      relevantForJS: false,
      resource: this.resources.once(module, () => ({
        lib: module,
        name: this.string(basename(modules[module].path)),
        type: LIBRARY_RESOURCE,
      })),
      fileName: fileName && this.string(fileName),
      lineNumber: functions.line[id] || undefined,
    }));
    return { func, fileName };
  }
}

function categoryOf(
  { judgedFrames: { origin, evidence, position, blames }, blames: lists }: Profile,
  judged: number,
): Category {
  if (isAdded(origin[judged])) return "Added";
  const isBlamed = lists[blames[judged]].some(({ verdict }) => !isTrusted(verdict));
  if (isBlamed || evidence[judged] === Evidence.Refuted || position[judged] & Position.Disbelieved) return "Doubtful";
  return position[judged] & Position.Kernel ? "Kernel" : "User";
}
