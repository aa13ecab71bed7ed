/** Names and places of JavaScript functions. Of a script's text, only where its lines start is kept. */
import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import { expect } from "../memory/memory.ts";
import type { MappedScript, SourceLine } from "../memory/reader.ts";
import { type Heap, isReference } from "./heap.ts";
import type { Layout } from "./layout.ts";
import { describeFunction, mappedScriptOf, pathOf } from "./names.ts";

export interface Script {
  file: string;
  lineStarts: number[];
  /** Where its text starts in its file. */
  lineOffset: number;
  columnOffset: number;
}

export interface JsFunction {
  source: SourceLine;
  script: Script;
}

const ScriptField = { Source: 8, Name: 16, LineOffset: 24, ColumnOffset: 32, Id: 64 } as const;
const LOCAL_COUNT = 24;
/** A scope with this many variables keeps their names in a table of their own. */
const MANY_LOCALS = 75;
const LINE_END = /\r\n?|[\n\u2028\u2029]/g;

function placeOf(
  { lineStarts, lineOffset, columnOffset }: Script,
  offset: number,
): { line: number; column: number } | undefined {
  const index = lastAtMost(lineStarts, offset);
  if (index < 0) return undefined;
  return { line: index + 1 + lineOffset, column: offset - lineStarts[index] + 1 + (index === 0 ? columnOffset : 0) };
}

export function sourceAt({ source, script }: JsFunction, offset: number): SourceLine {
  return { ...source, ...placeOf(script, offset) };
}

export class Functions {
  /** Those that no reading has told of yet. */
  readonly sourceMaps: MappedScript[] = [];
  private readonly scripts = new Map<string, Script>();

  constructor(
    private readonly heap: Heap,
    private readonly layout: Layout,
  ) {}

  /** From its `SharedFunctionInfo`. */
  read(shared: Address): JsFunction {
    const { heap, layout } = this;
    expect(heap.is(shared, "shared"));
    const script = this.readScript(this.scriptIn(shared));
    const scope = heap.field(shared, layout.shared.scope);
    const [name, start] = heap.is(scope, "scope") ? this.nameAndStart(scope) : [heap.string(scope), -1];
    return { source: describeFunction(name, script.file, placeOf(script, start)), script };
  }

  /** Scripts are numbered as they are loaded. */
  scriptNumberOf(shared: Address): number {
    return this.heap.integer(this.scriptIn(shared), ScriptField.Id);
  }

  /** After its variables, a scope has its name and that name's slot, for a function the name that V8 infers, and its position. */
  private nameAndStart(scope: Address): [string, number] {
    const { heap } = this;
    const { firstSlot, hasPositionFirst } = this.layout.scope;
    const locals = heap.integer(scope, LOCAL_COUNT);
    const nameAt = 8 * (1 + firstSlot + locals + (locals < MANY_LOCALS ? locals : 1));
    const inferred = heap.field(scope, nameAt + 16);
    const start = heap.integer(scope, hasPositionFirst ? LOCAL_COUNT + 8 : nameAt + (isReference(inferred) ? 24 : 16));
    // A whole script or module has other things there, and no name.
    if (start === 0) return ["", start];
    return [heap.string(heap.field(scope, nameAt)) || heap.string(inferred), start];
  }

  private scriptIn(shared: Address): Address {
    const { heap } = this;
    const holder = heap.field(shared, this.layout.shared.script);
    // Under a debugger, V8 11 has a `DebugInfo` in between.
    const script = heap.is(holder, "script") ? holder : heap.field(holder, 24);
    expect(heap.is(script, "script"));
    return script;
  }

  private readScript(script: Address): Script {
    const { heap } = this;
    const [file, source] = [
      pathOf(heap.string(heap.field(script, ScriptField.Name))),
      heap.field(script, ScriptField.Source),
    ];
    // The collector is moving its text, and a later sample will find it.
    expect(!isReference(source) || heap.typeOf(source) >= 0);
    // Each worker thread numbers its scripts by itself.
    const key = `${heap.integer(script, ScriptField.Id)} ${isReference(source) && heap.lengthOf(source)} ${file}`;
    return remember(this.scripts, key, () => {
      const text = unlessDamaged(() => heap.string(source)) ?? "";
      const lineStarts = text ? [0] : [];
      for (LINE_END.lastIndex = 0; LINE_END.test(text); ) lineStarts.push(LINE_END.lastIndex);
      const mapped = file && mappedScriptOf(file, text);
      if (mapped) this.sourceMaps.push(mapped);
      const [lineOffset, columnOffset] = [ScriptField.LineOffset, ScriptField.ColumnOffset].map((at) =>
        heap.integer(script, at),
      );
      return { file, lineStarts, lineOffset, columnOffset };
    });
  }
}
