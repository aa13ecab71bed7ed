/** Searches the debug information for a function's code, or for a line's. */

import { basename, normalize } from "node:path";
import { At, Tag } from "../../../binary/formats/dwarf/constants.ts";
import type { Die } from "../../../binary/formats/dwarf/die.ts";
import { RowFlag } from "../../../binary/formats/dwarf/line-program.ts";
import { Unit } from "../../../binary/formats/dwarf/unit.ts";
import { displayName } from "../../../binary/symbolize/names.ts";
import type { Address } from "../../../util/address.ts";
import { withoutArguments } from "../../../util/cxx-names.ts";
import { InputError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { Body, functionName } from "./body.ts";
import type { Instance, SourceLine } from "./model.ts";
import { didYouMean, nearNames } from "./near-names.ts";
import type { Target } from "./target.ts";
import { unitsThatMayHold } from "./unit-filter.ts";

/** Fresh objects, so that each unit's bytes can be freed: a kernel has hundreds of megabytes of them. */
function* compileUnits({ dwarf }: Target, units = dwarf.units()): Generator<Unit> {
  for (const { offset, isTypeUnit } of units) if (!isTypeUnit) yield new Unit(dwarf, offset).full();
}

/** Visits each function that has code and each inlined copy, with the offset of the body that holds it. */
function eachScope(unit: Unit, visit: (die: Die, bodyOffset: number) => void): void {
  const bodies: (number | undefined)[] = [];
  unit.walk(unit.root().offset, ({ tag, hasCode }, depth, offset) => {
    const body = tag === Tag.Subprogram ? (hasCode ? offset : undefined) : bodies[depth - 1];
    bodies[depth] = body;
    if (body !== undefined && (tag === Tag.Subprogram || tag === Tag.InlinedSubroutine))
      visit(unit.dieAt(offset), body);
  });
}

/** `std::vector<int>::at(unsigned long) const` without its parameters and template arguments. */
function plainName(name: string): string {
  if (/\boperator\W/.test(name)) return name.replace(/(?<=operator(\(\)|[^(]+))\(.*$/s, "");
  return withoutArguments(name.replaceAll("::<", "<")).replace(/( const| volatile| &&?| \[clone .*)+$/s, "");
}

/** A name as typed: bare, with as much of its scope as is needed, with its parameters, or as a symbol. */
class NameQuery {
  readonly bare: string;
  private readonly shown: string;
  readonly symbolAddresses: Set<Address>;

  constructor(
    private readonly target: Target,
    text: string,
  ) {
    this.shown = displayName(text);
    this.bare = plainName(this.shown).replace(/^.*::/s, "");
    this.symbolAddresses = new Set(target.symbolsNamed(text).map((symbol) => symbol.address));
  }

  matches(die: Die, bareName: string): boolean {
    const entry = (): Address => (die.tag === Tag.Subprogram ? die.entryAddress() : undefined) ?? Number.NaN;
    if (this.symbolAddresses.size && this.symbolAddresses.has(entry())) return true;
    if (bareName !== this.bare) return false;
    if (this.shown === this.bare) return true;
    // GCC gives no linkage name to a function that is local to its file.
    const full = die.linkageName() ? functionName(die) : displayName(this.target.symbolAt(entry())?.name ?? "");
    const squeezed = (name: string): string => name.replace(/ const$|\s/g, "");
    // Rust writes a method as `<Type as Trait>::method::<Arguments>`.
    const method = plainName(full.replace(/^<([^<> ]+).*?>::(?=\w+(::<|$))/, "$1::")).replace(/::$/, "");
    const forms = [full, method, full.replace(/\([^()]*\)[^()]*$/, "")];
    return forms.some(
      (form) => `::${squeezed(form)}`.endsWith(`::${squeezed(this.shown)}`) || form.endsWith(` ${this.shown}`),
    );
  }
}

/** Bodies first, then copies; code that the linker merged is listed once. */
function ordered(instances: (Instance | undefined)[]): Instance[] {
  const distinct = new Map<string, Instance>();
  for (const instance of instances) {
    if (instance) remember(distinct, JSON.stringify([instance.entry.address, instance.inlined]), () => instance);
  }
  return [...distinct.values()].sort(
    (a, b) => Number(!!a.inlined) - Number(!!b.inlined) || a.entry.address - b.entry.address,
  );
}

/** A test for the paths that end with the given one. */
function fileMatcher(file: string): (path: string) => boolean {
  const suffix = `/${normalize(file).replace(/^(\.\.\/|\/)+/, "")}`;
  return (path) => `/${normalize(path)}`.endsWith(suffix);
}

/** `FUNCTION`, or `FILE:FUNCTION` where several files have one of that name. */
export function findFunction(target: Target, text: string): Instance[] {
  const [, file, name] = text.match(/^([^:]+\.\w+):(?!:)(.+)$/s) ?? [];
  if (!file) return findByName(target, text);
  const inFile = findByName(target, name).filter(({ declared }) => fileMatcher(file)(declared?.file ?? ""));
  if (inFile.length === 0) throw new InputError(`no function ${name} is defined in ${file}`);
  return inFile;
}

/** `bareNames` collects the names that it comes across. */
function matchesIn(
  target: Target,
  query: NameQuery,
  bareNames: Map<string, string>,
  units?: Unit[],
): (Instance | undefined)[] {
  const found: (Instance | undefined)[] = [];
  for (const unit of compileUnits(target, units)) {
    const bodies = new Map<number, Body>();
    const namesByOrigin = new Map<string, string>();
    eachScope(unit, (die, bodyOffset) => {
      const bareName = (): string => remember(bareNames, die.name() ?? "", plainName);
      const origin = die.attribute(At.AbstractOrigin);
      if (
        !query.matches(die, origin ? remember(namesByOrigin, `${origin.form} ${origin.value}`, bareName) : bareName())
      )
        return;
      const body = remember(bodies, bodyOffset, () => new Body(target, unit.dieAt(bodyOffset)));
      const scope = body.scopes.get(die.offset);
      found.push(scope && body.describe(scope));
    });
  }
  return found;
}

function findByName(target: Target, name: string): Instance[] {
  const query = new NameQuery(target, name);
  const bareNames = new Map<string, string>();
  const likely = unitsThatMayHold(target, query.bare, [...query.symbolAddresses]);
  const inLikely = likely ? matchesIn(target, query, bareNames, likely) : [];
  const found = inLikely.length ? inLikely : matchesIn(target, query, bareNames);
  const instances = ordered(found);
  if (instances.length) return instances;
  const where = basename(target.path);
  if (found.length) throw new InputError(`the compiler left no code for ${name} in ${where}`);
  if (target.symbolsNamed(name).length) throw new InputError(`${where} has ${name}, but no debug information for it`);
  throw new InputError(
    `${where} has no function ${name}${didYouMean(nearNames(query.bare, new Set(bareNames.values())))}`,
  );
}

/** Each instance that has a statement on the line, with only those statements. */
export function findLine(target: Target, file: string, line: number): Instance[] {
  const files = new Map<string, boolean>();
  const isFile = (path: string): boolean => remember(files, path, fileMatcher(file));
  const wanted = (place: SourceLine): boolean => place.line === line && isFile(place.file);
  const lines = new Set<number>();
  const found: (Instance | undefined)[] = [];
  for (const unit of compileUnits(target)) {
    const addresses: Address[] = [];
    eachStatement(unit, isFile, (address, at) => lines.add(at) && at === line && addresses.push(address));
    if (addresses.length === 0) continue;
    eachScope(unit, (die) => {
      const holds =
        die.tag === Tag.Subprogram &&
        die.ranges().some(({ start, end }) => addresses.some((at) => at >= start && at < end));
      const body = holds ? new Body(target, die) : undefined;
      for (const scope of body?.ownersOf(wanted) ?? []) {
        const instance = body?.describe(scope);
        found.push(
          instance && {
            ...instance,
            statements: instance.statements.filter((one) => wanted(one) && !one.inlinedFunction),
          },
        );
      }
    });
  }
  const instances = ordered(found);
  if (instances.length) return instances;
  if (lines.size === 0) {
    const near = nearNames(basename(file), new Set([...files.keys()].map((path) => basename(path))));
    throw new InputError(`${basename(target.path)} has no code from ${file}${didYouMean(near)}`);
  }
  const sorted = [...lines].sort((a, b) => a - b);
  const around = [sorted.findLast((at) => at < line), sorted.find((at) => at > line)].filter((at) => at !== undefined);
  throw new InputError(`no statement starts at ${file}:${line}${didYouMean(around.map((at) => `${file}:${at}`))}`);
}

function eachStatement(
  unit: Unit,
  isFile: (path: string) => boolean,
  visit: (address: Address, line: number) => void,
): void {
  const table = unit.lines();
  const wanted = Array.from({ length: table?.fileCount ?? 0 }, (_, index) => isFile(table?.file(index) ?? ""));
  if (!table || !wanted.includes(true)) return;
  for (const { addresses, files, lines, flags } of table.sequences()) {
    for (let at = 0; at < addresses.length; at++) {
      if (flags[at] & RowFlag.Statement && lines[at] && wanted[files[at]]) visit(addresses[at], lines[at]);
    }
  }
}
