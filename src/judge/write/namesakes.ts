/**
 * Tells which pieces of code with one name are one function.
 *
 *     parse (global)   parse.cold (json.c)   parse inlined into main      one function, defined in json.c
 *     parse (csv.c)    parse.part.0 (csv.c)                               another
 */

import type { Definition } from "../../binary/symbolize/symbolizer.ts";
import { cloneSuffixOf } from "../../util/clones.ts";
import { remember } from "../../util/memo.ts";

/** A piece of code that bears a function's name: a symbol, or what was inlined. */
export interface Body {
  /** As its symbol table has it. Inlined code has none. */
  symbol?: { name: string; unit?: { id: number; file: string } };
  /** By the debug information, which may be dear to open. */
  definition(): Definition | undefined;
}

export interface Identity {
  key: string;
  definedAt?: Partial<Definition>;
}

/** For each body, a key that it shares with the others of its function. */
export function identify(bodies: readonly Body[]): Identity[] {
  const scopes = bodies.map((body) => scopeOf(body, bodies));
  const scopesByStem = new Map<string, Set<string>>();
  for (const [at, body] of bodies.entries())
    remember(scopesByStem, stemOf(body), () => new Set<string>()).add(scopes[at]);
  const isPlain =
    bodies.every(({ symbol }) => symbol) &&
    bodies.filter((body) => !isClone(body)).length <= 1 &&
    new Set(scopes).size === 1;
  const identities = bodies.map((body, at): Identity | undefined => {
    const definedAt = isPlain ? undefined : body.definition();
    if (definedAt) return { key: `${definedAt.file}:${definedAt.line}:${definedAt.column}`, definedAt };
    if (!body.symbol) return undefined;
    // A template's instances, and a constructor's variants, have one name in the source and several as symbols.
    const hasRival = (scopesByStem.get(stemOf(body))?.size ?? 0) > 1;
    return {
      key: hasRival ? scopes[at] : "",
      definedAt: scopes[at] === GLOBAL ? undefined : { file: body.symbol.unit?.file },
    };
  });
  return identities.map((identity) => identity ?? identities.find(Boolean) ?? { key: "" });
}

const GLOBAL = "global";
/** What link-time optimisation adds to keep the private functions of two files apart. */
const UNIQUE_SUFFIX = /\.(lto_priv|llvm|__uniq)\.\d+/;

const stemOf = ({ symbol }: Body): string => symbol?.name.replace(/\..*/, "") ?? "";
const isClone = ({ symbol }: Body): boolean => cloneSuffixOf(symbol?.name.replace(UNIQUE_SUFFIX, "") ?? "") !== "";

/** A clone is private to its file even if its function is not. */
function scopeOf(body: Body, bodies: readonly Body[]): string {
  const { name = "", unit } = body.symbol ?? {};
  const unique = UNIQUE_SUFFIX.exec(name)?.[0];
  if (unique || !unit) return unique ?? GLOBAL;
  const originals = isClone(body) ? bodies.filter((other) => other.symbol && !isClone(other)) : [];
  const isOfGlobal =
    originals.some(({ symbol }) => !symbol?.unit) && !originals.some(({ symbol }) => symbol?.unit?.id === unit.id);
  return isOfGlobal ? GLOBAL : `unit ${unit.id}`;
}
