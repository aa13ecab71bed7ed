/** One physical function: the copies inlined into it, its statements, and whose they are. */
import { At, Tag } from "../../../binary/formats/dwarf/constants.ts";
import type { Die } from "../../../binary/formats/dwarf/die.ts";
import { RowFlag } from "../../../binary/formats/dwarf/line-program.ts";
import { Intervals } from "../../../binary/formats/intervals.ts";
import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import { languageOfUnit } from "../../../binary/symbolize/language.ts";
import { displayName } from "../../../binary/symbolize/names.ts";
import type { Address } from "../../../util/address.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type Instance, inRanges, type Parameter, type ProbePoint, type Range, type SourceLine } from "./model.ts";
import { type FrameFacts, placesOf } from "./places.ts";
import type { Target } from "./target.ts";
import { typeOf } from "./types.ts";

/** The body, or a copy of a function that was inlined into `parent`. */
export interface Scope {
  die: Die;
  parent?: Scope;
  ranges: Range[];
  entry?: Address;
  declared?: SourceLine;
}

interface Row extends SourceLine {
  address: Address;
  flags: number;
  /** Of the rows at one address, only the last describes the instruction there. */
  last: boolean;
}

const CONVENTION_NO_CALL = 3;

export function functionName(die: Die): string {
  const linkageName = die.linkageName();
  // In C a linkage name is an assembler alias, such as glibc's `__GI_` names.
  return linkageName && /^_[ZR]/.test(linkageName) ? displayName(linkageName) : (die.name() ?? "?");
}

function sourceLine(die: Die, fileAttribute: number, lineAttribute: number): SourceLine | undefined {
  const holder = die.holderOf(fileAttribute);
  const file = holder?.unit.lines()?.file(holder.number(fileAttribute) ?? 0);
  const line = die.holderOf(lineAttribute)?.number(lineAttribute);
  return file && line ? { file, line } : undefined;
}

/** GCC may split a function and inline the second part back. It shows as a call from the function's own name. */
function isRejoinedPart(copy: Die, caller: Die): boolean {
  const declared = (attribute: number): number | undefined => copy.holderOf(attribute)?.number(attribute);
  const fromName =
    copy.number(At.CallLine) === declared(At.DeclLine) && copy.number(At.CallColumn) === declared(At.DeclColumn);
  return fromName && copy.name() === caller.name();
}

function isWithin(inner: Scope, outer: Scope): boolean {
  return inner === outer || (inner.parent !== undefined && isWithin(inner.parent, outer));
}

export class Body {
  /** By the offset of their entries. Parents come before their children. */
  readonly scopes = new Map<number, Scope>();
  private readonly root: Scope;
  private readonly touching = new Intervals<Scope>();
  private readonly rows: Row[];
  private readonly prologueEnd?: Address;
  private readonly frame: FrameFacts;

  constructor(
    private readonly target: Target,
    die: Die,
  ) {
    this.readScopes(die);
    this.root = this.scopes.get(die.offset) as Scope;
    this.rows = this.root.ranges.flatMap((range) => this.rowsIn(range));
    const entry = this.root.entry ?? 0;
    const end = (
      this.rows.find((row) => row.flags & RowFlag.PrologueEnd) ?? this.rows.find((row) => row.address > entry)
    )?.address;
    this.prologueEnd = end;
    const inPrologue = (address: Address): boolean => address >= entry && address < (end ?? Infinity);
    this.frame = { body: die, unwind: target.code.tables, optimised: isOptimised(die), inPrologue };
  }

  /** The scopes that have a statement for which `wanted` is true. */
  ownersOf(wanted: (line: SourceLine) => boolean): Set<Scope> {
    return new Set(
      this.statementRows()
        .filter(wanted)
        .map((row) => this.ownerOf(row)),
    );
  }

  /** Undefined for a copy of which no code is left. */
  describe(scope: Scope): Instance | undefined {
    const { die, parent, ranges, entry, declared } = scope;
    if (entry === undefined || !inRanges(this.root.ranges, entry)) return undefined;
    const siteAt = this.sitesOf(die);
    const near = this.statementRows().filter(
      ({ address }) => address === entry || ranges.some(([start, end]) => address >= start && address <= end),
    );
    const statements = near.flatMap((row) => {
      const owner = this.ownerOf(row);
      const inlinedFunction = owner === scope ? undefined : functionName(owner.die);
      return isWithin(owner, scope)
        ? [{ ...siteAt(row.address), file: row.file, line: row.line, inlinedFunction }]
        : [];
    });
    const symbol = parent ? undefined : this.target.symbolAt(entry);
    const language = languageOfUnit(die.unit)?.language;
    return {
      name: functionName(die),
      declared,
      inlined: parent && {
        caller: functionName(parent.die),
        call: sourceLine(die, At.CallFile, At.CallLine),
        host: functionName(this.root.die),
      },
      symbol: symbol?.name,
      ranges,
      entry: siteAt(entry),
      afterPrologue: parent || this.prologueEnd === undefined ? undefined : siteAt(this.prologueEnd),
      statements,
      returnType: typeOf(die),
      customCall: symbol !== undefined && this.mayHaveCustomCall(symbol),
      language: language === "c" || language === "go" ? language : "other",
    };
  }

  private mayHaveCustomCall({ name, binding }: ElfSymbol): boolean {
    const { die } = this.root;
    const stated = die.holderOf(At.CallingConvention)?.number(At.CallingConvention) === CONVENTION_NO_CALL;
    // GCC renames what it changes, and recent versions of Clang state it. Older ones leave no mark.
    const isOldClang = /clang version (\d|1[0-5])\./.test(die.unit.root().string(At.Producer) ?? "");
    return stated || /\.isra\b/.test(name) || (isOldClang && this.frame.optimised && binding === "local");
  }

  private statementRows(): Row[] {
    return this.rows.filter((row) => row.flags & RowFlag.Statement && row.line > 0);
  }

  private readScopes(body: Die): void {
    body.eachScope<Scope>((die, parent) => {
      if (parent && isRejoinedPart(die, parent.die)) return parent;
      const ranges = die.ranges().map(({ start, end }): Range => [start, end]);
      const scope = {
        die,
        parent,
        ranges,
        entry: die.entryAddress(),
        declared: sourceLine(die, At.DeclFile, At.DeclLine),
      };
      this.scopes.set(die.offset, scope);
      for (const [start, end] of ranges) this.touching.add(start, end + 1, scope);
      if (scope.entry !== undefined) this.touching.add(scope.entry, scope.entry + 1, scope);
      return scope;
    });
  }

  private rowsIn([start, end]: Range): Row[] {
    const table = this.root.die.unit.lines();
    const sequence = table?.sequences().find((sequence) => sequence.addresses[0] <= start && start < sequence.end);
    if (!table || !sequence) return [];
    const { addresses, files, lines, flags } = sequence;
    const rows: Row[] = [];
    for (let at = lastAtMost(addresses, start - 1) + 1; addresses[at] < Math.min(end, sequence.end); at++) {
      const address = addresses[at];
      rows.push({
        address,
        file: table.file(files[at]) ?? "?",
        line: lines[at],
        flags: flags[at],
        last: addresses[at + 1] !== address,
      });
    }
    return rows;
  }

  /**
   * A statement that needs no instruction gets the address of whatever comes next, so address ranges alone give it
   * to the wrong function. Among the scopes that touch its address, it is that of the nearest declaration above it.
   */
  private ownerOf({ address, file, line, last }: Row): Scope {
    const scopes = this.touching.at(address);
    const covering = scopes.filter((scope) => inRanges(scope.ranges, address));
    const possible = [...scopes.filter((scope) => !last || scope.entry === address), ...covering];
    const above = possible.filter(({ declared }) => declared?.file === file && declared.line <= line);
    const nearest = above.sort((a, b) => (a.declared?.line ?? 0) - (b.declared?.line ?? 0)).at(-1);
    return nearest ?? covering.at(-1) ?? this.root;
  }

  private sitesOf(scope: Die): (address: Address) => ProbePoint {
    const { elf, registers } = this.target;
    const parameters = parametersOf(scope).map((die, index) => ({
      name: die.name() ?? `arg${index + 1}`,
      type: typeOf(die) ?? { name: "?", kind: "other" as const, size: 0 },
      placeAt: placesOf(die, this.frame),
    }));
    const readableAt = (address: Address): Parameter[] =>
      parameters.map(({ name, type, placeAt }) => {
        const place = type.kind === "other" ? undefined : placeAt(address);
        const unknownRegister = place && place.kind !== "constant" && !registers.names[place.register];
        const tooWide = place?.kind === "register" && type.size > elf.wordSize;
        return { name, type, place: unknownRegister || tooWide ? undefined : place };
      });
    return (address) => ({ address, parameters: readableAt(address) });
  }
}

/** In the order declared. A copy or a clone can leave parameters out, or list them in another order. */
function parametersOf(scope: Die): Die[] {
  const own = (die: Die): Die[] => die.children().filter((child) => child.tag === Tag.FormalParameter);
  const origin = scope.reference(At.AbstractOrigin);
  const [concrete, declared] = [own(scope), origin ? own(origin) : []];
  const byOrigin = new Map(concrete.map((die) => [die.reference(At.AbstractOrigin)?.offset, die]));
  const matched = declared.map((die) => byOrigin.get(die.offset) ?? die);
  return [...matched, ...concrete.filter((die) => !matched.includes(die))];
}

function isOptimised(body: Die): boolean {
  const producer = body.unit.root().string(At.Producer) ?? "";
  // GCC records its options. LLVM does not, but describes call sites only when it optimises.
  if (producer.startsWith("GNU ")) return (producer.match(/ -O\S*/g)?.at(-1) ?? " -O0") !== " -O0";
  return body.has(At.CallAllCalls) || body.has(At.GnuAllCallSites);
}
