import { Demangling } from "../formats/demangle.ts";
import { askCxxfilt } from "./cxxfilt.ts";

interface Alias {
  name: string;
  binding: "local" | "global" | "weak";
}

const leftToCxxfilt = new Set<string>();
const demangling = new Demangling((symbol) => {
  leftToCxxfilt.add(symbol);
  return askCxxfilt(symbol);
});

export const isMangled = (name: string): boolean => name.startsWith("_Z") || name.startsWith("_R");

/** Whether a symbol's `displayName` would be the same on any machine. */
export function isSettled(symbol: string, name: string): boolean {
  return !isMangled(name) && (leftToCxxfilt.size === 0 || !leftToCxxfilt.has(withoutAdditions(symbol)));
}

const withoutAdditions = (symbol: string): string => symbol.replace(/(?<=.)@@?[\w.]+$/, "").replace(/\.llvm\.\d+/, "");

/** A symbol as it is shown: demangled, with no version, and without the hash that ThinLTO adds. */
export function displayName(symbol: string): string {
  return demangling.demangle(withoutAdditions(symbol));
}

/** Of the names for one address, the one that a programmer would write: `malloc`, not `__libc_malloc`. */
export function publicAlias<T extends Alias>(aliases: T[]): T | undefined {
  if (aliases.length === 1 && aliases[0].name) return aliases[0];
  const ranked = aliases.filter((alias) => alias.name).map((alias) => ({ alias, rank: rankOf(alias) }));
  ranked.sort((a, b) => {
    const difference = a.rank.map((value, index) => value - b.rank[index]).find(Boolean);
    return difference ?? (a.alias.name < b.alias.name ? -1 : 1);
  });
  return ranked[0]?.alias;
}

function rankOf({ name, binding }: Alias): number[] {
  const isOldVersion = /[^@]@[^@]/.test(name);
  const underscores = /^_[ZR]/.test(name) ? 0 : name.search(/[^_]|$/);
  return [+(binding === "local"), underscores, +isOldVersion, name.replace(/@.*/s, "").length, +(binding === "weak")];
}

/** What the C library puts around a function's name to make its aliases. */
const DECORATION = /^(_*(GI|EI|libc|IO|new|isoc\d+)_)*_*|(_internal|_nocancel|64)?(\..*)?(@.*)?$/g;

/** The other functions at one address, as a linker that folds identical code leaves them. Mere aliases are left out. */
export function otherFunctions(shown: Alias, aliases: readonly Alias[]): string[] {
  const stemOf = (name: string): string => displayName(name).replace(DECORATION, "");
  const others = new Map<string, string>();
  for (const { name, binding } of aliases.length > 1 ? aliases : []) {
    // In C, a weak or an old name is an alias. In C++ every template and inline function is weak.
    // So is a name that is reserved for a library's own use.
    if (name && !/^__|[^@]@[^@]/.test(name) && (binding !== "weak" || name.startsWith("_Z")))
      others.set(stemOf(name), displayName(name));
  }
  if (others.size > 0) others.delete(stemOf(shown.name));
  return [...others.values()].sort();
}
