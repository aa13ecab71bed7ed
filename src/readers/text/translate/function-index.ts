import type { ElfSymbol } from "../../../binary/symbols.ts";
import type { ModuleCode } from "../../../code/module-code.ts";
import { displayName } from "../../../symbolize/names.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { lastIdentifier } from "./name-match.ts";

const MANGLED = /^_[ZR]/;
/** A name such as `get` can be part of thousands of symbols, and each must be demangled to compare it. */
const MOST_TO_DEMANGLE = 2000;

/** Demanglers differ in their spaces, and only some keep the hash of a Rust name. */
const comparable = (name: string): string => name.replace(/::h[0-9a-f]{16}$/, "").replace(/\s+/g, "");

const indexes = new WeakMap<ModuleCode, FunctionIndex>();

/** A binary's functions, by the names that tools print for them. */
export class FunctionIndex {
  private readonly found = new Map<string, ElfSymbol[]>();
  private readonly shown = new Map<ElfSymbol, string>();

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

  private demangledAs(printed: string): ElfSymbol[] {
    const wanted = comparable(printed);
    const holders = this.byIdentifier().get(lastIdentifier(printed)) ?? [];
    const identifiers = holders.length > MOST_TO_DEMANGLE ? (printed.match(/^[\w:]+/)?.[0].split("::") ?? []) : [];
    const likely = holders.filter(({ name }) => identifiers.every((word) => word === "std" || name.includes(word)));
    return (likely.length > MOST_TO_DEMANGLE ? [] : likely).filter((symbol) => {
      const name = remember(this.shown, symbol, () => comparable(displayName(symbol.name)));
      // perf leaves out the parameters.
      return name === wanted || (name.startsWith(`${wanted}(`) && !name.includes("[clone"));
    });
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
      for (let at = MANGLED.test(name) ? 2 : name.length; at < name.length; ) {
        const digits = /^[1-9]\d*/.exec(name.slice(at, at + 4))?.[0] ?? "";
        const word = name.slice(at + digits.length, at + digits.length + Number(digits));
        if (word) words.add(word);
        at += digits.length || 1;
      }
      for (const word of words) remember(index, word, () => []).push(...symbols);
    }
    return index;
  });
}
