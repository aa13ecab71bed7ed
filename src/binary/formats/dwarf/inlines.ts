import { normalize } from "node:path";
import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { Intervals } from "../intervals.ts";
import { At, Tag } from "./constants.ts";
import type { Die, DieUnit } from "./die.ts";
import { type Dwarf, MAX_INDEXED_RANGES } from "./dwarf.ts";
import type { Unit } from "./unit.ts";

/** Where a function begins in its source. */
export interface Definition {
  file: string;
  line?: number;
  column?: number;
}

export interface DwarfFunction {
  /** Mangled where the compiler gave such a name. */
  name: string | undefined;
  definedAt?: Definition;
}

export interface DwarfFrame extends DwarfFunction {
  file?: string;
  line?: number;
}

/** A line, in a function that may be inlined at another place. All addresses in one inlined copy share its `calledAt`. */
export interface SourcePlace {
  function?: DwarfFunction;
  file?: string;
  line?: number;
  calledAt?: SourcePlace;
}

/** Innermost first, ending with the physical function. Empty where the debug information says nothing. */
export function framesOf(innermost: SourcePlace): DwarfFrame[] {
  const { file, line } = innermost;
  if (!innermost.function) return file === undefined && line === undefined ? [] : [{ name: undefined, file, line }];
  const frames: DwarfFrame[] = [];
  for (let place: SourcePlace | undefined = innermost; place; place = place.calledAt)
    frames.push({
      name: place.function?.name,
      definedAt: place.function?.definedAt,
      file: place.file,
      line: place.line,
    });
  return frames;
}

/** A function's body, or a copy of one that was inlined into `parent`. */
interface Scope {
  die: Die;
  parent?: Scope;
  /** Filled in on first use. */
  function: DwarfFunction | undefined;
  calledAt: SourcePlace | undefined;
  inlined: readonly DwarfFunction[] | undefined;
}

const NOTHING_INLINED: readonly DwarfFunction[] = [];

/** Answers which source functions an address is in. Only the functions that are asked about are parsed. */
export class InlineIndex {
  private readonly functions = new Map<Unit, Intervals<Die>>();
  private readonly scopes = new Map<Die, Intervals<Scope>>();
  private readonly described = new Map<DieUnit, Map<number, DwarfFunction>>();
  private readonly paths = new Map<string, string>();

  /** `rename` is applied once to each function's name. */
  constructor(
    readonly dwarf: Dwarf,
    private readonly rename: (symbol: string) => string = String,
  ) {}

  placeAt(address: Address): SourcePlace {
    const scope = this.scopeAt(address);
    // Assembly has lines but often no functions, as has a skeleton without its .dwo file.
    const place = (scope?.die.unit ?? this.dwarf.unitsAt(address)[0])?.lines()?.at(address);
    return scope ? this.placeIn(scope, place?.file, place?.line) : { file: place?.file, line: place?.line };
  }

  /** The functions that are inlined at an address, outermost first. */
  inlinedAt(address: Address): readonly DwarfFunction[] {
    const scope = this.scopeAt(address);
    return scope ? this.inlinedDownTo(scope) : NOTHING_INLINED;
  }

  private inlinedDownTo(scope: Scope): readonly DwarfFunction[] {
    scope.inlined ??= scope.parent
      ? [...this.inlinedDownTo(scope.parent), this.functionOf(scope.die)]
      : NOTHING_INLINED;
    return scope.inlined;
  }

  private scopeAt(address: Address): Scope | undefined {
    for (const unit of this.dwarf.unitsAt(address)) {
      const body = remember(this.functions, unit, indexFunctions).lastAt(address);
      if (body) return remember(this.scopes, body, indexScopes).lastAt(address);
    }
    return undefined;
  }

  private placeIn(scope: Scope, file: string | undefined, line: number | undefined): SourcePlace {
    const { die, parent } = scope;
    scope.function ??= this.functionOf(die);
    if (parent && !scope.calledAt) {
      const callFile = die.number(At.CallFile);
      const callLine = die.number(At.CallLine) || undefined;
      scope.calledAt = this.placeIn(
        parent,
        callFile === undefined ? undefined : die.unit.lines()?.file(callFile),
        callLine,
      );
    }
    return { function: scope.function, file, line, calledAt: scope.calledAt };
  }

  /** The copies of an inlined function share one abstract entry, and with it one object. */
  private functionOf(die: Die): DwarfFunction {
    const origin = die.tag === Tag.InlinedSubroutine ? (die.reference(At.AbstractOrigin) ?? die) : die;
    const known = remember(this.described, origin.unit, () => new Map<number, DwarfFunction>());
    return remember(known, origin.offset, () => {
      const name = origin.linkageName() ?? origin.name();
      return { name: name && this.rename(name), definedAt: this.definitionOf(origin) };
    });
  }

  private definitionOf(die: Die): Definition | undefined {
    const holder = die.holderOf(At.DeclFile);
    const file = holder?.unit.lines()?.file(holder.number(At.DeclFile) ?? -1);
    // Files that include one header can reach it by different paths.
    return file
      ? { file: remember(this.paths, file, normalize), line: die.holderOf(At.DeclLine)?.number(At.DeclLine) }
      : undefined;
  }
}

/** Functions can lie at any depth: in namespaces, in classes, and as lambdas inside other functions. */
function indexFunctions(skeleton: Unit): Intervals<Die> {
  const unit = skeleton.full();
  const index = new Intervals<Die>(MAX_INDEXED_RANGES);
  unit.walk(unit.root().offset, ({ tag, hasCode }, _depth, offset) => {
    if (tag !== Tag.Subprogram || !hasCode) return;
    const die = unit.dieAt(offset);
    for (const { start, end } of die.ranges()) index.add(start, end, die);
  });
  return index;
}

/** A scope is added after its parent, so the last one that holds an address is the innermost. */
function indexScopes(body: Die): Intervals<Scope> {
  const index = new Intervals<Scope>(MAX_INDEXED_RANGES);
  body.eachScope<Scope>((die, parent) => {
    const scope = { die, parent, function: undefined, calledAt: undefined, inlined: undefined };
    for (const { start, end } of die.ranges()) index.add(start, end, scope);
    return scope;
  });
  return index;
}
