import type { ModuleCode } from "../../../binary/code/module-code.ts";
import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import { displayName } from "../../../binary/symbolize/names.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { AGREEMENTS, lastIdentifier, type Spelling, spellingOf } from "./name-match.ts";

export const MANGLED = /^_[ZR]/;
/** A name such as `get` can be part of thousands of symbols, and each must be demangled to compare it. */
const MOST_TO_DEMANGLE = 2000;

const indexes = new WeakMap<ModuleCode, FunctionIndex>();

/** A binary's functions, by the names that tools print for them. */
export class FunctionIndex {
  private readonly found = new Map<string, ElfSymbol[]>();
  private readonly spellings = new Map<ElfSymbol, Spelling>();

  private constructor(private readonly code: ModuleCode) {}

  static of(code: ModuleCode): FunctionIndex {
    if (!indexes.has(code)) indexes.set(code, new FunctionIndex(code));
    return indexes.get(code) as FunctionIndex;
  }

  /** All that some demangler, or debug information, could have given this name. */
  like(printed: string): ElfSymbol[] {
    const name = printed.replace(/@.*/s, "");
    return this.byName().get(name) ?? this.byIdentifier().get(lastIdentifier(name)) ?? [];
  }

  /** One symbol for each place. There are several for overloads, and for static functions that share a name. */
  named(printed: string): ElfSymbol[] {
    return remember(this.found, printed, () => {
      const name = printed.replace(/@.*/s, "");
      const symbols = this.byName().get(name) ?? this.demangledAs(name);
      return [...new Map(symbols.map((symbol) => [symbol.address, symbol])).values()];
    });
  }

  /** Demanglers differ in details, so the closest kind of agreement that any symbol has decides. */
  private demangledAs(printed: string): ElfSymbol[] {
    const wanted = spellingOf(printed);
    const owner = lastIdentifier(printed.replace(/\boperator\b.*/s, ""));
    const holders = this.byIdentifier().get(owner) ?? [];
    const scopes = holders.length > MOST_TO_DEMANGLE ? (wanted.path.match(/\w{4,}(?=::)/g) ?? []) : [];
    const likely = holders.filter(({ name }) => scopes.every((scope) => name.includes(scope)));
    const spelled = (symbol: ElfSymbol): Spelling =>
      remember(this.spellings, symbol, () => spellingOf(displayName(symbol.name)));
    const namesakes = (likely.length > MOST_TO_DEMANGLE ? [] : likely).filter(
      (symbol) => spelled(symbol).path === wanted.path,
    );
    for (const agrees of AGREEMENTS) {
      const agreeing = namesakes.filter((symbol) => agrees(wanted, spelled(symbol)));
      if (agreeing.length > 0) return agreeing;
    }
    return [];
  }

  private readonly byName = lazy(() => {
    const index = new Map<string, ElfSymbol[]>();
    for (const table of this.code.symbols.all()) {
      for (const symbol of table.functions()) remember(index, symbol.name.replace(/@.*/s, ""), () => []).push(symbol);
    }
    return index;
  });

  /** A mangled name spells each identifier after its length, and a clone of `f` is called `f.part.0`. */
  private readonly byIdentifier = lazy(() => {
    const index = new Map<string, ElfSymbol[]>();
    for (const [name, symbols] of this.byName()) {
      const words = new Set(name.includes(".") ? [name.split(".")[0]] : []);
      // An identifier may end in a digit, so any digit may start a length.
      for (const { 1: digits, index } of MANGLED.test(name) ? name.matchAll(/(?=([1-9]\d{0,2})[A-Za-z_])/g) : []) {
        const start = index + digits.length;
        if (start + Number(digits) <= name.length) words.add(name.slice(start, start + Number(digits)));
      }
      // A global operator has none.
      if (/^_Z[a-z]{2}/.test(name)) words.add("");
      for (const word of words) remember(index, word, () => []).push(...symbols);
    }
    return index;
  });
}
