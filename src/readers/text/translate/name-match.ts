/** perf demangles in its own way and leaves out parameters, so names are compared by their last identifier. */

const IDENTIFIER = /[A-Za-z_][\w$]*/g;
const NOT_A_NAME = /^(?:const|volatile|h[0-9a-f]{16}|clone|cold|isra|part|constprop|llvm)$/;

/** What a mangled name must hold to be the printed one; empty for operators, which are mangled as codes. */
export function lastIdentifier(printed: string): string {
  if (/\boperator\b/.test(printed)) return "";
  let [depth, outside] = [0, ""];
  for (const character of printed) {
    if ("<([{".includes(character)) depth++;
    else if (depth === 0) outside += character;
    else if (">)]}".includes(character) && --depth === 0) outside += " ";
  }
  return outside.match(IDENTIFIER)?.findLast((word) => !NOT_A_NAME.test(word)) ?? "";
}

const withoutVersion = (name: string): string => name.replace(/@.*/s, "");

/** Gives a test of whether an ELF symbol could have been printed as this name. */
export function nameTest(printed: string): (symbol: string) => boolean {
  const plain = withoutVersion(printed);
  const identifier = /^_[ZR]/.test(plain) ? undefined : lastIdentifier(plain);
  return (symbol) => {
    if (withoutVersion(symbol) === plain) return true;
    if (identifier === undefined) return false;
    if (/^_[ZR]/.test(symbol)) return symbol.includes(identifier);
    // With debug information perf prints `f` for the symbol `f.part.0`.
    return symbol.startsWith(`${plain}.`);
  };
}
