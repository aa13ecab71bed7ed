import { Demangling } from "../formats/demangle.ts";
import { askCxxfilt } from "./cxxfilt.ts";

interface Alias {
  name: string;
  binding: "local" | "global" | "weak";
}

const demangling = new Demangling(askCxxfilt);

/** A symbol as it is shown: demangled, with no version, and without the hash that ThinLTO adds. */
export function displayName(symbol: string): string {
  return demangling.demangle(symbol.replace(/(?<=.)@@?[\w.]+$/, "").replace(/\.llvm\.\d+/, ""));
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
