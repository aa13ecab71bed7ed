/** What compilers add to the names of a function's clones and parts, and what a demangler makes of that. */
const CLONE_SUFFIX =
  /(\.(isra|constprop|part|cold|lto_priv|localalias|specialized|__uniq)(\.\d+)?| \[clone [^\]]*\])+$/;

/** `.part.0` for `parse.part.0`, and nothing for `parse`. */
export function cloneSuffixOf(name: string): string {
  return CLONE_SUFFIX.exec(name)?.[0] ?? "";
}

export function withoutCloneSuffix(name: string): string {
  return name.slice(0, name.length - cloneSuffixOf(name).length) || name;
}
