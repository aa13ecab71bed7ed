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
  name?: string;
  definedAt?: Definition;
}

export interface DwarfFrame extends DwarfFunction {
  file?: string;
  line?: number;
}

/** A function's body, or a copy of one that was inlined into `parent`. */
interface Scope {
  die: Die;
  parent?: Scope;
  /** Filled in on first use: its name, and the place in `parent` that called it. */
  call: DwarfFrame | undefined;
  inlined: readonly DwarfFunction[] | undefined;
}

/** Answers which source functions an address is in. Only the functions that are asked about are parsed. */
export class InlineIndex {
  private readonly functions = new Map<Unit, Intervals<Die>>();
  private readonly scopes = new Map<Die, Intervals<Scope>>();
  private readonly described = new Map<DieUnit, Map<number, DwarfFunction>>();

  constructor(readonly dwarf: Dwarf) {}

  /** Innermost first, ending with the physical function. Empty where the debug information says nothing. */
  framesAt(address: Address): DwarfFrame[] {
    const innermost = this.scopeAt(address);
    // Assembly has lines but often no functions, as has a skeleton without its .dwo file.
    let place = (innermost?.die.unit ?? this.dwarf.unitsAt(address)[0])?.lines()?.at(address);
    if (!innermost) return place ? [place] : [];
    const frames: DwarfFrame[] = [];
    for (let scope: Scope | undefined = innermost; scope; scope = scope.parent) {
      scope.call ??= this.describeCall(scope.die);
      frames.push({ name: scope.call.name, definedAt: scope.call.definedAt, file: place?.file, line: place?.line });
      place = scope.call;
    }
    return frames;
  }

  /** The functions that are inlined at an address, outermost first. */
  inlinedAt(address: Address): readonly DwarfFunction[] {
    const scope = this.scopeAt(address);
    return scope ? this.inlinedDownTo(scope) : [];
  }

  private inlinedDownTo(scope: Scope): readonly DwarfFunction[] {
    scope.inlined ??= scope.parent ? [...this.inlinedDownTo(scope.parent), this.functionOf(scope.die)] : [];
    return scope.inlined;
  }

  private scopeAt(address: Address): Scope | undefined {
    for (const unit of this.dwarf.unitsAt(address)) {
      const body = remember(this.functions, unit, indexFunctions).lastAt(address);
      if (body) return remember(this.scopes, body, indexScopes).lastAt(address);
    }
    return undefined;
  }

  private describeCall(die: Die): DwarfFrame {
    const file = die.number(At.CallFile);
    return {
      ...this.functionOf(die),
      file: file === undefined ? undefined : die.unit.lines()?.file(file),
      line: die.number(At.CallLine) || undefined,
    };
  }

  /** The copies of an inlined function share one abstract entry, and with it one object. */
  private functionOf(die: Die): DwarfFunction {
    const origin = die.tag === Tag.InlinedSubroutine ? (die.reference(At.AbstractOrigin) ?? die) : die;
    const known = remember(this.described, origin.unit, () => new Map<number, DwarfFunction>());
    return remember(known, origin.offset, () => ({
      name: origin.linkageName() ?? origin.name(),
      definedAt: definitionOf(origin),
    }));
  }
}

function definitionOf(die: Die): Definition | undefined {
  const holder = die.holderOf(At.DeclFile);
  const file = holder?.unit.lines()?.file(holder.number(At.DeclFile) ?? -1);
  // Files that include one header can reach it by different paths.
  return file ? { file: normalize(file), line: die.holderOf(At.DeclLine)?.number(At.DeclLine) } : undefined;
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
    const scope = { die, parent, call: undefined, inlined: undefined };
    for (const { start, end } of die.ranges()) index.add(start, end, scope);
    return scope;
  });
  return index;
}
