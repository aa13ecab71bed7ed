/** perf demangles in its own way and leaves out parameters, so names are compared by their last identifier. */
import { withoutArguments } from "../../../util/cxx-names.ts";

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

/** A demangled name without what demanglers write in different ways. */
export interface Spelling {
  /** The function with its scopes, and whether it is a clone. */
  path: string;
  text: string;
  /** Each once, sorted. */
  words: string;
}

const UNSHARED = /\[abi:\w+\]|::h[0-9a-f]{16}$|\(anonymous namespace\)::/g;
const UNNAMED = /\{(?:lambda|unnamed)[^{}]*\}|'(?:lambda|unnamed)\d*'(?:\([^()]*\))?|\$_\d+/g;
const CLONE = / (?:\[clone |\()(\.[\w.]+)[\])]/g;

export function spellingOf(name: string): Spelling {
  const clones = [...name.matchAll(CLONE)].map(([, suffix]) => suffix).join("");
  const plain = withoutReturnType(name.replace(CLONE, "").replace(UNSHARED, "").replace(UNNAMED, "unnamed"));
  const path = withoutArguments(plain).replace(/ (?:const|volatile|&&?)|\s/g, "") + clones;
  return { path, text: plain.replace(/\s+/g, ""), words: [...new Set(plain.match(IDENTIFIER))].sort().join() };
}

/** Only some demanglers show a template's. It ends at the last space that lies before the parameters, in no brackets. */
function withoutReturnType(name: string): string {
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of name.matchAll(/\boperator\b|[<>() ]/g)) {
    if (depth === 0 && (token === "operator" || token === "(")) break;
    if (token === " ") start = depth === 0 ? index + 1 : start;
    else if (token !== "operator") depth += token === "<" || token === "(" ? 1 : -1;
  }
  return name.slice(start);
}

/** Ways in which two names of one path can agree, the closest first. */
export const AGREEMENTS: ((printed: Spelling, own: Spelling) => boolean)[] = [
  (printed, own) => printed.text === own.text,
  // perf leaves out the parameters.
  (printed, own) => own.text.startsWith(`${printed.text}(`),
  (printed, own) => printed.words === own.words,
];
